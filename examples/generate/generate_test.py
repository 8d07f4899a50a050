"""The generate program against transformers' own greedy generation."""

import os
import subprocess
from pathlib import Path

import pytest
from transformers import GPT2LMHeadModel, GPT2Tokenizer

FOLDER = Path(os.environ["MERGES"]).parent
PROMPTS = [
    "The",
    "A static program is one that",
    "It's 1984,  and we've  seen\n\n naïve “quotes” — 東京 🙂 x²! ",
    "Count on: " + "one two three " * 60,
]


def run(*arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([os.environ["GENERATE"], *arguments], env={}, capture_output=True)


@pytest.mark.parametrize("prompt", PROMPTS, ids=range(len(PROMPTS)))
def test_token_for_token(prompt: str) -> None:
    model, tokenizer = (
        GPT2LMHeadModel.from_pretrained(FOLDER),
        GPT2Tokenizer.from_pretrained(FOLDER),
    )
    tokens = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=40)
    text = tokenizer.decode(tokens[0], skip_special_tokens=True, clean_up_tokenization_spaces=False)
    assert run(prompt, "40").stdout.decode() == text + "\n"


def test_refuses_more_than_the_context() -> None:
    result = run("The", "1024")
    assert result.returncode == 2
    assert b"1024 tokens" in result.stderr


def test_has_no_libtorch() -> None:
    listing = subprocess.check_output(["ldd", os.environ["GENERATE"]], text=True)
    assert "libc.so" in listing
    assert "torch" not in listing
