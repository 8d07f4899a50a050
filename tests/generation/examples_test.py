"""The three examples against transformers, each copied alone into an empty folder."""

import os
import shutil
import subprocess
import wave
from pathlib import Path

import pytest
import torch
import transformers as hf

PROMPTS = ["What is the capital of France?", " Say “naïve” in 東京 🙂\n", "And of Spain?"]


def folder_of(model):
    return Path(os.environ[model]).parent


@pytest.fixture
def alone(tmp_path):
    def run(example, *arguments, text=b"", status=0):
        binary = tmp_path / "alone" / example.lower()
        if not binary.exists():
            binary.parent.mkdir(exist_ok=True)
            shutil.copy(os.environ[example], binary)
        done = subprocess.run(
            [binary, *arguments], cwd=binary.parent, env={}, input=text, capture_output=True
        )
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).decode()

    return run


def greedy_answers(prompts):
    model = hf.AutoModelForCausalLM.from_pretrained(folder_of("SMOLLM2"), dtype=torch.float32)
    tokenizer, messages = hf.AutoTokenizer.from_pretrained(folder_of("SMOLLM2")), []
    for prompt in prompts:
        messages.append({"role": "user", "content": prompt})
        ids = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        tokens = model.generate(**ids, max_new_tokens=512)[0, ids["input_ids"].shape[1] :]
        answer = tokenizer.backend_tokenizer.decode(tokens.tolist())
        messages.append({"role": "assistant", "content": answer})
        yield answer + "\n"


def test_chat_answers_a_prompt(alone):
    assert alone("CHAT", PROMPTS[1]) == "".join(greedy_answers(PROMPTS[1:2]))
    assert alone("CHAT", "Tell a story.", "2") != alone("CHAT", "Tell a story.", "2")


def test_chat_remembers_the_conversation(alone):
    lines = f"{PROMPTS[0]}\r\n{PROMPTS[2]}".encode()
    assert alone("CHAT", text=lines) == "".join(greedy_answers(PROMPTS[::2]))


def test_chat_names_what_is_wrong(alone):
    assert "tokens is full, as the prompt has" in alone("CHAT", "1 " * 5000, status=1)
    assert "UTF-8" in alone("CHAT", b"caf\xe9", status=1)
    assert "temperature" in alone("CHAT", "Hi", "-1", status=1)
    assert "usage" in alone("CHAT", "Hello", "there", status=2)


def test_rerank(alone):
    query = "How many people live in Berlin?"
    passages = ["Berlin has 3.5 million people.", "Cats purr. " * 300, "柏林 🙂"]
    passages += [f"Passage {number} is of a city." for number in range(70)]
    model = hf.AutoModelForSequenceClassification.from_pretrained(folder_of("RERANKER"))
    tokenizer = hf.AutoTokenizer.from_pretrained(folder_of("RERANKER"))
    options = {"truncation": True, "max_length": 512, "return_token_type_ids": True}
    expected = {
        passage: model(**tokenizer(query, passage, return_tensors="pt", **options)).logits.item()
        for passage in passages
    }
    rows = [line.split("\t") for line in alone("RERANK", query, *passages).splitlines()]
    scores = [float(score) for score, _ in rows]
    assert scores == sorted(scores, reverse=True)
    assert {passage: float(score) for score, passage in rows} == pytest.approx(expected, abs=2e-4)


def write_wav(path, samples):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.numpy().tobytes())


def recording(tmp_path):
    """INGOT_TEST_WAV may name a recording of speech, in 16-bit mono at 16 kHz."""
    if path := os.environ.get("INGOT_TEST_WAV"):
        with wave.open(path) as file:
            frames = bytearray(file.readframes(file.getnframes()))
        return path, torch.frombuffer(frames, dtype=torch.int16)
    time = torch.arange(33 * 16000) / 16000
    samples = (8000 * (time * (2000 + 100 * time)).sin() * (7 * time).sin()).short()
    write_wav(tmp_path / "tones.wav", samples)
    return tmp_path / "tones.wav", samples


def test_transcribe(alone, tmp_path):
    path, samples = recording(tmp_path)
    model = hf.AutoModelForSpeechSeq2Seq.from_pretrained(folder_of("WHISPER"))
    tokenizer, expected = hf.AutoTokenizer.from_pretrained(folder_of("WHISPER")), ""
    for part in (samples / 32768).split(30 * 16000):
        features = hf.WhisperFeatureExtractor()(part, sampling_rate=16000, return_tensors="pt")
        tokens = model.generate(**features, max_new_tokens=model.config.max_target_positions - 4)
        expected += tokenizer.backend_tokenizer.decode(tokens[0].tolist()) + "\n"
    assert expected.strip()
    assert alone("TRANSCRIBE", path) == expected
    assert "absent.wav" in alone("TRANSCRIBE", "absent.wav", status=1)
