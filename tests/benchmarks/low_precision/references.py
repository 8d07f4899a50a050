"""Writes a model's weights, its inputs and eager's results, from the model as it is published."""

from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoModelForCausalLM, BertModel

from . import text
from .jobs import DECODER, LENGTH, PUBLISHED, SENTENCES, WINDOW, WINDOWS, Job

CALIBRATION_SAMPLES = 48  # Of each kind: passages and sentences.


def _tokenizer(job: Job) -> Any:
    tokenizer = Tokenizer.from_file(hf_hub_download(PUBLISHED[job.model], "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _decoder_reference(job: Job) -> dict[str, Tensor]:
    name = PUBLISHED[job.model]
    save_file(load_file(hf_hub_download(name, "model.safetensors")), job.weights)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    ids = _tokenizer(job).encode("\n\n".join(text.paragraphs())).ids
    windows = torch.tensor(ids[: WINDOWS * WINDOW]).reshape(WINDOWS, WINDOW)
    return {"ids": windows, "logits": model(windows).logits}


def published_encoder(job: Job, **options: str) -> Any:
    return BertModel.from_pretrained(PUBLISHED[job.model], add_pooling_layer=False, **options)


def _encoder_reference(job: Job) -> dict[str, Tensor]:
    model, tokenizer = published_encoder(job), _tokenizer(job)
    save_file(model.state_dict(), job.weights)
    tokenizer.enable_truncation(LENGTH)

    def encode(words: str) -> Tensor:
        return torch.tensor([tokenizer.encode(words).ids])

    paragraphs, sentences = text.paragraphs(), text.sentences()
    passages = [" ".join(paragraphs[i : i + 4]) for i in range(0, len(paragraphs) - 4, 4)]
    ids = encode(passages[0])
    assert ids.shape == (1, LENGTH)
    tensors = {"ids": ids, "states": model(ids).last_hidden_state}
    for i, sentence in enumerate(sentences[:SENTENCES]):
        tensors[f"sentence.{i}"] = encode(sentence)
        tensors[f"embedding.{i}"] = model(encode(sentence)).last_hidden_state[0].mean(0)
    # From the text's other end, so that no peer is judged on what it was calibrated with.
    samples = [*passages[-CALIBRATION_SAMPLES:], *sentences[-CALIBRATION_SAMPLES:]]
    return tensors | {f"calibration.{i}": encode(sample) for i, sample in enumerate(samples)}


def write_reference(job: Job) -> None:
    with torch.no_grad():
        tensors = _decoder_reference(job) if job.model == DECODER else _encoder_reference(job)
    partial = job.reference.with_suffix(".partial")
    save_file(tensors, partial)
    partial.replace(job.reference)
