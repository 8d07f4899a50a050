"""Recognises the Python statements that a script's `prim::If` and `prim::Loop` nodes came from."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .graphs import CALL_SITE, nodes_in

_FOREVER = 2**63 - 1
_COMPARISONS = {
    "aten::lt": "<",
    "aten::le": "<=",
    "aten::gt": ">",
    "aten::ge": ">=",
    "aten::ne": "!=",
}
_STEPS = {"aten::add": "+", "aten::sub": "-"}
_ARITHMETIC = ("aten::add", "aten::sub", "aten::mul", "aten::floordiv", "aten::size", "aten::len")
_IN_PLACE = {"aten::add_": "+", "aten::sub_": "-", "aten::mul_": "*", "aten::div_": "/"}
_NUMBERS = ("IntType", "FloatType")
_DISPLAYS = ("prim::ListConstruct", "prim::Constant")
_EFFECTS = ("prim::SetAttr", "prim::CallMethod", "prim::PythonOp")


def constant(value: Any) -> Any:
    """A bool, an int or a string that is known from the graph. None for any other value."""
    is_simple = value.type().kind() in ("BoolType", "IntType", "StringType")
    return value.toIValue() if is_simple and value.node().kind() == "prim::Constant" else None


def message_of(value: Any) -> str:
    """The fixed part of an error's text."""
    node = value.node()
    if node.kind() == "aten::add":
        return "".join(map(message_of, node.inputs()))
    if node.kind() in ("aten::format", "aten::percentFormat"):
        return message_of(node.inputsAt(0)).replace("{}", "...")
    return text if isinstance(text := constant(value), str) else "..."


def failure_of(block: Any) -> str | None:
    """The message of a block that raises, having changed nothing. None for any other block."""
    for node in block.nodes():
        if node.kind() == "prim::RaiseException":
            return message_of(node.inputsAt(0)) or "the script raised an error"
        inner = (each for part in node.blocks() for each in nodes_in(part))
        if any(map(_has_effect, (node, *inner))):
            break
    return None


def _has_effect(node: Any) -> bool:
    writes_tensor = "Tensor(a!)" in node.schema() or "Tensor(b!)" in node.schema()
    return node.kind() in _EFFECTS or writes_tensor


def is_call_site(node: Any) -> bool:
    return bool(node.kind() == "prim::Print" and node.hasAttribute(CALL_SITE))


@dataclass(frozen=True)
class MaskedUpdate:
    """`target[mask] = value[mask]`, or `target[mask] *= value`. `parts` are its other nodes."""

    target: Any
    mask: Any
    symbol: str
    value: Any
    parts: list[Any]


def masked_update(put: Any) -> MaskedUpdate | None:
    """As a whole, such a statement needs no tensor whose size depends on the mask."""
    if put.kind() != "aten::index_put_" or constant(put.inputsAt(3)) is not False:
        return None
    target, indices, new, _ = put.inputs()
    change = new.node()
    is_scaled = change.kind() in _IN_PLACE and change.inputsAt(1).type().kind() in _NUMBERS
    if is_scaled and any(constant(alpha) != 1 for alpha in list(change.inputs())[2:]):
        return None
    read = change.inputsAt(0).node() if is_scaled else change
    if read.kind() != "aten::index" or put.output().uses():
        return None
    parts = [read, change] if is_scaled else [read]
    mask, other = _only_index(indices), _only_index(read.inputsAt(1))
    if mask is None or other is None or not _is_same(mask, other):
        return None
    if any(len(part.output().uses()) != 1 for part in parts) or not _follow(put, parts):
        return None
    if not is_scaled:
        return MaskedUpdate(target, mask, "", read.inputsAt(0), parts)
    is_own = _is_same(target, read.inputsAt(0))
    symbol = _IN_PLACE[change.kind()]
    return MaskedUpdate(target, mask, symbol, change.inputsAt(1), parts) if is_own else None


def _only_index(indices: Any) -> Any:
    items = list(indices.node().inputs())
    is_single = indices.node().kind() == "prim::ListConstruct" and len(items) == 1
    return items[0] if is_single and items[0].type().kind() == "TensorType" else None


