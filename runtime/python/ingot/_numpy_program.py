"""A compiled program for a process that does not use PyTorch."""

import functools
import operator
import os
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ._array_entry import ArrayEntry
from ._array_store import ArrayStore, Submodule
from ._base_program import BaseProgram
from ._entry import entry_function
from ._instance import Instance
from ._modes import built_mode, wrong_mode
from ._native import native


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class _Mode:
    """Apart from the program, whose entries would otherwise keep it alive in a cycle."""

    name = "eval"


class NumpyProgram(BaseProgram, Submodule):
    """One instance of a compiled program, with a method for each entry point. See `load`."""

    _mode: _Mode

    def __init__(self, instance: Instance) -> None:
        super().__init__(ArrayStore(instance), "")
        vars(self).update(_ingot=instance, _mode=_Mode())
        native().seed(instance.handle, int.from_bytes(os.urandom(8), "little"))
        entries = instance.entries()
        self.training = any(built_mode(entry) == "train" for entry in entries)
        # As in a subclass, an entry hides the method that has its name.
        vars(self).update({e["name"]: _function(instance, e, self._mode) for e in entries})
        if len(entries) == 1:
            vars(self)["forward"] = vars(self)[entries[0]["name"]]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "training":
            vars(self)[name], self._mode.name = value, "train" if value else "eval"
        # A wrapper may take an entry's place, and a private name is the user's own.
        elif callable(vars(self).get(name)) or (name.startswith("_") and name not in self._store):
            vars(self)[name] = value
        else:
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"NumpyProgram(\n{textwrap.indent(BaseProgram.extra_repr(self), '  ')}\n)"

    def train(self, mode: bool = True) -> "NumpyProgram":
        """Chooses dropout and batch statistics. Gradients need PyTorch."""
        self.training = bool(mode)
        return self

    def eval(self) -> "NumpyProgram":
        self.training = False
        return self

    def new_instance(self) -> "NumpyProgram":
        """Shares the weights, starts with this one's mode and statistics, and has fresh state."""
        own = self._ingot
        other = NumpyProgram(Instance(own.program, own.description))
        other._store.write([(name, self._store.read(name)) for name in own.statistics])
        other.training = self.training
        return other

    def reset_state(self) -> None:
        """Gives the buffers that the model writes their first values again, but for statistics."""
        kept = [(name, self._store.read(name)) for name in self._ingot.statistics]
        native().reset(self._ingot.handle)
        self._store.write(kept)

    def manual_seed(self, seed: int) -> None:
        """Restarts this instance's random numbers."""
        native().seed(self._ingot.handle, operator.index(seed))

    def state_dict(self) -> dict[str, Any]:
        """Read-only copies, by eager's names."""
        return {name: self._store.read(name) for name in self._store.saved_names()}

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copies weights to all instances, and state to this one. An error changes nothing."""
        names = self._store.saved_names()
        keys = self._compare_keys(names, state_dict, strict)
        self._store.load({name: state_dict[name] for name in names if name in state_dict})
        return IncompatibleKeys(*keys)


def _function(instance: Instance, entry: dict[str, Any], mode: _Mode) -> Callable[..., Any]:
    """Chooses among the entry's forms by the program's mode."""
    numbers = {each["name"]: n for n, each in enumerate(instance.description["entries"])}
    name, built = entry["name"], built_mode(entry)
    as_built = entry_function(ArrayEntry(instance, numbers[name]))
    if built is None:
        return as_built
    forms = {built: as_built}
    if f"{name}.eval" in numbers:
        forms["eval"] = entry_function(ArrayEntry(instance, numbers[f"{name}.eval"]))

    @functools.wraps(as_built)
    def function(*args: Any, **kwargs: Any) -> Any:
        if mode.name not in forms:
            raise wrong_mode(name, built)
        return forms[mode.name](*args, **kwargs)

    return function
