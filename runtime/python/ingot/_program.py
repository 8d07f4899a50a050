"""A compiled program as a torch.nn.Module."""

import contextlib
import functools
import json
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn

import torch
from torch.nn.modules.module import _IncompatibleKeys

from ._entry import entry_function
from ._errors import Error
from ._gpu_weights import weights_of
from ._instance import Instance
from ._loans import Store, readable
from ._modes import built_mode, only_in_built_mode
from ._native import native
from ._state import SEED, State
from ._submodules import Submodule, is_optional
from ._training import training_function
from ._weights import Weights


def _seeding(
    function: Callable[..., Any], entry: dict[str, Any], state: State
) -> Callable[..., Any]:
    @functools.wraps(function)
    def seeded(*args: Any, **kwargs: Any) -> Any:
        state.reseed()
        return function(*args, **kwargs)

    draws = any(SEED in state.writes_of(variant) for variant in entry["variants"])
    return seeded if draws else function


class Program(Submodule):
    """One instance of a compiled program, with a method for each entry point. See `load`."""

    def __init__(self, weights: Weights, description: dict[str, Any], device: str) -> None:
        super().__init__(Instance(weights, description, device), "")
        # A tied weight's other names go last, or they would put their modules out of order.
        for is_first in (True, False):
            for store, name in self._stored():
                if (name == store.descriptions[name]["names"][0]) == is_first and name != SEED:
                    self._declare(store, name)
        entries = description["entries"]
        if any(built_mode(entry) == "train" for entry in entries):
            Program.train(self)
        for number, entry in enumerate(entries):
            if "." in entry["name"]:
                continue
            if self._ingot.mode.trains:
                function = training_function(self._ingot, entry["name"])
            else:
                function = _seeding(entry_function(self._ingot, number), entry, self._ingot.state)
                function = only_in_built_mode(function, entry, self._ingot.mode)
            # As in a subclass, an entry hides the method of Module that has its name.
            vars(self)[entry["name"]] = function
        if len(self._entries()) == 1:
            vars(self)["forward"] = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        names = ", ".join(entry["name"] for entry in self._entries())
        raise Error(f"the program has no entry 'forward'; it has {names}")

    def new_instance(self) -> "Program":
        """Shares the weights, starts with this one's mode and statistics, and has fresh state."""
        own = self._ingot
        other = Program(own.weights, own.description, own.device)
        if own.statistics:
            other._ingot.state.replace(own.state.copies(own.statistics))
        Program.train(other, self.training)
        return other

    def reset_state(self) -> None:
        """Gives the buffers that the model writes their first values again, but for statistics."""
        self._ingot.state.reset(kept=self._ingot.statistics)

    def manual_seed(self, seed: int) -> None:
        """Gives this instance random numbers of its own, which `torch.manual_seed` leaves alone."""
        self._ingot.state.seed(operator.index(seed))

    def cancel(self) -> None:
        """From any thread, makes the calls that are running or waiting raise `Cancelled`."""
        native().cancel(self._ingot.handle)

    def deadline(self, seconds: float) -> contextlib.AbstractContextManager[None]:
        """Inside the block, calls raise `Cancelled` once that long has passed since its start."""
        return self._ingot.deadlines.within(seconds)

    def load_weights(
        self, *paths: str | os.PathLike[str], key: str | None = None, unused: Iterable[str] = ()
    ) -> None:
        """Takes every weight, or none, from safetensors, checkpoints or an index of shards.

        `key` names one of a checkpoint's state dicts, or with "" its top level. `unused` lists
        names in the files that the model may lack, as in "cls.*".
        """
        files = [os.fsencode(path) for path in paths]
        patterns = [unused] if isinstance(unused, str) else list(unused)
        self._ingot.weights.load(files, "" if key is None else key or ".", patterns)
        self._ingot.state.reset(kept=[])

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """As for any module, except that after an error nothing has changed. It always copies."""
        self._ingot.weights.check([])
        modules = torch.nn.Module.modules(self)
        if not any(m._load_state_dict_pre_hooks or m._load_state_dict_post_hooks for m in modules):
            return self._load(state_dict, strict)
        before = {name: store.get(name).detach().clone() for name, store in self._saved().items()}
        try:
            keys: _IncompatibleKeys = super().load_state_dict(state_dict, strict)
        except BaseException:
            self._load(before, strict=True)
            raise
        return keys

    def _load(self, state_dict: Mapping[str, Any], strict: bool) -> _IncompatibleKeys:
        weights, state, stores = self._ingot.weights, self._ingot.state, self._saved()
        missing = [name for name in stores if name not in state_dict and not is_optional(name)]
        unexpected = [n for n in state_dict if n not in stores and n not in weights.ignored]
        if strict and (missing or unexpected):
            raise Error(f"the state dict has missing keys {missing}, unexpected keys {unexpected}")
        values = [(name, readable(name, state_dict[name])) for name in stores if name in state_dict]
        states = [(name, value) for name, value in values if stores[name] is state]
        weights.check(values)
        for name, value in states:
            state.check_rollback(name, value)
        state.replace(states)
        weights.replace([(name, value) for name, value in values if stores[name] is weights])
        return _IncompatibleKeys(missing, unexpected)

    def verify_weights(self) -> None:
        """Reads all the weights in the file, and compares their checksum."""
        native().verify_weights(self._ingot.weights.program)

    def describe(self) -> dict[str, Any]:
        """The hashes, entries, guards and weights, and the code and threads in use."""
        description: dict[str, Any] = json.loads(native().describe(self._ingot.weights.program))
        return description

    def extra_repr(self) -> str:
        texts = [variant["signature"] for entry in self._entries() for variant in entry["variants"]]
        return "\n".join(dict.fromkeys(texts))

    def _entries(self) -> list[dict[str, Any]]:
        """Without those that training adds."""
        return [entry for entry in self._ingot.description["entries"] if "." not in entry["name"]]

    def _stored(self) -> Iterator[tuple[Store, str]]:
        for store in (self._ingot.weights, self._ingot.state):
            for name in store.descriptions:
                yield store, name

    def _saved(self) -> dict[str, Store]:
        """The names in the state dict."""
        return {n: each for each, n in self._stored() if each.descriptions[n]["kind"] != "constant"}

    def _may_set(self, name: str) -> bool:
        """A wrapper may take an entry's place, as it may a method's."""
        return super()._may_set(name) or (name in vars(self) and callable(vars(self)[name]))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a program cannot be copied or pickled; use new_instance() or ingot.load")


def load(
    path: str | os.PathLike[str],
    device: str | torch.device = "cpu",
    threads: int | None = None,
    *,
    device_asserts: bool = False,
    map: bool = False,
) -> Program:
    """Reads an .ingot file. It holds machine code: trust it as you would a shared library.

    `device` is "cpu", "cuda" or "cuda:1". By default a call uses every CPU that the process may.
    With `device_asserts`, a call on CUDA tensors checks indices without waiting. As in eager, a bad
    one then ends the process's use of the GPU.

    The whole file is read and checked. With `map` its weights are mapped instead, and unchecked;
    nothing may then write over the file while the program lives.
    """
    if str(device) == "cuda" and torch.cuda.is_initialized():
        device = f"cuda:{torch.cuda.current_device()}"
    flags = bool(device_asserts), bool(map)
    program = native().load(os.fsencode(path), str(device), threads or 0, *flags)
    description = json.loads(native().describe(program))
    return Program(weights_of(program, description, str(device)), description, str(device))
