"""Builds the tables that runtime/tokenizer/tables.h reads."""

import struct
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from compiler.tokenizer.refusal import Refusal

NONE = 0xFFFFFFFF

# A number, a string, an array, or several of these in the order that they are read.
type Part = int | str | bytes | array[Any] | Sequence[Part]
type Json = dict[str, Any]


def serialize(part: Part, out: bytearray) -> None:
    match part:
        case int():
            if not 0 <= part <= NONE:
                raise Refusal(f"the number {part} does not fit in 32 bits")
            serialize_aligned(struct.pack("<I", part), 4, out)
        case str():
            serialize(part.encode(), out)
        case bytes():
            serialize(len(part), out)
            out += part
        case array():
            serialize(len(part), out)
            serialize_aligned(part.tobytes(), part.itemsize, out)
        case _:
            for item in part:
                serialize(item, out)


def serialize_aligned(data: bytes, alignment: int, out: bytearray) -> None:
    out += bytes(-len(out) % alignment) + data


def numbers(values: Iterable[int]) -> array[int]:
    return array("I", values)


def counted(items: Sequence[Part]) -> Part:
    return [len(items), items]


def strings(items: Sequence[bytes]) -> Part:
    return [numbers(accumulate(map(len, items), initial=0)), b"".join(items)]


def char_table(values: Iterable[tuple[int, int]]) -> Part:
    """Each code point, in rising order, has its value until the next. Before the first it is 0."""
    starts, kept = [0], [0]
    for code, value in values:
        if value != kept[-1]:
            starts.append(code)
            kept.append(value)
    ascii_values = (kept[bisect_right(starts, code) - 1] for code in range(128))
    return [numbers(ascii_values), numbers(starts), numbers(kept)]


def sparse_char_table(values: Mapping[int, int]) -> Part:
    """Every other code point has 0."""
    return char_table(sorted(({code + 1: 0 for code in values} | dict(values)).items()))


def pair_index(pairs: Sequence[tuple[int, int]]) -> Part:
    """`pairs` is sorted."""
    counts = Counter(first for first, _ in pairs)
    starts = accumulate((counts[first] for first in range(max(counts, default=-1) + 1)), initial=0)
    return [numbers(starts), numbers(second for _, second in pairs)]


def trie(values: Mapping[bytes, int]) -> Part:
    nodes, level, keys = [b""], [b""], sorted(values)
    while level:
        depth = len(level[0]) + 1
        keys = [key for key in keys if len(key) >= depth]
        level = list(dict.fromkeys(key[:depth] for key in keys))
        nodes += level
    children = Counter(node[:-1] for node in nodes[1:])
    return [
        b"\0" + bytes(node[-1] for node in nodes[1:]),
        numbers(accumulate((children.get(node, 0) for node in nodes), initial=1)),
        numbers(values.get(node, NONE) for node in nodes),
    ]
