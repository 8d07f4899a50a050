"""Tables of characters, found by asking `tokenizers` about each one.

Its steps follow several versions of Unicode, so no single Unicode library would agree with it.
"""

import unicodedata
from collections.abc import Container, Iterable
from functools import cache

import regex
from tokenizers import normalizers, pre_tokenizers

from compiler.tokenizer import tables
from compiler.tokenizer.tables import Part

_PLANE = 0x10000
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
_LOWEST_MARK, _HIGHEST_MARK = "\u0334", "\u0345"  # Of combining classes 1 and 240.


@cache
def characters() -> str:
    """Those that are asked about. One stands for the unassigned or private ones after it."""
    codes = {*range(0xD800), *range(0xE000, 4 * _PLANE), *range(0xE0000, 0xE0200)}
    codes |= {plane * _PLANE + low for plane in range(4, 17) for low in (0, 0xFFFE)}
    return "".join(map(chr, sorted(codes)))


def _set_of(members: Container[str]) -> Part:
    return tables.char_table((ord(char), char in members) for char in characters())


def _pieces(splitter: pre_tokenizers.PreTokenizer, text: str) -> Iterable[str]:
    return (piece for piece, _ in splitter.pre_tokenize_str(text))


@cache
def _removed_by(name: str, *arguments: str) -> set[str]:
    splitter = getattr(pre_tokenizers, name)(*arguments)
    return set(characters()) - set("".join(_pieces(splitter, characters())))


def _split_from_letters(splitter: pre_tokenizers.PreTokenizer) -> set[str]:
    pieces = _pieces(splitter, "aa".join(["", *characters(), ""]))
    return {piece for piece in pieces if len(piece) == 1}


@cache
def spaces() -> Part:
    return _set_of(_removed_by("WhitespaceSplit"))


@cache
def punctuation() -> Part:
    return _set_of(_removed_by("Punctuation", "removed"))


@cache
def digits() -> Part:
    return _set_of(_split_from_letters(pre_tokenizers.Digits(individual_digits=True)))


@cache
def word_characters() -> Part:
    others = _split_from_letters(pre_tokenizers.Whitespace()) | _removed_by("WhitespaceSplit")
    return _set_of(set(characters()) - others)


@cache
def changes(normalizer: str, *arguments: bool) -> dict[str, str]:
    """What a normalizer makes of each character that it changes, taken alone."""
    results = map(getattr(normalizers, normalizer)(*arguments).normalize_str, characters())
    return {old: new for old, new in zip(characters(), results, strict=True) if old != new}


@cache
def combining_classes() -> Part:
    """A class never changes, but `tokenizers` has 0 for the marks that are newer than it."""
    decompose = normalizers.NFD().normalize_str
    classes = {}
    for mark in filter(unicodedata.combining, characters()):
        between = _HIGHEST_MARK + mark + _LOWEST_MARK
        if decompose(between)[0] != _HIGHEST_MARK:
            classes[ord(mark)] = unicodedata.combining(mark)
    return tables.sparse_char_table(classes)


@cache
def compositions() -> dict[tuple[int, int], int]:
    """The pairs of code points that NFC joins, and what they become."""
    compose = normalizers.NFC().normalize_str
    pairs = {}
    for char, parts in changes("NFD").items():
        if ord(char) in _HANGUL_SYLLABLES:
            codes = [ord(compose(parts[:-1])), ord(parts[-1])]
        else:
            codes = [int(code, 16) for code in unicodedata.decomposition(char).split()]
        if len(codes) == 2 and compose(parts) == char:
            pairs[codes[0], codes[1]] = ord(char)
    return pairs


@cache
def grapheme_pattern() -> str:
    """Oniguruma's \\X, with the rule that it lacks: Indic consonants join across a virama."""

    def members(expression: str) -> str:
        found = regex.findall(expression, characters(), regex.VERSION1)
        return "".join(f"\\x{{{ord(char):x}}}" for char in found)

    # Unicode 16, which `tokenizers` follows here, has the rule for these scripts alone.
    consonants, linkers = (
        members(rf"[\p{{InCB={kind}}}&&[\u0900-\u0d7f]]") for kind in ("Consonant", "Linker")
    )
    extenders = members(r"[\p{InCB=Extend}\p{InCB=Linker}]")
    conjunct = f"[{consonants}](?>[{extenders}]*?[{linkers}])[{extenders}]*+(?=[{consonants}])"
    return rf"(?:[{members(r'\p{GCB=Prepend}')}]*+(?:{conjunct})++)?\X"


@cache
def byte_characters() -> str:
    """The printable character that stands for each byte in a byte-level vocabulary."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    stand_ins = (char for char in alphabet if ord(char) > 0xFF)
    return "".join(chr(byte) if chr(byte) in alphabet else next(stand_ins) for byte in range(256))
