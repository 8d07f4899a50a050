"""The sweep of tiles: what it tries, and the compiler's table from what it measures."""

import statistics
from dataclasses import dataclass

OPERANDS = {"f32": "f32", "bf16": "half"}  # The table's word for each type that is timed.
ROUNDS = range(4)
# For each row of the table, its tile in each round: rows, columns, depth, stages and blocks.
CANDIDATES = {
    "f32 tiny": ("16 16 128 3 2", "16 16 128 4 2", "16 16 256 3 2", "16 32 128 4 2"),
    "f32 small": ("32 32 64 3 2", "32 32 64 4 2", "32 32 128 3 2", "32 64 64 3 2"),
    "f32 deep": ("64 64 32 3 2", "64 64 16 4 2", "64 64 64 3 2", "32 64 64 3 2"),
    "f32 medium": ("64 64 32 3 2", "64 64 16 4 3", "64 64 64 3 2", "128 64 32 3 1"),
    "f32 tall": ("128 64 32 3 1", "128 64 16 4 2", "128 64 32 3 2", "64 64 32 3 2"),
    "f32 large": ("128 128 16 4 1", "128 128 32 3 1", "128 128 16 4 2", "128 64 32 3 2"),
    "half tiny": ("16 16 256 3 2", "16 16 256 5 2", "16 16 512 3 2", "16 32 256 4 2"),
    "half small": ("32 32 128 3 2", "32 32 128 5 2", "32 32 256 3 2", "32 64 128 4 2"),
    "half deep": ("64 64 64 3 2", "64 64 64 5 2", "64 64 128 3 2", "32 64 128 4 2"),
    "half medium": ("64 64 64 3 2", "64 64 64 5 2", "64 64 128 3 2", "128 64 64 4 2"),
    "half tall": ("128 64 64 4 2", "128 64 64 3 3", "128 64 64 6 1", "128 64 128 4 1"),
    "half large": ("128 128 64 3 2", "128 128 64 5 1", "128 64 64 3 3", "128 128 32 4 2"),
    "half huge": ("128 256 64 4 1", "128 256 64 3 1", "128 128 64 3 2", "128 256 32 4 1"),
}
# For each class of products: rows, depth and columns, as models have them. Decoding's weights
# do not fit in the cache.
_SIZES = {
    "tiny": [(16, 2048, 2048), (16, 8192, 4096), (120, 384, 384), (128, 1536, 384)],
    "small": [(128, 384, 1536), (784, 1152, 128), (32, 2048, 8192)],
    "deep": [(49, 4608, 512), (196, 2304, 256), (64, 2048, 2048)],
    "medium": [(512, 1024, 1024), (1024, 384, 1152)],
    "tall": [(25088, 576, 64), (1568, 4608, 512)],
    "large": [(4096, 384, 1536), (4096, 1536, 384), (25088, 1152, 128), (4096, 768, 4096)],
    "huge": [(4096, 4096, 4096), (2048, 2048, 8192)],
}


@dataclass(frozen=True)
class Shape:
    """`rows` inputs through a linear layer."""

    dtype: str
    kind: str
    rows: int
    depth: int
    columns: int

    @property
    def name(self) -> str:
        return " ".join(map(str, vars(self).values()))

    @property
    def table_row(self) -> str:
        return f"{OPERANDS[self.dtype]} {self.kind}"


def shapes(is_small: bool) -> list[Shape]:
    sizes = {"tiny": [(3, 72, 40)]} if is_small else _SIZES
    every = (Shape(dtype, kind, *s) for dtype in OPERANDS for kind in sizes for s in sizes[kind])
    return [shape for shape in every if shape.table_row in CANDIDATES]


def table_of_round(number: int) -> str:
    return "".join(f"any {row} {tiles[number]}\n" for row, tiles in CANDIDATES.items())


def table_of_winners(runs: dict[int, dict[str, list[float]]], card: str) -> str:
    """`runs` has, for each round and each shape's name, the times of several runs."""
    lines = []
    for row, tiles in CANDIDATES.items():
        timed = next(iter(runs.values()))
        names = {s.name for s in shapes(True) + shapes(False) if s.table_row == row} & timed.keys()
        if names:
            # By the geometric mean, so that the largest shapes do not decide alone.
            _, best = min(
                (statistics.geometric_mean(statistics.median(times[n]) for n in names), number)
                for number, times in runs.items()
            )
            words = (card, *row.split(), *tiles[best].split())
            lines.append("".join(f"{word:<10}" for word in words).rstrip() + "\n")
    return "".join(lines)
