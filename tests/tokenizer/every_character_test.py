"""Every code point through each step that looks characters up, against `tokenizers`."""

import json

import pytest
from tokenizers import Tokenizer

from tests.tokenizer import components, driver, published, small

CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
CHUNK = 2048


def compare(reference: Tokenizer, *contexts: str) -> None:
    """Each character takes the place of the @ in each context."""
    with driver.start(reference.to_str()) as ours:
        for start in range(0, len(CHARACTERS), CHUNK):
            chunk = CHARACTERS[start : start + CHUNK]
            # Nothing is assigned there, so one context will do.
            used = contexts[:1] if 0x40000 <= ord(chunk[0]) < 0xDF000 else contexts
            text = "".join(context.replace("@", char) for char in chunk for context in used)
            same = ours.encode([text])[0][0] == reference.encode(text).ids
            assert same, f"from U+{ord(chunk[0]):X} to U+{ord(chunk[-1]):X}"


@pytest.mark.parametrize("name", ["bert", "nfc", "nfkc", "nfd", "nmt", "strip_accents"])
def test_normalizers(name):
    reference = small.transparent(normalizer=components.NORMALIZERS[name])
    compare(reference, "@ ", "a\u0345@\u0334\u0301")


@pytest.mark.parametrize("name", ["bert", "byte_level", "digit_runs", "whitespace"])
def test_pre_tokenizers(name):
    compare(small.transparent(pre_tokenizer=components.PRE_TOKENIZERS[name]), "a@", "1@.@")


def test_a_published_charsmap():
    normalizer = json.loads(published.tokenizer_json("google-t5/t5-small"))["normalizer"]
    settings = json.loads(small.transparent().to_str()) | {"normalizer": normalizer}
    reference = Tokenizer.from_str(json.dumps(settings))
    compare(
        reference, "@\u0301\n", "ª@\n", "@ª\u0301\n", "क@\u0958\u0301\n", "@\u094d\u0958\u0301\n"
    )
