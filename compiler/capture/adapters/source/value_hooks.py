"""What functions that branch on values call. See `value_flow`."""

import gc
import inspect
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from types import FrameType, GeneratorType
from typing import Any

import sympy
import torch

from ...base.context import active, is_tracing
from ...base.errors import Kind, refuse
from ...base.introspection import is_iterator
from ...base.packages import is_model_code
from ...base.variables import variables_of
from ...control import jumps
from ...control.loops import lists
from ...control.loops.counters import is_int
from ...control.loops.driver import Loop
from ...control.loops.series import Endless, wrapped
from ...control.state import ControlState
from ...control.values import forks
from ...control.values.forks import Fork, Statement
from ...heap.referrers import UNSET
from ...sizes.oracle import SizeOracle
from ...tracer.data_dependent_shapes import ValueSizes
from ..python_api import truth_of

_SEQUENCES = (list, tuple, torch.nn.ModuleList, torch.nn.ParameterList, torch.nn.Sequential)
_TABLES = (torch.nn.ModuleDict, torch.nn.ParameterDict)


def unset() -> Any:
    return UNSET


def endless() -> Endless:
    return Endless()


def truth(item: Any, may_jump: bool) -> Any:
    """`bool(item)`, but symbolic if it depends on values, or may end an open-ended loop."""
    sizes, frame = active(SizeOracle), sys._getframe(1)
    if isinstance(item, torch.Tensor) and type(item).__bool__ is torch.Tensor.__bool__:
        item = truth_of(item)
    elif lists.has_runs(item):
        item = sizes.number(lists.Spliced(item).count) > 0
    elif isinstance(item, torch.SymInt | torch.SymFloat):
        item = item != 0
    if isinstance(item, torch.SymBool):
        condition, line = sizes.expression(item), (frame.f_code.co_filename, frame.f_lineno)
        is_looping = any(isinstance(x, Loop) and x.is_open_ended for x in sizes.loops[-1:])
        ends_loop = may_jump and is_looping or line in active(ControlState).marks.size_loops
        if ends_loop or sizes.depends_on_values(condition):
            return jumps.as_truth(condition)
    return bool(item)


def sides(test: Any, facts: tuple[Any, ...]) -> Any:
    return forks.sides(test, Statement(*facts), sys._getframe(1))


def paths(facts: tuple[Any, ...]) -> Fork:
    return Fork(Statement(*facts), sys._getframe(1))


def counted(iterable: Any, frame: FrameType) -> Any:
    """`itertools.count()` as a series, unless something else can take items from it."""
    is_own = type(iterable) is itertools.count and jumps.has_flags(frame)
    if not is_own or any(item is iterable for item in variables_of(frame).values()):
        return iterable
    first = next(iterable)
    step, number = next(iterable) - first, active(SizeOracle).number
    return Endless(lambda position: first + number(position) * step)


def skippable(iterable: Any, frame: FrameType) -> Iterator[Any]:
    """For an unrolled loop, which takes all its items even where the program will have left it."""
    iterator = iter(iterable)
    while not jumps.may_have_jumped(frame) or _has_no_effects(iterator, frame):
        try:
            item = next(iterator)
        except StopIteration:
            return
        yield item
    refuse(
        "a tensor's value may end this loop, which runs over an iterator",
        "make a list of its items first, or loop over a range",
        kind=Kind.DYNAMIC,
    )


def _has_no_effects(iterator: Any, frame: FrameType) -> bool:
    """Whether it ends, and no other code can tell how far it has run."""
    if any(item is iterator for item in variables_of(frame).values()):
        return False
    if isinstance(iterator, GeneratorType):
        module = iterator.gi_frame.f_globals if iterator.gi_frame else {}
        return not is_model_code(module)
    if type(iterator) not in (enumerate, zip):
        return (
            hasattr(iterator, "__length_hint__")
            and not inspect.isfunction(type(iterator).__next__)
            or type(iterator).__name__ == "odict_iterator"
        )
    parts = [y for x in gc.get_referents(iterator) for y in (x if type(x) is tuple else [x])]
    return all(_has_no_effects(part, frame) for part in parts if is_iterator(part))


def _as_index(index: Any) -> tuple[Any, bool]:
    """Also says whether only the running program has it."""
    sizes = active(SizeOracle)
    if isinstance(index, torch.Tensor) and not index.is_floating_point():
        index = index.item()
    size: Any = sizes.expression(index) if is_int(index) else 0
    return index, sizes.depends_on_values(size) and not sizes.owner(size)


def _one_of(size: Any, numbers: Sequence[int]) -> int:
    """Each of the rising numbers is a side of a branch."""
    while len(numbers) > 1:
        middle = len(numbers) // 2
        is_below = active(SizeOracle).decide(size < numbers[middle])
        numbers = numbers[:middle] if is_below else numbers[middle:]
    return numbers[0]


def key_number(number: Any, owner: Any, name: str, before: str, after: str) -> Any:
    """For `owner.name[f"{before}{number}{after}"]`. The keys tell which numbers there can be."""
    is_scalar = torch.is_tensor(number) and number.dim() == 0 and number.dtype != torch.bool
    if not is_tracing() or not active(ValueSizes).is_on or not (is_scalar or is_int(number)):
        return number
    index, is_unknown = _as_index(number)
    table = getattr(owner, name, None) if name and is_unknown else owner
    if not is_unknown or not (type(table) is dict or isinstance(table, _TABLES)):
        return number
    pattern = re.compile(f"{re.escape(before)}(0|-?[1-9][0-9]*){re.escape(after)}")
    matches = (pattern.fullmatch(key) for key in table if isinstance(key, str))
    if not (numbers := sorted(int(match[1]) for match in matches if match)):
        return number
    sizes = active(SizeOracle)
    size = sizes.expression(index)
    if not sizes.decide(sympy.Or(*(sympy.Eq(size, each) for each in numbers))):
        raise KeyError("no key has this number")
    return _one_of(size, numbers)


class ByValue:
    """A list or a list of modules, for an index that only the running program has."""

    def __init__(self, items: Any) -> None:
        self._items = items

    @staticmethod
    def fits(items: Any) -> bool:
        return active(ValueSizes).is_on and isinstance(items, _SEQUENCES)

    def _plain(self, index: Any) -> Any:
        index, is_unknown = _as_index(index)
        count = len(self._items)
        return _one_of(wrapped(index, count), range(count)) if is_unknown else index

    def __getitem__(self, index: Any) -> Any:
        return self._items[self._plain(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._items[self._plain(index)] = value

    def __delitem__(self, index: Any) -> None:
        del self._items[self._plain(index)]
