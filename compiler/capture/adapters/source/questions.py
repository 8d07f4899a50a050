"""Gives eager's answer to code that asks what a size or a traced tensor is.

Rewritten code calls the functions here in place of Python's. Other code gets its answer from the
stand-in's `__class__`, or is rewritten when it asks, or else needs a plain number.
"""

import dis
import functools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np
import torch
from torch.fx.experimental import symbolic_shapes

from ...base.callers import is_agent, is_models, relay
from ...base.context import active
from ...base.errors import Retrace, refuse, throw
from ...base.patching import Patch
from ...base.variables import variables_of
from ...control.loops.series import Range
from ...sizes.symbols import SYMBOLIC, is_numpys, plain_type
from ...tracer.assumptions import Assumptions
from ...tracer.tensors import Traced
from ..numpy_arrays import SizedArray
from .caught_errors import CaughtErrors
from .libraries import HookedLibraries

_IMITATED: dict[type, type] = {Traced: torch.Tensor, Range: range, SizedArray: np.ndarray}
_STAND_INS = {*SYMBOLIC, *_IMITATED}
_NUMPYS: dict[type, type] = {int: np.int64, float: np.float64}
_OWN_ATTRIBUTES = set(Traced.__annotations__)
_BINARY = "add sub mul truediv floordiv mod divmod pow lshift rshift and or xor"
_OPERATORS = [
    *(f"__{side}{name}__" for name in _BINARY.split() for side in ("", "r")),
    *(f"__{name}__" for name in ("neg", "pos", "abs", "invert", "round", "trunc", "floor", "ceil")),
]
# Python 3.14 added the second.
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
# These ask for a type only to choose how to copy or to print, and do right by a stand-in.
_FAITHFUL = {"copy", "dataclasses", "logging", "warnings", "pprint", "reprlib", "numpy"}


def eager_type(item: Any) -> type:
    kind = plain_type(item)
    if type(item) in SYMBOLIC and is_numpys(item):
        return _NUMPYS[kind]
    return _IMITATED.get(kind, kind)


def _example(item: Any) -> Any:
    """An object of the type that eager has in this one's place."""
    if type(item) not in _STAND_INS or type(item) is Traced:
        return item
    kind = eager_type(item)
    return np.empty(0) if kind is np.ndarray else kind(0)


def plain_number(number: Any) -> Any:
    """Its value, which takes a variant for each, or else refuses the build."""
    if type(number) not in SYMBOLIC:
        return number
    return eager_type(number)(plain_type(number)(number))


def _type(*arguments: Any, **options: Any) -> Any:
    return eager_type(arguments[0]) if len(arguments) == 1 else type(*arguments, **options)


def _isinstance(item: Any, kinds: Any) -> bool:
    return isinstance(_example(item), kinds)


def _lacks(item: Any, name: str) -> bool:
    if type(item) is Traced:
        return name in _OWN_ATTRIBUTES
    return type(item) in _STAND_INS and not hasattr(_example(item), name)


def _hasattr(item: Any, name: str) -> bool:
    return not _lacks(item, name) and hasattr(_example(item), name)


@relay
def _getattr(item: Any, name: str, *default: Any) -> Any:
    if _lacks(item, name):
        return getattr(object() if type(item) is Traced else _example(item), name, *default)
    is_class = name == "__class__" and type(item) in _STAND_INS
    return eager_type(item) if is_class else getattr(item, name, *default)


def _id(item: Any) -> int:
    if type(item) is Traced:
        active(Assumptions).note_identity(item)
    return id(plain_number(item) if type(item) in SYMBOLIC else item)


def _dir(item: Any) -> list[str]:
    return [name for name in dir(_example(item)) if not _lacks(item, name)]


def _vars(item: Any) -> Any:
    if type(item) is Traced:
        refuse("this line lists the attributes of a tensor", "read them by their names")
    return vars(_example(item))


def _of_frame(builtin: Callable[..., Any], answer: Callable[[Any], Any]) -> Callable[..., Any]:
    """With no argument, `dir` and `vars` are about their caller."""

    def function(*items: Any) -> Any:
        if items:
            return answer(*items)
        names = dict(sys._getframe(1).f_locals)
        return sorted(names) if builtin is dir else names

    return function


QUESTIONS: dict[Any, Callable[..., Any]] = {
    type: _type,
    isinstance: _isinstance,
    hasattr: _hasattr,
    getattr: _getattr,
    id: _id,
    dir: _of_frame(dir, _dir),
    vars: _of_frame(vars, _vars),
    # Of a plain bool, each of these gives the truth.
    symbolic_shapes.statically_known_true: bool,
    symbolic_shapes.guard_or_false: bool,
    symbolic_shapes.guard_or_true: bool,
}
_QUESTION_IDS = set(map(id, QUESTIONS))


def _attribute(number: Any, name: str) -> Any:
    if name == "__class__" and is_models(sys._getframe(1)):
        return eager_type(number)
    return object.__getattribute__(number, name)


