"""The decoder, for runtime/tokenizer/decoder.h.

To stream, its steps must come in this order: those that change each token, one that gives bytes
a meaning, and those that treat the whole text.
"""

from enum import IntEnum
from functools import cache

from tokenizers import Tokenizer

from compiler.tokenizer import rewrites, tables, unicode
from compiler.tokenizer.components import steps
from compiler.tokenizer.refusal import Refusal
from compiler.tokenizer.rewrites import When
from compiler.tokenizer.tables import Json, Part

_Joining = IntEnum("_Joining", "Text ByteLevel ByteFallback", start=0)
_Kind = IntEnum("_Kind", "ABSENT ORDINARY SPECIAL", start=0)

_CLEANUP = [
    *((" " + mark, mark) for mark in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((" " + ending, ending) for ending in ("'s", "'ve", "'re")),
]


def _replace(old: str, new: str) -> Part:
    return rewrites.replace(rewrites.literal(old), new)


def _first_and_later(step: Json) -> tuple[list[Part], list[Part]]:
    if step["type"] == "Replace":
        both = [rewrites.replace(rewrites.pattern(step["pattern"]), step["content"])]
        return both, both
    if step["type"] == "Metaspace":
        first = " " if step["prepend_scheme"] == "never" else ""
        return [_replace(step["replacement"], first)], [_replace(step["replacement"], " ")]
    prefix = "".join(f"\\x{{{ord(char):x}}}" for char in " " + step["prefix"])
    spacing = [
        rewrites.prepend(" ", When.ALWAYS),
        rewrites.replace(rewrites.expression(rf"\A{prefix}"), ""),
    ]
    cleanup = [_replace(old, new) for old, new in _CLEANUP if step["cleanup"]]
    return cleanup, spacing + cleanup


@cache
def _bytes_by_character() -> dict[str, int]:
    return {char: byte for byte, char in enumerate(unicode.byte_characters())}


def _byte_level_bytes(token: str) -> bytes:
    try:
        return bytes(map(_bytes_by_character().__getitem__, token))
    except KeyError:  # An added token may be plain text.
        return token.encode()


def _vocabulary(tokenizer: Tokenizer, added: list[Json], joining: _Joining) -> Part:
    special = {token["content"] for token in added if token["special"]}
    size = max(tokenizer.get_vocab().values(), default=-1) + 1
    tokens = [tokenizer.id_to_token(id) for id in range(size)]
    kinds = (
        _Kind.ABSENT if token is None else _Kind.SPECIAL if token in special else _Kind.ORDINARY
        for token in tokens
    )
    spell = _byte_level_bytes if joining == _Joining.ByteLevel else str.encode
    return [bytes(kinds), tables.strings([spell(token or "") for token in tokens])]


def decoder_part(tokenizer: Tokenizer, settings: Json) -> Part:
    first: list[Part] = []
    later = [rewrites.prepend(" ", When.ALWAYS)] if settings["decoder"] is None else []
    joining, fused, strip, previous = _Joining.Text, False, None, None
    for step in steps(settings["decoder"]):
        name, separate = step["type"], joining == _Joining.Text and not fused
        if name in ("Metaspace", "Replace", "WordPiece") and separate:
            for_first, for_later = _first_and_later(step)
            first, later = first + for_first, later + for_later
        elif (name == "ByteFallback" and separate) or (name == "ByteLevel" and not previous):
            joining, fused = _Joining[name], name == "ByteLevel"
        elif name == "Fuse":
            fused = True
        elif name == "Strip" and step["stop"]:
            raise Refusal('Ingot lacks the decoder Strip with a "stop" above 0')
        elif name == "Strip" and fused and not strip:
            strip = [step["content"], step["start"]]
        else:
            place = f"after {previous}" if previous else "as the first step"
            raise Refusal(f"Ingot lacks the decoder {name} {place}")
        previous = name
    return [
        _vocabulary(tokenizer, settings["added_tokens"], joining),
        tables.counted(first),
        tables.counted(later),
        joining,
        strip or ["", 0],
    ]
