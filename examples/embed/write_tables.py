"""Writes the definitions that tables.h declares.

Usage: write_tables.py VOCAB_TXT OUTPUT_CC

The character tables are read off the reference tokenizer, one code point at a
time, because its Unicode version is older than Python's.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

SURROGATES = range(0xD800, 0xE000)
CODE_POINTS = [point for point in range(sys.maxunicode + 1) if point not in SURROGATES]


def ranges(points: Iterable[int]) -> list[str]:
    """Returns the initialisers of the runs in ascending `points`."""
    runs: list[list[int]] = []
    for point in points:
        if runs and runs[-1][1] == point - 1:
            runs[-1][1] = point
        else:
            runs.append([point, point])
    return [f"{{{first}, {last}}}" for first, last in runs]


def define_table(name: str, row_type: str, rows: list[str]) -> str:
    body = ",\n".join(rows)
    return (
        f"constexpr {row_type} {name}Rows[] = {{\n{body}}};\n"
        f"const std::span<const {row_type}> {name} = {name}Rows;\n"
    )


def character_tables() -> list[str]:
    normalize = BertNormalizer(lowercase=True).normalize_str
    split = BertPreTokenizer().pre_tokenize_str
    dropped, ideographs, punctuation, replacements = [], [], [], []
    for point in CODE_POINTS:
        text = normalize(chr(point))
        if len(text) == 3 and text[0] == text[2] == " ":
            ideographs.append(point)
            text = text[1]
        if not text:
            dropped.append(point)
        elif text != chr(point):
            escaped = "".join(f"\\x{ord(character):x}" for character in text)
            replacements.append(f'{{{point}, U"{escaped}"}}')
        elif len(split(text + "a")) == 2:
            punctuation.append(point)
    return [
        define_table("kDropped", "Range", ranges(dropped)),
        define_table("kIdeographs", "Range", ranges(ideographs)),
        define_table("kPunctuation", "Range", ranges(punctuation)),
        define_table("kReplacements", "Replacement", replacements),
    ]


def main() -> None:
    vocabulary_path, output_path = map(Path, sys.argv[1:])
    escaped = "".join(f"\\{byte:o}" for byte in vocabulary_path.read_bytes())
    parts = [
        '#include "examples/embed/tables.h"\n',
        "namespace embed {\n",
        *character_tables(),
        f'const std::string_view kVocabulary = "{escaped}";\n',
        "}  // namespace embed\n",
    ]
    output_path.write_text("\n".join(parts))


if __name__ == "__main__":
    main()
