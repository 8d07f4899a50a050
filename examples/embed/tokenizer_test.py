"""The C++ tokenizer against transformers' BertTokenizer."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import BertTokenizer

MAX_TOKENS = 256
VOCABULARY = Path(os.environ["VOCABULARY"])
REFERENCE = BertTokenizer(vocab=str(VOCABULARY))

CASES = {
    "empty": ["", "   ", "\n"],
    "pieces": ["a cat sat on the mat", "unaffable tokenizations", "##ing", "x86_64"],
    "case": ["HELLO World", "İstanbul ΟΔΥΣΣΕΥΣ ẞ"],
    "accents": ["Crème brûlée", "cre\u0300me", "Ångström ñ", "한국어 がぎぐ"],
    "punctuation": ["don't—stop… «now»!", "$3.50+tax^2", "a\u1fefb\u037ec"],
    "ideographs": ["我爱你abc中文", "\uf900\U00020000x"],
    "white space": ["a\tb\r\nc\u00a0d\u3000e\u2028f"],
    "controls": ["a\x00b\x07c\u200bd\ufffde\x85f"],
    "unknown": ["🙂", "cat🙂", "a" * 100, "a" * 101, "я" * 100, "я" * 101],
    "special tokens": ["a [MASK] b[SEP]c", "[[CLS]] [mask] [UNK", "[PAD][PAD]"],
    "truncation": ["cat " * count for count in (253, 254, 255, 1000)] + ["unaffable " * 99],
}


def encode(texts: list[bytes]) -> list[list[int]]:
    request = b"".join(b"%d %s" % (len(text), text) for text in texts)
    result = subprocess.run(
        [os.environ["PRINT_TOKENS"]], input=request, capture_output=True, check=True
    )
    return [[int(word) for word in line.split()] for line in result.stdout.splitlines()]


def assert_agrees(texts: list[bytes]) -> None:
    decoded = [text.decode(errors="replace") for text in texts]
    expected = REFERENCE(decoded, truncation=True, max_length=MAX_TOKENS)["input_ids"]
    for text, ours, theirs in zip(texts, encode(texts), expected, strict=True):
        assert ours == theirs, text


def test_known_ids() -> None:
    assert encode([b"A cat sat"]) == [[101, 1037, 4937, 2938, 102]]


@pytest.mark.parametrize("case", CASES)
def test_agrees_on(case: str) -> None:
    assert_agrees([text.encode() for text in CASES[case]])


def test_agrees_on_characters_inside_words() -> None:
    points = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, sys.maxunicode, 97)]
    words = [f"a{chr(point)}b" for point in points]
    assert_agrees([" ".join(words[at : at + 32]).encode() for at in range(0, len(words), 32)])


def test_agrees_on_random_joins_of_the_vocabulary() -> None:
    generator = random.Random(0)
    tokens = VOCABULARY.read_text(encoding="utf-8").replace("##", "").split("\n")
    pool = tokens + [token.upper() for token in tokens] + [" "] * len(tokens)
    assert_agrees(["".join(generator.choices(pool, k=30)).encode() for _ in range(2000)])


def test_drops_malformed_bytes() -> None:
    generator = random.Random(0)
    overlong_surrogate_and_cut = [b"a\xc1\x81b", b"a\xed\xa0\x80b", b"a\xe2\x82"]
    assert_agrees(overlong_surrogate_and_cut + [generator.randbytes(40) for _ in range(2000)])
