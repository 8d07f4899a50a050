"""A program's weights and state as NumPy's arrays, which are always copies."""

from collections.abc import Mapping
from typing import Any

from ._arguments import Mismatch
from ._arrays import as_array, for_runtime, widened
from ._errors import Error
from ._instance import SEED, Instance
from ._native import native


class ArrayStore:
    def __init__(self, instance: Instance) -> None:
        self._program, self._handle = instance.program, instance.handle
        weights, states = instance.description["weights"], instance.description["states"]
        self._states = {name for each in states for name in each["names"]}
        self._descriptions = {n: each for each in weights + states for n in each["names"]}
        self._descriptions.pop(SEED, None)
        paths = (name.split(".") for name in self._descriptions)
        self._modules = {".".join(path[:end]) for path in paths for end in range(1, len(path))}

    def __contains__(self, name: str) -> bool:
        return name in self._descriptions or name in self._modules

    def saved_names(self) -> dict[str, None]:
        """Those of the state dict."""
        return {n: None for n, each in self._descriptions.items() if each["kind"] != "constant"}

    def find(self, name: str) -> Any:
        """The array or the submodule of that name, or None."""
        if name in self._descriptions:
            return self.read(name)
        return Submodule(self, name) if name in self._modules else None

    def read(self, name: str) -> Any:
        if name in self._states:
            array = widened(native().state_as_array(self._handle, name))
        else:
            array = widened(native().weight_as_array(self._program, name))
        # A write would not reach the program.
        array.flags.writeable = False
        return array

    def assign(self, name: str, value: Any) -> None:
        if name not in self._descriptions:
            raise Error(f"setting {name} would not change a compiled program; build it again")
        description = self._descriptions[name]
        if description["kind"] == "constant" and name not in self._states:
            raise Error(
                f"{name} is not in the state dict, so its value is compiled in; "
                "build the program again with the new one"
            )
        if len(names := description["names"]) > 1:
            raise Error(f"{', '.join(names)} are tied; set them with load_state_dict")
        self.write([(name, _readable(name, value))])

    def load(self, values: Mapping[str, Any]) -> None:
        """As a state dict: all of them or, after an error, none."""
        arrays = [(name, _readable(name, value)) for name, value in values.items()]
        native().check_weights(self._program, arrays)
        self.write(arrays)

    def write(self, arrays: list[tuple[str, Any]]) -> None:
        if weights := [pair for pair in arrays if pair[0] not in self._states]:
            native().replace_weights(self._program, weights)
        for name, array in arrays:
            if name in self._states:
                native().set_state(self._handle, name, array)


def _readable(name: str, value: Any) -> Any:
    try:
        return for_runtime(as_array(value, f"the new value of '{name}'"))
    except Mismatch as mismatch:
        raise Error(str(mismatch)) from None


class Submodule:
    """Stands where one of the eager model's modules stood, so that its tensors keep their names."""

    _store: ArrayStore
    _prefix: str

    def __init__(self, store: ArrayStore, path: str) -> None:
        vars(self).update(_store=store, _prefix=f"{path}." if path else "")

    def __getattr__(self, name: str) -> Any:
        # `copy` asks an object that has no attributes yet.
        found = self._store.find(self._prefix + name) if "_store" in vars(self) else None
        if found is None:
            raise AttributeError(
                f"the program has no entry, weight or buffer named {name}; "
                "the methods of torch.nn.Module need PyTorch, and framework='torch'"
            )
        return found

    def __setattr__(self, name: str, value: Any) -> None:
        self._store.assign(self._prefix + name, value)

    def __getitem__(self, key: int | str) -> Any:
        """As in nn.Sequential, nn.ModuleDict, nn.ParameterList and their like."""
        if (found := self._store.find(f"{self._prefix}{key}")) is None:
            raise LookupError(f"there is no parameter, or submodule with weights, named {key!r}")
        return found

    def __setitem__(self, key: int | str, value: Any) -> None:
        self._store.assign(f"{self._prefix}{key}", value)
