"""Notices a model that sets PyTorch's generator. The program's own would not follow."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..base.context import active, lasting
from ..base.errors import Kind, Refusal
from ..base.source_lines import Position, user_position
from ..sizes.oracle import SizeOracle

SETTERS = (
    *(torch.manual_seed, torch.seed, torch.set_rng_state),
    *(torch.cuda.manual_seed, torch.cuda.manual_seed_all, torch.cuda.seed, torch.cuda.seed_all),
    *(torch.cuda.set_rng_state, torch.cuda.set_rng_state_all),
)


class Reseeding:
    """`SETTERS` report their calls. The generator's own methods cannot, so it is given a seed
    that no model would choose, and a new one at each draw, in case a saved state is put back.
    """

    def __init__(self) -> None:
        self.is_seen = False
        self.position: Position | None = None
        self._mark = 0x1B873593CC9E2D51

    def note(self) -> None:
        self.is_seen, self.position = True, self.position or user_position()

    def look(self) -> None:
        if torch.default_generator.initial_seed() != self._mark:
            self.note()
        self._leave_mark()

    def _leave_mark(self) -> None:
        self._mark += 1
        torch.default_generator.manual_seed(self._mark)

    @contextmanager
    def watching(self) -> Iterator[None]:
        state = torch.default_generator.get_state()
        self._leave_mark()
        try:
            yield
            self.look()
        finally:
            torch.default_generator.set_state(state)

    def check(self) -> None:
        """For a program that draws. In any other, seeding changes no result."""
        if self.is_seen:
            raise Refusal(
                "the model sets PyTorch's generator, whose numbers a program cannot draw",
                "seed the program's instance instead, or draw them once into a buffer",
                self.position,
                Kind.STATE,
            )


def note_setter() -> None:
    # The tracer's own probes of an operator put the generator back too.
    if not active(SizeOracle).operators:
        lasting(Reseeding).note()
