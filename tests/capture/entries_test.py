"""Fuzzes the parser of entries. It is Python, so libFuzzer and the sanitizers do not apply."""

import random

from compiler.capture.base.errors import Refusal
from compiler.capture.model.entries import parse_entry

VALID = [
    "forward(x: f32[B, 2*T + 1], ids: i64[T] in 0..999)",
    "step(state: (f32[B, 8], [bool[]]), extra: {a: f16[B]}, n: T, mode = 'tanh', mask: None)",
    "score(self, x: torch.float32[T, B], scale: float, count = -3, ratio = 1.5e3)",
]
PIECES = [*"()[]{},:=*+-.'\"\\ \n\0é٣²_09", "..", " in ", "T", "f32", "None", "9" * 5000, "1e999"]


def mutated(rng):
    text = rng.choice(VALID)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        piece = rng.choice([rng.choice(PIECES), "", text[rng.randrange(len(text) + 1) :][:8]])
        text = text[:start] + piece + text[start + rng.randrange(4) :]
    return text


def test_any_text_is_parsed_or_refused():
    rng, dims, parsed = random.Random(0), {"B": (1, 8), "T": (0, 99)}, 0
    for text in [*VALID, *(mutated(rng) for _ in range(5_000))]:
        try:
            parse_entry(text, dims)
            parsed += 1
        except Refusal:
            assert text not in VALID
        except Exception as error:
            error.add_note(repr(text[:300]))
            raise
    assert 100 < parsed < 4_000
