"""A compiled program as a torch.nn.Module."""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.nn.modules.module import _IncompatibleKeys

from ._base_program import BaseProgram
from ._entry import entry_function
from ._gpu_weights import weights_of
from ._instance import SEED
from ._loans import Store, readable
from ._modes import built_mode, only_in_built_mode
from ._module_instance import ModuleInstance
from ._native import native
from ._state import State
from ._submodules import Submodule
from ._tensor_entry import TensorEntry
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


class Program(BaseProgram, Submodule):
    """One instance of a compiled program, with a method for each entry point. See `load`."""

    _ingot: ModuleInstance

    def __init__(self, weights: Weights, description: dict[str, Any], device: str) -> None:
        super().__init__(ModuleInstance(weights, description, device), "")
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
                function = entry_function(TensorEntry(self._ingot, number))
                function = _seeding(function, entry, self._ingot.state)
                function = only_in_built_mode(function, entry, self._ingot.mode)
            # As in a subclass, an entry hides the method of Module that has its name.
            vars(self)[entry["name"]] = function
        if len(self._ingot.entries()) == 1:
            vars(self)["forward"] = function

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
        missing, unexpected = self._compare_keys(stores, state_dict, strict)
        values = [(name, readable(name, state_dict[name])) for name in stores if name in state_dict]
        states = [(name, value) for name, value in values if stores[name] is state]
        weights.check(values)
        for name, value in states:
            state.check_rollback(name, value)
        state.replace(states)
        weights.replace([(name, value) for name, value in values if stores[name] is weights])
        return _IncompatibleKeys(missing, unexpected)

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


def as_module(program: Any, description: dict[str, Any], device: str) -> Program:
    # The public wrappers of these two would double the cost of a small call.
    native().set_up_torch(torch.Tensor, torch._C._to_dlpack, torch._C._from_dlpack)
    return Program(weights_of(program, description, device), description, device)
