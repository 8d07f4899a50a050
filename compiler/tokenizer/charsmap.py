"""Reads SentencePiece's precompiled charsmap: a double-array trie, and then its results."""

import base64
import struct
from collections import defaultdict

from compiler.tokenizer.refusal import Refusal

# `tokenizers` looks up nothing longer.
_LONGEST_KEY = 5
_IS_VALUE = 1 << 31
_HAS_VALUE = 1 << 8


def _offset(unit: int) -> int:
    return unit >> 10 << (8 if unit & 1 << 9 else 0)


def _read(data: bytes) -> dict[bytes, bytes]:
    (size,) = struct.unpack_from("<I", data)
    units = struct.unpack_from(f"<{size // 4}I", data, 4)
    results = data[4 + size // 4 * 4 :] + b"\0"
    children = defaultdict(list)
    for place, unit in enumerate(units):
        if not unit & _IS_VALUE and (label := unit & 0xFF):
            children[place ^ label].append(place)
    found = {}
    pending = [(b"", _offset(units[0]))]
    while pending:
        prefix, base = pending.pop()
        for place in children[base]:
            unit = units[place]
            key, below = prefix + bytes([unit & 0xFF]), place ^ _offset(unit)
            if unit & _HAS_VALUE:
                start = units[below] & ~_IS_VALUE
                found[key] = results[start : results.index(0, start)].decode().encode()
            elif len(key) < _LONGEST_KEY:
                pending.append((key, below))
    return found


def read_charsmap(encoded: str) -> dict[bytes, bytes]:
    """Leaves out each key that starts with another, as `tokenizers` takes the shortest."""
    try:
        return _read(base64.b64decode(encoded))
    except (IndexError, ValueError, struct.error) as error:
        raise Refusal("the precompiled_charsmap of its normalizer is damaged") from error