def _follow(last: Any, parts: list[Any]) -> bool:
    """Whether nothing runs between the parts and the last node."""
    node = last.prev()
    while node != parts[0] and (node in parts or node.kind() in _DISPLAYS):
        node = node.prev()
    return bool(node == parts[0])


def is_while(loop: Any) -> bool:
    index = next(next(loop.blocks()).inputs())
    return bool(constant(loop.inputsAt(0)) == _FOREVER and not index.uses())


@dataclass(frozen=True)
class Counting:
    """`while counter < limit: ...; counter += step`. `place` is the counter's among the carried.

    `tests` are the body's own comparisons with the limit, which that statement makes needless.
    """

    place: int
    comparison: str
    limit: Any
    sign: str
    step: Any
    tests: list[Any]


def counting(loop: Any) -> Counting | None:
    """A graph tests the condition once before the loop, and again where an iteration ends.

    A `for` statement with a `break` becomes such a loop too.
    """
    body = next(loop.blocks())
    first, (goes_on, *ends) = loop.inputsAt(1).node(), body.outputs()
    starts, carried = list(loop.inputs())[2:], list(body.inputs())[1:]
    if first.kind() not in _COMPARISONS or {x.type().kind() for x in first.inputs()} != {"IntType"}:
        return None
    readings = [(first.kind(), *first.inputs())]
    readings += [("aten::lt", *list(first.inputs())[::-1])] * (first.kind() == "aten::gt")
    for (kind, tested, limit), place in itertools.product(readings, range(len(carried))):
        exits = list(_continuations(goes_on, ends[place]))
        if not exits or not _is_same(tested, starts[place]):
            continue
        update = exits[0][1].node()
        if update.kind() not in _STEPS or update.inputsSize() != 2:
            continue
        step = update.inputsAt(1)
        if _is_invariant(step, body) and all(
            test.node().kind() == kind
            and len(test.uses()) == 1
            and end.node().kind() == update.kind()
            and all(map(_is_same, end.node().inputs(), (carried[place], step)))
            and _is_same(test.node().inputsAt(0), end)
            and _is_repeated(limit, test.node().inputsAt(1))
            for test, end in exits
        ):
            tests = [test for test, _ in exits]
            return Counting(place, _COMPARISONS[kind], limit, _STEPS[update.kind()], step, tests)
    return None


def _continuations(goes_on: Any, end: Any) -> Iterator[tuple[Any, Any]]:
    """For each path that may go on: the test that says so, and the counter's last value."""
    node = goes_on.node()
    if node.kind() == "prim::If" and len(goes_on.uses()) == 1:
        for block in node.blocks():
            outputs = list(block.outputs())
            its_end = outputs[end.offset()] if end.node() == node else end
            yield from _continuations(outputs[goes_on.offset()], its_end)
    elif node.kind() == "aten::__and__" and len(goes_on.uses()) == 1:
        yield from _continuations(node.inputsAt(0), end)
    elif constant(goes_on) is not False and node.kind() != "prim::Uninitialized":
        yield goes_on, end


def _is_same(a: Any, b: Any) -> bool:
    is_equal = constant(a) is not None and repr(constant(a)) == repr(constant(b))
    return bool(a.unique() == b.unique() or is_equal)


def _is_invariant(value: Any, body: Any) -> bool:
    made = [*body.inputs(), *(output for node in nodes_in(body) for output in node.outputs())]
    return constant(value) is not None or all(value.unique() != each.unique() for each in made)


def _is_repeated(before: Any, inside: Any) -> bool:
    """Whether the body computes the same arithmetic on the same ints and tensors' sizes."""
    if _is_same(before, inside):
        return before.type().kind() in ("IntType", "TensorType")
    a, b = before.node(), inside.node()
    if a.kind() == "aten::__getitem__" and a.inputsAt(0).node().kind() == "aten::size":
        shapes = a.inputsAt(0), b.inputsAt(0) if b.kind() == a.kind() else None
        is_fresh = all(x is not None and len(x.uses()) == 1 for x in shapes)
        return is_fresh and all(map(_is_repeated, a.inputs(), b.inputs()))
    is_alike = a.kind() in _ARITHMETIC and a.schema() == b.schema()
    is_alike &= before.type().kind() != "TensorType"
    return is_alike and all(map(_is_repeated, a.inputs(), b.inputs()))