def _missing_attribute(number: Any, name: str) -> Any:
    if name.startswith("_") or name == "is_numpys" or not is_models(sys._getframe(1)):
        raise AttributeError(name)
    getattr(_example(number), name)
    if name in ("real", "numerator") and plain_type(number) is not bool:
        return number
    is_fixed = name in ("imag", "denominator", "dtype", "shape", "ndim", "size")
    return getattr(_example(number) if is_fixed else plain_number(number), name)


def _by_value(name: str) -> Callable[..., Any]:
    def method(number: Any, *others: Any) -> Any:
        if not all(type(other) in (int, float, bool, *SYMBOLIC) for other in others):
            return NotImplemented
        return getattr(plain_number(number), name)(*map(plain_number, others))

    return method


def number_attributes() -> Iterator[Patch]:
    for kind, plain in zip(SYMBOLIC, (int, float, bool), strict=True):
        lacking = [name for name in _OPERATORS if hasattr(plain, name) and not hasattr(kind, name)]
        yield from ((kind, name, _by_value(name)) for name in lacking)
        yield kind, "__getattribute__", _attribute
        yield kind, "__getattr__", _missing_attribute
        yield kind, "__copy__", lambda number: number
        yield kind, "__deepcopy__", lambda number, memo: number
        yield kind, "__reduce_ex__", lambda number, _: (eager_type(number), (plain_number(number),))


def _mentions_symbolic_types(frame: FrameType) -> bool:
    def mentions(name: str) -> bool:
        found = frame.f_globals.get(name)
        parts = found if type(found) is tuple else (found,)
        return any(name == kind.__name__ or part is kind for kind in SYMBOLIC for part in parts)

    return any(map(mentions, frame.f_code.co_names))


def on_call(frame: FrameType, function: Any, first: Any) -> None:
    """For code that is not rewritten, as it calls a function with this first argument."""
    if id(function) not in _QUESTION_IDS or type(first) not in _STAND_INS or not is_models(frame):
        return
    if function is id and type(first) is Traced:
        active(Assumptions).note_identity(first)
    elif is_agent(frame):
        if (
            function is type
            and frame.f_globals.get("__name__", "").partition(".")[0] not in _FAITHFUL
        ):
            _needs_the_real_one(first)
    elif type(first) is Traced:
        if function in (type, dir, vars):
            needs_rewriting(frame, first)
    elif function is not isinstance or _mentions_symbolic_types(frame):
        needs_rewriting(frame, first)


def on_handler(frame: FrameType, error: BaseException) -> None:
    """With hooks, a handler refuses to hide an error that only a stand-in causes."""
    if active(CaughtErrors).is_stand_ins(error):
        needs_rewriting(frame)


@functools.cache
def identity_tests(code: CodeType) -> dict[int | None, list[dis.Instruction]]:
    """By line, the two instructions before each `is` that may meet a stand-in."""
    if "__ingot__" in code.co_names or dis.opmap["IS_OP"] not in code.co_code[::2]:
        return {}
    found: dict[int | None, list[dis.Instruction]] = {}
    instructions = list(dis.get_instructions(code))
    for left, right, test in zip(instructions, instructions[1:], instructions[2:], strict=False):
        is_other_constant = right.opname in _CONSTANTS and type(right.argval) not in (bool, int)
        if test.opname == "IS_OP" and not is_other_constant:
            found.setdefault(right.positions.lineno if right.positions else None, []).extend(
                (left, right)
            )
    return found


def on_identity_test(frame: FrameType, line: int) -> None:
    """As a line of `identity_tests` starts. Only the variables' values can be seen."""
    variables, operands = variables_of(frame), identity_tests(frame.f_code)[line]
    for left, right in zip(operands[::2], operands[1::2], strict=True):
        if right.opname in _CONSTANTS:
            flags = [item for item in variables.values() if type(item) is torch.SymBool]
            if flags or left.opname == "COMPARE_OP":
                needs_rewriting(frame, *flags[:1])
            continue
        names = right.argval if isinstance(right.argval, tuple) else (left.argval, right.argval)
        items = [variables.get(name) for name in names if isinstance(name, str)]
        if len(items) == 2 and all(type(item) in _STAND_INS for item in items):
            needs_rewriting(frame, items[0])


def needs_rewriting(frame: FrameType, *items: Any) -> None:
    """Traces again with hooks in the frame's file. If it can have none, the items must be real."""
    if active(HookedLibraries).add([frame.f_code.co_filename]):
        throw(Retrace())
    for item in items:
        _needs_the_real_one(item)


def _needs_the_real_one(item: Any) -> None:
    if type(item) in SYMBOLIC:
        plain_number(item)
    # A number that gets here has one value, but is still another object than eager's.
    refuse(
        f"code that cannot be traced asks what a {eager_type(item).__name__} is",
        "ask with isinstance, in a function of your own",
    )
