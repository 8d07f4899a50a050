"""Completes entries with the arguments that the user's `examples` function returns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ..base.errors import Kind, Refusal, Unsupported
from ..base.structure import children, leaves, path_name, rebuilt, with_children
from ..ir.nodes import Type
from .entries import (
    Entry,
    FromExamples,
    Range,
    ScalarSpec,
    TensorSpec,
    looks_like_tensor_type,
    parse_type,
)
from .signatures import POSITIONAL, find_method, parameters_of


def completed(
    model: Any, entries: Sequence[Entry], examples: Any, dims: dict[str, Range], each: bool = False
) -> list[Entry]:
    """`examples` is one entry's, or a dict of them by entry; a list holds several for an entry.

    An entry that gives all its types takes only the first, or with `each` is repeated for them all.
    """
    names = {entry.name for entry in entries}
    is_keyed = isinstance(examples, Mapping) and bool(examples) and examples.keys() <= names
    results = []
    for entry in entries:
        given = examples.get(entry.name) if is_keyed else examples
        is_several = isinstance(given, list) and all(isinstance(x, tuple | dict) for x in given)
        calls = [] if given is None else given if is_several else [given]
        specs = [_specs(_by_name(model, entry, call), dims) for call in calls]
        is_open = entry.arguments is None or FromExamples() in leaves(entry.arguments)
        if is_open and not specs:
            results.append(_without_examples(model, entry))
        for found in specs if is_open else specs[: None if each else 1] or [{}]:
            arguments = found if entry.arguments is None else _merged(entry.arguments, found, ())
            results.append(Entry(entry.name, arguments))
    return results


def _without_examples(model: Any, entry: Entry) -> Entry:
    if entry.arguments is None and not parameters_of(find_method(model, entry.name)):
        return Entry(entry.name, {})
    untyped = [k for k, v in (entry.arguments or {}).items() if FromExamples() in leaves(v)]
    raise Refusal(
        f"the entry {entry.name} gives no type for {untyped[0] if untyped else 'its arguments'}",
        f"write it as {entry.name}(x: f32[T, 8]), or return arguments for it from {{examples}}",
        kind=Kind.DECLARATION,
    )


def _by_name(model: Any, entry: Entry, call: Any) -> dict[str, Any]:
    """A call is a tuple of arguments, a dict of keywords, a pair of those, or one argument."""
    parameters = parameters_of(find_method(model, entry.name))
    names = [p.name for p in parameters if p.kind in POSITIONAL]
    own = list(entry.arguments or {})
    names = own if own and not set(own) <= {p.name for p in parameters} else names
    if type(call) is tuple and len(call) == 2 and type(call[0]) is tuple and type(call[1]) is dict:
        args, kwargs = call
    elif type(call) is dict and (len(names) != 1 or names[0] in call):
        args, kwargs = (), call
    else:
        args, kwargs = call if type(call) in (tuple, list) else (call,), {}
    names += [f"arg_{number}" for number in range(len(names), len(args))]
    return {**dict(zip(names, args, strict=False)), **kwargs}


def _specs(arguments: dict[str, Any], dims: dict[str, Range]) -> dict[str, Any]:
    def spec(path: tuple[Any, ...], item: Any) -> Any:
        if isinstance(item, str) and looks_like_tensor_type(item):
            return parse_type(item, dims)
        if not isinstance(item, torch.Tensor):
            return item
        try:
            return TensorSpec(item.dtype, Type(item.dtype, item.shape).shape, example=item)
        except Unsupported as error:
            raise Refusal(
                f"in the example {path_name(path)}, {error.reason}",
                error.remedy,
                kind=Kind.DECLARATION,
            ) from None

    return {name: rebuilt(item, spec, (name,)) for name, item in arguments.items()}


def _merged(declared: Any, example: Any, path: tuple[Any, ...]) -> Any:
    """The entry's types win. The example gives the rest, and values to test with."""
    if isinstance(declared, FromExamples):
        if example is _ABSENT:
            raise Refusal(
                f"no example has the argument {path_name(path)}",
                "add it in {examples}",
                kind=Kind.DECLARATION,
            )
        return example
    if isinstance(declared, TensorSpec) and isinstance(example, TensorSpec):
        return replace(
            declared, example=example.example if example.dtype == declared.dtype else None
        )
    if isinstance(declared, ScalarSpec) and type(example) in (declared.type, int):
        return replace(declared, example=example)
    parts, others = children(declared), dict(children(example) or [])
    if parts is None:
        return declared
    merged = {key: _merged(part, others.get(key, _ABSENT), (*path, key)) for key, part in parts}
    if path and others and others.keys() == merged.keys():
        return with_children(example, {key: merged[key] for key in others})
    return with_children(declared, merged)


_ABSENT = object()
