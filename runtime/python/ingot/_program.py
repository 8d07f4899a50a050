"""A compiled program as a torch.nn.Module."""

import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn

import torch
from torch.nn.modules.module import _IncompatibleKeys

from ._entry import entry_function
from ._errors import Error
from ._native import native
from ._stored import Members, State, Store, Weights, readable
from ._training import SEED, built_mode, training_function

_FLOATS = {"f32": torch.float32, "f64": torch.float64, "f16": torch.half, "bf16": torch.bfloat16}


class Submodule(torch.nn.Module):
    """Stands where one of the eager model's modules stood, and holds its tensors."""

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(training=False, _parameters=Members(), _buffers=Members())

    def __getitem__(self, key: int | str) -> Any:
        """As in nn.Sequential, nn.ModuleDict, nn.ParameterList and their like."""
        if str(key) not in self._modules and str(key) not in self._parameters:
            raise LookupError(f"there is no parameter, or submodule with weights, named {key!r}")
        return getattr(self, str(key))

    def _declare(self, store: Store, name: str) -> None:
        *path, member = name.split(".")
        owner: Any = self
        for part in path:
            if part not in owner._modules:
                owner._modules[part] = Submodule()
            owner = owner._modules[part]
        kind = store.descriptions[name]["kind"]
        (owner._parameters if kind == "parameter" else owner._buffers).declare(member, store, name)
        if kind == "constant":
            owner._non_persistent_buffers_set.add(member)


class Program(Submodule):
    """One instance of a compiled program, with a method for each entry point. See `load`."""

    def __init__(self, weights: Weights, description: dict[str, Any], device: str) -> None:
        super().__init__()
        self._ingot_weights = weights
        self._ingot_description = description
        self._ingot_device = device
        instance = native().new_instance(weights.program)
        self._ingot_state = State(instance, description["states"])
        # A tied weight's other names go last, or they would put their modules out of order.
        for is_first in (True, False):
            for store, name in self._stored():
                if (name == store.descriptions[name]["names"][0]) == is_first and name != SEED:
                    self._declare(store, name)
        entries = description["entries"]
        trains = len(self._entries()) < len(entries)
        if any(built_mode(entry) == "train" for entry in entries):
            Program.train(self)
        for number, entry in enumerate(entries):
            if "." in entry["name"]:
                continue
            if trains:
                function = training_function(entries, entry["name"], weights, self._ingot_state)
            else:
                function = entry_function(instance, number, entry, weights)
            if device != "cpu" and description["states"]:
                function = _mirroring(self._ingot_state, function)
            # As in a subclass, an entry hides the method of Module that has its name.
            vars(self)[entry["name"]] = function
        if len(self._entries()) == 1:
            vars(self)["forward"] = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        names = ", ".join(entry["name"] for entry in self._entries())
        raise Error(f"the program has no entry 'forward'; it has {names}")

    def train(self, mode: bool = True) -> "Program":
        """With `backward`, switches dropout and batch statistics as in eager."""
        super().train(mode)
        self._ingot_state.mode = "train" if mode else "eval"
        return self

    def new_instance(self) -> "Program":
        """Shares the weights, and has state and scratch memory of its own."""
        return Program(self._ingot_weights, self._ingot_description, self._ingot_device)

    def reset_state(self) -> None:
        """Gives the buffers that the model writes their first values again."""
        self._ingot_state.push()
        native().reset(self._ingot_state.instance)

    def load_weights(
        self, *paths: str | os.PathLike[str], key: str | None = None, unused: Iterable[str] = ()
    ) -> None:
        """Takes every weight, or none, from safetensors, checkpoints or an index of shards.

        `key` names one of a checkpoint's state dicts, or with "" its top level. `unused` lists
        names in the files that the model may lack, as in "cls.*".
        """
        files = [os.fsencode(path) for path in paths]
        patterns = [unused] if isinstance(unused, str) else list(unused)
        self._ingot_weights.load(files, "" if key is None else key or ".", patterns)
        Program.reset_state(self)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """As for any module, except that after an error nothing has changed. It always copies."""
        stores = {
            name: store
            for store, name in self._stored()
            if store.descriptions[name]["kind"] != "constant"
        }
        missing = [name for name in stores if name not in state_dict]
        unexpected = [name for name in state_dict if name not in stores]
        if strict and (missing or unexpected):
            raise Error(f"the state dict has missing keys {missing}, unexpected keys {unexpected}")
        values = [(name, readable(name, state_dict[name])) for name in stores if name in state_dict]
        self._ingot_weights.replace(values)
        for name, value in values:
            if stores[name] is self._ingot_state:
                self._ingot_state.assign(name, value)
        return _IncompatibleKeys(missing, unexpected)

    def verify_weights(self) -> None:
        """Reads all the weights in the file, and compares their checksum."""
        native().verify_weights(self._ingot_weights.program)

    def describe(self) -> dict[str, Any]:
        """The hashes, entries, guards and weights, and the code and threads in use."""
        description: dict[str, Any] = json.loads(native().describe(self._ingot_weights.program))
        return description

    def extra_repr(self) -> str:
        texts = [variant["signature"] for entry in self._entries() for variant in entry["variants"]]
        return "\n".join(dict.fromkeys(texts))

    def _entries(self) -> list[dict[str, Any]]:
        """Without those that training adds."""
        return [entry for entry in self._ingot_description["entries"] if "." not in entry["name"]]

    def _stored(self) -> Iterator[tuple[Store, str]]:
        for store in (self._ingot_weights, self._ingot_state):
            for name in store.descriptions:
                yield store, name

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """`to`, `half`, `cuda` and their like come here. They may only ask for what is so."""
        used = {store.descriptions[name]["dtype"] for store, name in self._stored()}
        for dtype in [_FLOATS[name] for name in used & _FLOATS.keys()] or [torch.int64]:
            probe = fn(torch.empty(0, dtype=dtype))
            if probe.dtype != dtype:
                raise Error(f"a compiled program cannot become {probe.dtype}; build it so")
            if probe.device.type not in ("cpu", self._ingot_device.partition(":")[0]):
                raise Error(f"a program cannot move to {probe.device}; pass that to ingot.load")
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a program cannot be copied or pickled; use new_instance() or ingot.load")


def _mirroring(state: State, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def mirrored(*args: Any, **kwargs: Any) -> Any:
        state.push()
        result = function(*args, **kwargs)
        state.pull()
        return result

    return mirrored


def load(
    path: str | os.PathLike[str],
    device: str | torch.device = "cpu",
    threads: int | None = None,
    *,
    device_asserts: bool = False,
) -> Program:
    """Maps an .ingot file. It holds machine code: trust it as you would a shared library.

    `device` is "cpu", "cuda" or "cuda:1". By default a call uses every CPU that the process may.
    With `device_asserts`, a call on CUDA tensors checks indices without waiting. As in eager, a bad
    one then ends the process's use of the GPU.
    """
    if str(device) == "cuda" and torch.cuda.is_initialized():
        device = f"cuda:{torch.cuda.current_device()}"
    program = native().load(os.fsencode(path), str(device), threads or 0, bool(device_asserts))
    description = json.loads(native().describe(program))
    return Program(Weights(program, description["weights"]), description, str(device))
