"""`ingot build --generator` for many kinds of model, against their own greedy `generate`."""

import os
import subprocess

import pytest
import torch

import ingot
from tests.operators import runners

from . import architectures

PROMPTS = [[5, 9, 33], [5, 9, 33, *range(40, 60)], [70]]


def build(name, folder, *flags):
    command = [
        os.path.abspath(os.environ["INGOT"]),
        "build",
        "--generator",
        *(flags or ["--context=64"]),
    ]
    command += [f"--src={architectures.__file__}", f"--model=architectures:{name}"]
    command += [f"--cpu-variant={runners.best_cpu()}", f"--cache={runners.kernel_cache()}"]
    command += [f"--output={folder / 'program.ingot'}"]
    return subprocess.run(
        command, env=runners.command_environment(), capture_output=True, text=True
    )


def assert_agrees(name, folder, inputs, *flags):
    built = build(name, folder, *flags)
    assert built.returncode == 0, built.stderr
    assert ("reads all of its tokens again" in built.stderr) == (name == "openai-gpt")
    generator = ingot.Generator(ingot.load(folder / "program.ingot"))
    model, made = getattr(architectures, name)(), set()
    ends = torch.tensor(model.generation_config.eos_token_id)
    for prompt in inputs:
        mask = None if prompt.is_floating_point() else torch.ones_like(prompt)
        options = {"max_new_tokens": 25, "do_sample": False, "num_beams": 1}
        tokens = model.generate(prompt, attention_mask=mask, **options)[0]
        tokens = tokens[1 if model.config.is_encoder_decoder else prompt.shape[1] :]
        expected = tokens[~torch.isin(tokens, ends)].tolist()
        assert list(generator.tokens(prompt, max_new_tokens=25)) == expected
        is_forced = len(tokens) == 25 and model.generation_config.forced_eos_token_id is not None
        assert generator.is_cut_short == (len(expected) == 25 or is_forced)
        made |= set(expected)
    assert len(made) > 2


@pytest.mark.parametrize("name", architectures.MODELS)
def test_text(name, tmp_path):
    assert_agrees(name, tmp_path, [torch.tensor([prompt]) for prompt in PROMPTS])


def test_images(tmp_path):
    torch.manual_seed(0)
    assert_agrees("reads_images", tmp_path, torch.randn(2, 1, 3, 16, 16))


def test_an_encoder_input_that_is_declared(tmp_path):
    torch.manual_seed(0)
    inputs = [torch.randn(1, frames, 8) for frames in (90, 11)]
    flags = "--encoder-input=f32[1, N, 8]", "--dim=N=8..100"
    assert_agrees("hears_any_length", tmp_path, inputs, *flags)


@pytest.mark.parametrize(
    ("name", "flags", "words"),
    [
        ("with_a_setting_that_is_lacked", [], "generation_config.sequence_bias"),
        ("only_encodes", [], "a BertModel is no model of transformers that can generate"),
        ("hears_any_length", [], "give it in --encoder-input"),
        ("with_a_window_that_masks_ignore", [], "set --context to at most 20"),
        ("phi3", ["--context=65"], "at most the model's 64 positions"),
        ("gpt2", ["--context=2000"], "at most the model's 1024 positions"),
    ],
)
def test_refusals(name, flags, words, tmp_path):
    built = build(name, tmp_path, *flags)
    assert built.returncode == 1
    assert words in built.stderr
