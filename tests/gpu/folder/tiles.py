"""The sweep of tiles: what it tries, and the compiler's table from what it measures."""

import itertools
import math
import statistics
from dataclasses import dataclass

# By name: a tile's side, and the blocks that must fit on an SM.
TILES = {
    f"{side}x{side}_{blocks}": (side, blocks)
    for side, blocks in [(16, 1), (32, 1), (64, 1), (64, 2), (128, 1), (128, 2)]
}
OPERANDS = {"f32": "f32", "bf16": "half"}  # The table's word for each type that is timed.
_HEADINGS = ("# operands", "least", "most", "large_tiles", "side", "blocks")
_LARGE_TILE = 128


@dataclass(frozen=True)
class Shape:
    """`rows` inputs through a square layer."""

    dtype: str
    rows: int
    width: int

    @property
    def name(self) -> str:
        return f"{self.dtype} {self.rows} {self.width}"

    @staticmethod
    def parse(name: str) -> "Shape":
        dtype, rows, width = name.split()
        return Shape(dtype, int(rows), int(width))


def widths(is_small: bool) -> tuple[int, ...]:
    return (72,) if is_small else (384, 1024, 4096)


def shapes(is_small: bool) -> list[Shape]:
    rows = (1, 33, 130) if is_small else (1, 16, 32, 48, 64, 128, 512, 2048, 4096)
    return [Shape(*each) for each in itertools.product(OPERANDS, rows, widths(is_small))]


@dataclass(frozen=True)
class Bounds:
    """As in compiler/cuda/tile_table.h."""

    least: int | None = None
    most: int | None = None
    large_tiles: int | None = None

    def fit(self, shape: Shape) -> bool:
        narrowest = min(shape.rows, shape.width)
        count = math.ceil(shape.rows / _LARGE_TILE) * math.ceil(shape.width / _LARGE_TILE)
        is_within = (self.least or 0) <= narrowest <= (self.most or narrowest)
        return is_within and count >= (self.large_tiles or 0)


# A shape is in the first class that fits it.
_CLASSES = [Bounds(most=16), *(Bounds(64, None, n) for n in (256, 64, 16, None)), Bounds()]


def _text(rules: list[tuple[str, Bounds, str]]) -> str:
    lines = [_HEADINGS]
    for operands, bounds, tile in rules:
        limits = ["-" if limit is None else limit for limit in vars(bounds).values()]
        lines.append((operands, *limits, *TILES[tile]))
    return "".join("".join(f"{word:<13}" for word in line).rstrip() + "\n" for line in lines)


def table_of_one(tile: str) -> str:
    return _text([(operands, Bounds(), tile) for operands in OPERANDS.values()])


def _winner(times: dict[str, dict[Shape, float]], members: list[Shape]) -> str:
    """By the geometric mean, so that the largest shapes do not decide alone."""
    return min(times, key=lambda tile: statistics.geometric_mean(times[tile][s] for s in members))


def table_of_winners(runs: dict[str, dict[str, list[float]]], machine: str) -> str:
    """`runs` has, for each tile and each shape's name, the times of several runs."""
    times = {
        tile: {Shape.parse(name): statistics.median(each) for name, each in by_shape.items()}
        for tile, by_shape in runs.items()
    }
    rules: list[tuple[str, Bounds, str]] = []
    for dtype, operands in OPERANDS.items():
        left = [shape for shape in next(iter(times.values())) if shape.dtype == dtype]
        for bounds in _CLASSES:
            if members := [shape for shape in left if bounds.fit(shape)]:
                left = [shape for shape in left if shape not in members]
                rules.append((operands, bounds, _winner(times, members)))
    # Each rule is a branch in the plan, so one goes if the next takes its shapes to the same tile.
    needed = [
        (operands, bounds, tile)
        for (operands, bounds, tile), following in itertools.zip_longest(rules, rules[1:])
        if following is None
        or (following[0], following[2]) != (operands, tile)
        or following[1].least not in (None, bounds.least)
    ]
    title = f"# The tile of each matrix product: see tile_table.h. Measured with {machine}.\n"
    return title + _text(needed)
