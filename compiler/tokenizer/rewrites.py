"""The steps of runtime/tokenizer/rewrite.cc, and the patterns of pattern.h."""

from collections.abc import Mapping
from enum import IntEnum
from functools import cache

from compiler.tokenizer import tables, unicode
from compiler.tokenizer.tables import Json, Part

Kind = IntEnum(
    "Kind", "MAP_CHARS MAP_BYTES ORDER_MARKS COMPOSE REPLACE PREPEND STRIP CHARSMAP", start=0
)
When = IntEnum("When", "ALWAYS UNLESS_EMPTY UNLESS_PRESENT", start=0)
_Pattern = IntEnum("_Pattern", "LITERAL SET REGEX", start=0)

# In a result of MAP_CHARS, the character itself. Thousands of characters can then share a result.
_ITSELF = b"\xff"


def literal(text: str) -> Part:
    return [_Pattern.LITERAL, text] if text else expression("")


def one_of(char_set: Part) -> Part:
    return [_Pattern.SET, char_set]


def expression(text: str) -> Part:
    return [_Pattern.REGEX, text]


def pattern(setting: Json) -> Part:
    return literal(setting["String"]) if "String" in setting else expression(setting["Regex"])


def map_chars(changes: Mapping[str, str]) -> Part:
    """`changes` is about `unicode.characters()`."""
    places = {_ITSELF: 0}

    def place(char: str) -> int:
        result = changes[char].encode().replace(char.encode(), _ITSELF)
        return places.setdefault(result, len(places))

    table = tables.char_table(
        (ord(char), place(char) if char in changes else 0) for char in unicode.characters()
    )
    return [Kind.MAP_CHARS, table, tables.strings(list(places))]


@cache
def map_like(normalizer: str, *arguments: bool) -> Part:
    return map_chars(unicode.changes(normalizer, *arguments))


def map_bytes() -> Part:
    return [Kind.MAP_BYTES, tables.numbers(map(ord, unicode.byte_characters()))]


def order_marks() -> Part:
    return [Kind.ORDER_MARKS, unicode.combining_classes()]


def compose() -> Part:
    composites = unicode.compositions()
    seconds = sorted({second for _, second in composites})
    places = {second: place for place, second in enumerate(seconds, start=1)}
    pairs = sorted(((places[second], first), code) for (first, second), code in composites.items())
    return [
        Kind.COMPOSE,
        unicode.combining_classes(),
        tables.sparse_char_table(places),
        tables.pair_index([pair for pair, _ in pairs]),
        tables.numbers(code for _, code in pairs),
    ]


def replace(old: Part, new: str) -> Part:
    return [Kind.REPLACE, old, new]


def prepend(prefix: str, when: When) -> Part:
    return [Kind.PREPEND, prefix, when]


def strip(left: bool, right: bool) -> Part:
    return [Kind.STRIP, unicode.spaces(), left, right]


def charsmap(results: Mapping[bytes, bytes]) -> Part:
    return [
        Kind.CHARSMAP,
        expression(unicode.grapheme_pattern()),
        tables.trie({key: place for place, key in enumerate(results)}),
        tables.strings(list(results.values())),
    ]
