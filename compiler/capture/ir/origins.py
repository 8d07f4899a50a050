"""Which source line, and which call of which module, each node came from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from ..base.patching import patched
from ..base.source_lines import Position


@dataclass(frozen=True, eq=False)
class ModuleCall:
    name: str
    class_name: str


class Origin(NamedTuple):
    """`calls` are the module calls that were running, from the outermost."""

    position: Position | None
    calls: tuple[ModuleCall, ...]


class ModuleStack:
    """`names` has the qualified name of each of the model's modules, by its id."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self.names = names
        self.calls: tuple[ModuleCall, ...] = ()

    def origin(self, position: Position | None) -> Origin:
        return Origin(position, self.calls)

    def innermost(self) -> str:
        """The name of the submodule that is running, if any is."""
        return self.calls[-1].name if self.calls else ""

    @contextmanager
    def inside(self, call: ModuleCall) -> Iterator[None]:
        outer, self.calls = self.calls, (*self.calls, call)
        try:
            yield
        finally:
            self.calls = outer

    def following(self) -> AbstractContextManager[None]:
        # Not a global hook, since some modules take other paths when there is one.
        original: Any = torch.nn.Module._call_impl

        def call(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
            if not (name := self.names.get(id(module))):
                return original(module, *args, **kwargs)
            with self.inside(ModuleCall(name, type(module).__name__)):
                return original(module, *args, **kwargs)

        return patched([(torch.nn.Module, "_call_impl", call)])
