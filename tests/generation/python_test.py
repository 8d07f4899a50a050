"""`ingot.Generator` against transformers' `generate`."""

import collections
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

import ingot

FOLDER = Path(os.environ["SMOLLM2"]).parent
PROMPT = "The cat is of"


@pytest.fixture(scope="module")
def model():
    return hf.AutoModelForCausalLM.from_pretrained(FOLDER)


@pytest.fixture(scope="module")
def tokenizer():
    return hf.AutoTokenizer.from_pretrained(FOLDER)


@pytest.fixture(scope="module")
def program():
    return ingot.load(os.environ["SMOLLM2_PROGRAM"], threads=2)


@pytest.fixture
def generator(program, tokenizer):
    return ingot.Generator(program, tokenizer)


def greedy(model, ids, count):
    tokens = model.generate(torch.tensor([ids]), max_new_tokens=count)[0, len(ids) :].tolist()
    return [token for token in tokens if token != model.config.eos_token_id]


def test_prompts_that_share_a_start_with_the_cache_or_none(generator, model, tokenizer):
    for text in (PROMPT, PROMPT, PROMPT + " the sea", "The", "", "Another 東京"):
        expected = greedy(model, tokenizer.encode(text), 30)
        assert list(generator.tokens(text, max_new_tokens=30)) == expected
        assert generator.is_cut_short == (len(expected) == 30)
        pieces = list(generator.generate(text, max_new_tokens=30))
        assert "".join(pieces) == tokenizer.backend_tokenizer.decode(expected)
        assert len(pieces) > len(expected) / 4


def test_a_program_that_is_no_module_takes_an_array_of_any_strides(model):
    generator = ingot.Generator(ingot.load(os.environ["SMOLLM2_PROGRAM"], framework="numpy"))
    ids = np.arange(40, 50)[::-2]
    assert list(generator.tokens(ids, max_new_tokens=9)) == greedy(model, ids.tolist(), 9)
    with pytest.raises(ingot.Error, match="the prompt is byte-swapped"):
        generator.tokens(ids.astype(">i8"))


def test_each_generator_has_its_own_conversation(generator, program, model, tokenizer):
    other = ingot.Generator(program, tokenizer)
    other.conversation.append({"role": "system", "content": "Be brief."})
    for message, each in itertools.product(["Hi", "And?"], [generator, other]):
        messages = [*each.conversation, {"role": "user", "content": message}]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        expected = tokenizer.backend_tokenizer.decode(greedy(model, ids, 12))
        assert "".join(each.chat(message, max_new_tokens=12)) == expected
        assert each.conversation == [*messages, {"role": "assistant", "content": expected}]


@pytest.mark.parametrize(
    "options", [{}, {"top_k": 5}, {"top_p": 0.6}, {"top_k": 12, "top_p": 0.8}], ids=str
)
def test_draws_follow_the_distribution_of_transformers(generator, model, tokenizer, options):
    ids, draws = tokenizer.encode(PROMPT), 3000
    settings = {"temperature": 2.5, "top_k": 0, "max_new_tokens": 1} | options
    output = model.generate(
        torch.tensor([ids]),
        do_sample=True,
        output_scores=True,
        return_dict_in_generate=True,
        **settings,
    )
    chances = output.scores[0][0].softmax(0)
    end = model.config.eos_token_id
    counts = collections.Counter(
        next(generator.tokens(ids, seed=seed, **settings), end) for seed in range(draws)
    )
    seen = torch.tensor([counts[token] for token in range(len(chances))])
    assert not seen[chances == 0].any()
    assert ((seen - draws * chances).abs() <= 5 * (draws * chances).sqrt() + 2).all()


def test_a_seed_repeats_the_draws(generator):
    def draw(seed):
        return list(generator.tokens(PROMPT, temperature=5, seed=seed, max_new_tokens=20))

    assert draw(1) == draw(1) != draw(2)
    assert draw(None) != draw(None)


