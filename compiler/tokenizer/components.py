"""Reads tokenizer.json, and refuses the components that Ingot lacks."""

import json
from typing import Any

from tokenizers import Tokenizer

from compiler.tokenizer.refusal import Refusal
from compiler.tokenizer.tables import Json

SUPPORTED = {
    "normalizer": "BertNormalizer Lowercase NFC NFD NFKC NFKD Nmt Precompiled Prepend Replace"
    " Strip StripAccents",
    "pre_tokenizer": "BertPreTokenizer ByteLevel CharDelimiterSplit Digits Metaspace Punctuation"
    " Split Whitespace WhitespaceSplit",
    "model": "BPE Unigram WordPiece",
    "post_processor": "BertProcessing ByteLevel RobertaProcessing TemplateProcessing",
    "decoder": "ByteFallback ByteLevel Fuse Metaspace Replace Strip WordPiece",
}
# Tables have a place for every id.
_MOST_UNUSED_IDS = 1 << 20
_SEQUENCE_KEYS = ["normalizers", "pretokenizers", "processors", "decoders"]


def steps(component: Any) -> list[Json]:
    """With each Sequence replaced by what it holds."""
    if not isinstance(component, dict):
        return []
    for key in _SEQUENCE_KEYS:
        if isinstance(component.get(key), list):
            return [step for inner in component[key] for step in steps(inner)]
    return [component]


def _check_types(settings: Json) -> None:
    for role, names in SUPPORTED.items():
        for step in steps(settings.get(role)):
            if "type" in step and step["type"] not in names.split():
                raise Refusal(
                    f"Ingot lacks the {role} {step['type']}. It has {', '.join(names.split())}"
                )


def read(data: bytes) -> tuple[Tokenizer, Json]:
    """The settings are as `tokenizers` saves them today, whatever the age of the file."""
    try:
        written = json.loads(data)
    except ValueError as error:
        raise Refusal(f"it is not JSON ({error}); give the model's tokenizer.json") from error
    if not isinstance(written, dict) or not isinstance(written.get("model"), dict):
        raise Refusal('it has no "model"; give the model\'s tokenizer.json')
    # `tokenizers` would not name a type that it does not know, and old files leave types out.
    _check_types(written)
    try:
        tokenizer = Tokenizer.from_str(data.decode(json.detect_encoding(data)))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        raise Refusal(f"`tokenizers` cannot read it: {error}") from error
    ids = tokenizer.get_vocab().values()
    if max(ids, default=0) > len(ids) + _MOST_UNUSED_IDS:
        raise Refusal(f"it has the id {max(ids)}, but only {len(ids)} tokens")
    settings = json.loads(tokenizer.to_str())
    _check_types(settings)
    return tokenizer, settings
