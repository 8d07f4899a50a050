"""Everything that decides how one trace goes, besides the model and its sizes."""

import enum
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from ..adapters.source.caught_errors import Catch
from ..base.source_lines import Position
from ..control.joinable import Line
from ..control.loops.plans import Plans
from ..control.values.marks import Marks
from ..sizes.arithmetic import Size


class Option(enum.Enum):
    """Each lets more models through at some cost, so a trace has only those that it needs."""

    # `torch.compiler.is_compiling()` is true. Libraries then skip their tests of tensors' values.
    SAYS_COMPILING = enum.auto()
    # No loop of a fixed count stays a loop.
    UNROLLS_FIXED = enum.auto()
    # Python may have the ints that small tensors compute from sizes and constants.
    KNOWS_SIZE_TENSORS = enum.auto()
    # Each comparison splits the sizes, for code that takes only plain bools.
    DECIDES_COMPARISONS = enum.auto()
    # A number from a tensor may become a size.
    SIZES_FROM_VALUES = enum.auto()


@dataclass
class Settings:
    is_differentiated: bool = False
    # The statements whose sides are traced together.
    joined: frozenset[Line] = frozenset()
    options: frozenset[Option] = frozenset()
    # The user's own line that needed a tensor's value without SAYS_COMPILING.
    skipped_test: Position | None = None
    # Where Python last needed a tensor's value, and the options that it first needed it with.
    stuck: tuple[tuple[str, int], frozenset[Option]] | None = None
    # For strides.py: the inputs that may have any strides, and whether a tensor with such strides
    # is said to be contiguous.
    strided: frozenset[int] = frozenset()
    contiguity: bool = True

    # What traces have learned about the model.
    hooked_files: set[str] = field(default_factory=set)
    stand_in_errors: frozenset[Catch] = frozenset()
    plans: Plans = field(default_factory=Plans)
    value_sizes: dict[int, Size] = field(default_factory=dict)
    marks: Marks = field(default_factory=Marks)

    def copy(self) -> "Settings":
        return replace(
            self,
            hooked_files=set(self.hooked_files),
            plans=self.plans.copy(),
            value_sizes=dict(self.value_sizes),
            marks=self.marks.copy(),
        )

    def with_options(self, options: frozenset[Option]) -> "Settings":
        """The model may then take another path, so what was learned along this one is dropped."""
        skipped = self.skipped_test if Option.SAYS_COMPILING in options else None
        return replace(
            self.copy(), options=options, skipped_test=skipped, plans=Plans(), value_sizes={}
        )

    def applied(self) -> AbstractContextManager[Any]:
        if Option.SAYS_COMPILING in self.options:
            return torch.compiler._compile_session_context()
        return nullcontext()
