"""Writes the definitions that tables.h declares.

Usage: write_tables.py MERGES_TXT OUTPUT_CC
"""

import itertools
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path


def kind(point: int) -> str:
    if chr(point).isspace() and not 0x1C <= point <= 0x1F:
        return "kSpace"
    return {"L": "kLetter", "N": "kNumber"}.get(unicodedata.category(chr(point))[0], "kOther")


def define_table(name: str, row_type: str, rows: Iterable[object]) -> str:
    return (
        f"constexpr {row_type} {name}Rows[] = {{{','.join(map(str, rows))}}};\n"
        f"const std::span<const {row_type}> {name} = {name}Rows;\n"
    )


def main() -> None:
    merges_path, output_path = map(Path, sys.argv[1:])
    # The file spells each printable byte as itself, and the rest as the characters from 256 on.
    printable = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
    others = [byte for byte in range(256) if byte not in printable]
    spellings = [*map(chr, printable), *(chr(256 + i) for i in range(len(others)))]
    pairs = [line.split(" ") for line in merges_path.read_text("utf-8").split("\n")[1:] if line]
    tokens = {text: i for i, text in enumerate([*spellings, *map("".join, pairs)])}
    groups = itertools.groupby(range(sys.maxunicode + 1), kind)
    parts = [
        '#include "examples/generate/tables.h"\n',
        "namespace generate {\n",
        define_table("kRuns", "Run", (f"{{{next(run)}, Kind::{name}}}" for name, run in groups)),
        define_table("kBytes", "uint8_t", printable + others),
        define_table("kMerges", "uint16_t", (tokens[part] for pair in pairs for part in pair)),
        "}  // namespace generate\n",
    ]
    output_path.write_text("\n".join(parts))


if __name__ == "__main__":
    main()