def test_a_stop_token_ends_the_answer(generator):
    whole = list(generator.tokens(PROMPT, max_new_tokens=9))
    assert list(generator.tokens(PROMPT, stop_tokens=whole[5:6])) == whole[: whole.index(whole[5])]
    assert not generator.is_cut_short
    assert not list(generator.tokens(PROMPT, max_new_tokens=0))


def test_an_answer_that_ends_early_leaves_no_trace(generator):
    expected = "".join(generator.chat("Hi", max_new_tokens=20))
    generator.conversation.clear()
    cancelled = generator.chat("Hi", max_new_tokens=20)
    next(cancelled)
    generator.cancel()
    with pytest.raises(ingot.Cancelled):
        list(cancelled)
    overtaken = generator.chat("Other")
    assert "".join(generator.chat("Hi", max_new_tokens=20)) == expected
    with pytest.raises(ingot.Error, match="a later answer"):
        next(overtaken)
    assert len(generator.conversation) == 2


def test_new_weights_do_not_meet_the_cache_of_the_old(tokenizer):
    program, other = (
        ingot.load(os.environ["SMOLLM2_PROGRAM"]),
        hf.LlamaForCausalLM.from_pretrained(FOLDER),
    )
    generator, ids = ingot.Generator(program), tokenizer.encode(PROMPT)
    unfinished = generator.tokens(ids)
    next(unfinished)
    other.model.layers[0].self_attn.v_proj.weight.data.neg_()
    program.load_state_dict(other.state_dict())
    with pytest.raises(ingot.Cancelled, match="weights were replaced"):
        next(unfinished)
    assert list(generator.tokens(ids, max_new_tokens=9)) == greedy(other, ids, 9)


def test_a_full_context_is_an_error(generator, model):
    ids = [number % 251 for number in range(generator.context - 1)]
    tokens = generator.tokens(ids)
    assert [next(tokens), next(tokens)] == greedy(model, ids, 2)
    with pytest.raises(ingot.GuardError, match="the context of 2048 tokens is full"):
        next(tokens)
    with pytest.raises(ingot.GuardError, match="the prompt has 4094; shorten"):
        generator.tokens(ids * 2)


@pytest.mark.parametrize(
    ("prompt", "options", "words"),
    [
        ([], {}, "no tokens"),
        ([[1], [2]], {}, "one row"),
        ([0.5], {}, "i64"),
        ([10**6], {}, "out of range"),
        ([1], {"max_new_tokens": -1}, "max_new_tokens"),
        ([1], {"temperature": float("nan")}, "temperature"),
        ([1], {"temperature": 1, "top_p": 2}, "top_p"),
        ([1], {"top_k": 5}, "need a temperature"),
        ([1], {"decoder_prompt": [1]}, "encoder"),
    ],
)
def test_bad_input_is_named(generator, model, prompt, options, words):
    with pytest.raises(ingot.Error, match=words):
        list(generator.tokens(prompt, **options))
    assert list(generator.tokens([1, 2], max_new_tokens=3)) == greedy(model, [1, 2], 3)


def test_a_decoder_prompt_chooses_the_language():
    model = hf.AutoModelForSpeechSeq2Seq.from_pretrained(Path(os.environ["WHISPER"]).parent)
    generator = ingot.Generator(ingot.load(os.environ["WHISPER_PROGRAM"]))
    config, features = model.generation_config, torch.arange(240_000.0).cos().view(1, 80, 3000)
    for language, token in config.lang_to_id.items():
        prompt = [config.decoder_start_token_id, token, config.task_to_id["transcribe"]]
        found = generator.tokens(
            features, decoder_prompt=[*prompt, config.no_timestamps_token_id], max_new_tokens=9
        )
        expected = model.generate(features, language=language, task="transcribe", max_new_tokens=9)
        assert list(found) == expected[0].tolist()
