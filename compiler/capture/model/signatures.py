"""Finds the Python callable behind an entry, and passes the entry's arguments to it."""

import difflib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ..base.errors import Kind, Refusal
from ..base.source_lines import call_entry
from ..base.structure import children, is_plain_value
from ..ir.nodes import DTYPE_NAMES
from ..sizes.printing import size_words
from .entries import Entry, FromExamples, ScalarSpec, TensorSpec
from .script_parameters import script_parameters

_Parameter = inspect.Parameter
POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)


def suggestion(name: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, sorted(names), 1)
    return f" (did you mean {close[0]}?)" if close else ""


def find_method(model: Any, name: str) -> Callable[..., Any]:
    """`forward` goes through `__call__`, so that a module's hooks run."""
    if name == "forward" and isinstance(model, torch.nn.Module):
        return model
    found = model.get(name) if isinstance(model, Mapping) else getattr(model, name, None)
    if callable(found):
        return found  # type: ignore[no-any-return]
    is_function = callable(model) and not isinstance(model, torch.nn.Module)
    if is_function and (name == "forward" or inspect.isroutine(model)):
        return model  # type: ignore[no-any-return]
    known = model if isinstance(model, Mapping) else dir(model)
    raise Refusal(
        f"{type(model).__name__} has no method {name}{suggestion(name, known)}",
        "name one of its methods in {entries}",
        kind=Kind.DECLARATION,
    )


def parameters_of(method: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        target = method.forward if isinstance(method, torch.nn.Module) else method
        if isinstance(target, torch.ScriptFunction | torch.ScriptMethod):
            return script_parameters(target)
        return list(inspect.signature(target).parameters.values())
    except (TypeError, ValueError):
        return [_Parameter("args", _Parameter.VAR_POSITIONAL)]


@dataclass(frozen=True)
class Target:
    """A method, and the entry's arguments that it takes by position. The rest go by name."""

    method: Callable[..., Any]
    positional: tuple[str, ...]

    def conventions(self) -> dict[str, Any]:
        """The order and the defaults of its parameters, for the graph file's `structure`."""
        parameters = parameters_of(self.method)
        names = [parameter.name for parameter in parameters if parameter.kind in POSITIONAL]
        defaults = {p.name: p.default for p in parameters if is_plain_value(p.default)}
        return {
            "positional": [*self.positional, *names[len(self.positional) :]],
            "defaults": defaults,
        }

    def __call__(self, arguments: Mapping[str, Any]) -> Any:
        keywords = {name: item for name, item in arguments.items() if name not in self.positional}
        return call_entry(self.method, [arguments[name] for name in self.positional], keywords)


def find_target(model: Any, entry: Entry) -> Target:
    """Binds by name. An argument that the method calls something else is bound by its position."""
    method, names = find_method(model, entry.name), list(entry.arguments or {})
    parameters = parameters_of(method)
    kinds = {parameter.kind for parameter in parameters}
    named = {p.name: p for p in parameters if p.kind not in _VARIADIC}
    spare = [name for name in names if name not in named]
    positional: list[str] = []
    for parameter in (p for p in parameters if p.kind in POSITIONAL):
        is_required = parameter.default is _Parameter.empty
        is_in_place = spare[:1] == names[len(positional) : len(positional) + 1]
        if parameter.name in names:
            positional.append(parameter.name)
        elif spare and is_in_place and (is_required or _Parameter.VAR_KEYWORD not in kinds):
            if not is_required and difflib.get_close_matches(spare[0], list(named), 1):
                break
            positional.append(spare.pop(0))
        else:
            break
    else:
        if _Parameter.VAR_POSITIONAL in kinds:
            positional, spare = positional + spare, []
    if spare and _Parameter.VAR_KEYWORD not in kinds:
        raise Refusal(
            f"{entry.name} has no parameter {spare[0]}{suggestion(spare[0], named)}",
            f"it takes ({', '.join(named)}), so correct {{entries}}",
            kind=Kind.DECLARATION,
        )
    for name, parameter in list(named.items())[len(positional) :]:
        if parameter.default is _Parameter.empty and name not in names:
            raise Refusal(
                f"{entry.name} needs the argument {name}",
                "add it in {entries}",
                kind=Kind.DECLARATION,
            )
    return Target(method, tuple(positional))


def signature_text(name: str, arguments: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}: {_spec_text(spec)}' for key, spec in arguments.items())})"


def _spec_text(spec: Any) -> str:
    if isinstance(spec, TensorSpec):
        return f"{DTYPE_NAMES[spec.dtype]}[{', '.join(map(size_words, spec.shape))}]"
    if isinstance(spec, ScalarSpec):
        return str(spec.dim or spec.type.__name__)
    parts = children(spec)
    if parts is None:
        return "?" if isinstance(spec, FromExamples) else repr(spec)
    if type(spec) in (tuple, list):
        text = ", ".join(_spec_text(part) for _, part in parts)
        return f"({text})" if isinstance(spec, tuple) else f"[{text}]"
    return "{" + ", ".join(f"{key}: {_spec_text(part)}" for key, part in parts) + "}"
