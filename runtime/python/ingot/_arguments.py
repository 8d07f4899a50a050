"""Matches a call's Python arguments with the inputs of a variant."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# A tree of the graph file's `structure`; see docs/ir.md.
Tree = dict[str, Any]
# Takes a tensor argument and its path. Gives the input, or raises Mismatch.
AsInput = Callable[[Any, str], Any]

_SCALARS: dict[str, type] = {"int": int, "float": float, "bool": bool}
_ABSENT = object()


class Mismatch(Exception):
    """The arguments do not have this variant's structure."""


class GivenArray(Mismatch):
    """An entry that takes PyTorch's tensors was given another library's array."""


class Signature:
    """The parameters of one or more variants."""

    def __init__(self, structure: Tree, as_input: AsInput) -> None:
        self._as_input = as_input
        self._trees: dict[str, Tree] = dict(structure["arguments"])
        self._positional: list[str] = structure.get("positional", list(self._trees))
        self._defaults: dict[str, Any] = structure.get("defaults", {})
        leaves: dict[int, str] = {}
        for tree in self._trees.values():
            _list_kinds(tree, leaves)
        self.kinds = "".join(kind for _, kind in sorted(leaves.items()))

    def takes_inputs_in_order(self) -> bool:
        """Whether a call that passes just the inputs, by position, needs no matching."""
        leading = self._positional[: len(self.kinds)]
        inputs = [_input_number(self._trees.get(name, {})) for name in leading]
        return inputs == list(range(len(self.kinds))) and all(
            "value" in tree and _same(self._defaults.get(name, _ABSENT), tree["value"], True)
            for name, tree in self._trees.items()
            if name not in leading
        )

    def match(self, args: tuple[Any, ...], kwargs: dict[str, Any], exact: bool) -> list[Any]:
        """Returns the inputs. Unless `exact`, an int may stand for a float, a list for a tuple."""
        if len(args) > len(self._positional):
            raise Mismatch(
                f"got {len(args)} positional arguments, but takes ({', '.join(self._positional)})"
            )
        given = dict(zip(self._positional, args, strict=False))
        for name, value in kwargs.items():
            if name in given:
                raise Mismatch(f"{name} is given twice")
            given[name] = value
        for name, value in given.items():
            if name in self._trees or _same(value, self._defaults.get(name, _ABSENT), exact):
                continue
            raise Mismatch(
                f"the program was built without the argument {name}; "
                f"it takes ({', '.join(self._trees)})"
            )
        inputs: list[Any] = [None] * len(self.kinds)
        for name, tree in self._trees.items():
            value = given[name] if name in given else self._defaults.get(name, _ABSENT)
            if value is _ABSENT or (value is None and name not in given and "value" not in tree):
                raise Mismatch(f"the argument {name} is missing")
            _match(tree, value, name, exact, inputs, self._as_input)
        return inputs


def fields_of(tree: Tree) -> list[tuple[Any, Tree]]:
    """The keys and parts of a dict or a record."""
    return [*tree.get("dict", []), *tree.get("record", [])]


def _input_number(tree: Tree) -> int | None:
    return tree.get("tensor", tree.get("scalar"))


def _list_kinds(tree: Tree, kinds: dict[int, str]) -> None:
    if (number := _input_number(tree)) is not None:
        kinds[number] = tree.get("type", "tensor")[0]
    for part in tree.get("tuple", []) + tree.get("list", []):
        _list_kinds(part, kinds)
    for _, part in fields_of(tree):
        _list_kinds(part, kinds)


def show(value: Any) -> str:
    plain = value is None or isinstance(value, bool | int | float | str)
    return repr(value) if plain else f"a {type(value).__name__}"


def _as_scalar(value: Any, kind: type, exact: bool) -> Any:
    if type(value) is kind:
        return value
    wider = {int: numbers.Integral, float: numbers.Real, bool: np.bool_}.get(kind)
    if exact or wider is None or isinstance(value, bool) or not isinstance(value, wider):
        return _ABSENT
    return kind(value)


def _same(value: Any, fixed: Any, exact: bool) -> bool:
    if fixed is _ABSENT:
        return False
    # Their texts tell -0.0 from 0.0, and make NaN equal to itself.
    return repr(_as_scalar(value, type(fixed), exact)) == repr(fixed)


def _match(
    tree: Tree, value: Any, path: str, exact: bool, inputs: list[Any], as_input: AsInput
) -> None:
    if "tensor" in tree:
        inputs[tree["tensor"]] = as_input(value, path)
    elif "scalar" in tree:
        number = _as_scalar(value, _SCALARS[tree["type"]], exact)
        if number is _ABSENT:
            raise Mismatch(f"{path} is {show(value)}, not a Python {tree['type']}")
        if isinstance(number, int) and not -(2**63) <= number < 2**63:
            raise Mismatch(f"{path} = {number} does not fit in 64 bits")
        inputs[tree["scalar"]] = number
    elif "value" in tree:
        if not _same(value, tree["value"], exact):
            raise Mismatch(f"{path} is {show(value)}, but must be {tree['value']!r}")
    else:
        for part, item, where in _parts(tree, value, path, exact):
            _match(part, item, where, exact, inputs, as_input)


def _parts(tree: Tree, value: Any, path: str, exact: bool) -> list[tuple[Tree, Any, str]]:
    if "dict" in tree or tree.get("kind") == "model_output":
        trees = dict(fields_of(tree))
        if not isinstance(value, Mapping):
            raise Mismatch(f"{path} is {show(value)}, not a dict")
        if set(value) != set(trees):
            raise Mismatch(f"{path} has the keys {list(value)}, not {list(trees)}")
        return [(part, value[key], f"{path}[{key!r}]") for key, part in trees.items()]
    if "record" in tree:
        name = tree["class"].rpartition(":")[2]
        is_other = exact and type(value).__qualname__ != name
        if is_other or not all(hasattr(value, field) for field, _ in tree["record"]):
            raise Mismatch(f"{path} is {show(value)}, not a {name}")
        return [(part, getattr(value, key), f"{path}.{key}") for key, part in tree["record"]]
    kind = tuple if "tuple" in tree else list
    parts = tree[kind.__name__]
    if not isinstance(value, kind if exact else tuple | list):
        raise Mismatch(f"{path} is {show(value)}, not a {kind.__name__}")
    if len(value) != len(parts):
        raise Mismatch(f"{path} has {len(value)} items, not {len(parts)}")
    return [(part, value[i], f"{path}[{i}]") for i, part in enumerate(parts)]
