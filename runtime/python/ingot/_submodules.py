"""The tree of modules that holds a program's tensors.

Its code is compiled, so whatever would change that code in eager raises here.
"""

import collections
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, NoReturn

import torch

from ._base_program import is_optional
from ._errors import Error
from ._loans import Store
from ._module_instance import ModuleInstance
from ._tensors import DTYPE_BY_NAME

_REBUILD = "do that to the eager model, and build it again"
_CALL_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")


class _Members(MutableMapping[str, torch.Tensor]):
    """Takes the place of a module's dict of parameters, or of buffers."""

    def __init__(self) -> None:
        self.homes: dict[str, tuple[Store, str]] = {}

    def __getitem__(self, member: str) -> torch.Tensor:
        store, name = self.homes[member]
        return store.get(name)

    def __setitem__(self, member: str, value: torch.Tensor) -> None:
        if member not in self.homes:
            raise Error(f"a compiled program cannot gain the tensor {member}; {_REBUILD}")
        store, name = self.homes[member]
        store.assign(name, value)

    def __delitem__(self, member: str) -> None:
        raise Error(f"a compiled program cannot lose the tensor {member}; {_REBUILD}")

    def __contains__(self, member: object) -> bool:
        return member in self.homes

    def __iter__(self) -> Iterator[str]:
        return iter(self.homes)

    def __len__(self) -> int:
        return len(self.homes)


class _Children(dict[str, Any]):
    """Takes the place of a module's dict of submodules."""

    def __setitem__(self, name: str, module: Any) -> None:
        if name not in self:
            raise Error(f"a compiled program cannot gain or replace the module {name}; {_REBUILD}")
        if module is not self[name]:
            raise Error(
                f"a compiled program cannot replace the module {name}; for other weights use its "
                f"load_state_dict(), and for other code {_REBUILD}"
            )

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Error(f"a compiled program cannot gain or lose a module; {_REBUILD}")

    __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


class _NoHooks(collections.OrderedDict[int, Any]):
    def __setitem__(self, key: int, hook: Any) -> None:
        raise Error(
            "a submodule of a compiled program is never called, so its hook would never run; "
            f"register it on the program, or {_REBUILD}"
        )


class Submodule(torch.nn.Module):
    """Stands where one of the eager model's modules stood, and holds its tensors."""

    _ingot: ModuleInstance
    _ingot_path: str

    def __init__(self, instance: ModuleInstance, path: str) -> None:
        super().__init__()
        vars(self).update(_parameters=_Members(), _buffers=_Members(), _modules=_Children())
        vars(self).update({name: _NoHooks() for name in _CALL_HOOKS if path})
        self._ingot, self._ingot_path, self.training = instance, path, False

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise Error(f"{self._ingot_path} has no code of its own; build an entry that calls it")

    def __getitem__(self, key: int | str) -> Any:
        """As in nn.Sequential, nn.ModuleDict, nn.ParameterList and their like."""
        if str(key) not in self._modules and str(key) not in self._parameters:
            raise LookupError(f"there is no parameter, or submodule with weights, named {key!r}")
        return getattr(self, str(key))

    def __setitem__(self, key: int | str, value: Any) -> None:
        setattr(self, str(key), value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._parameters:
            self.register_parameter(name, value)
        elif name in self._buffers:
            if isinstance(value, torch.nn.Parameter):
                raise Error(f"the buffer {name} cannot become a parameter; {_REBUILD}")
            self._buffers[name] = value
        elif name in self._modules or isinstance(value, torch.nn.Module):
            self._modules[name] = value
        elif name == "training":
            self._ingot.mode.switch(self._ingot_path, bool(value))
            vars(self)[name] = value
        elif self._may_set(name) and not isinstance(value, torch.Tensor):
            object.__setattr__(self, name, value)
        else:
            raise Error(f"setting {name} would not change a compiled program; {_REBUILD}")

    def train(self, mode: bool = True) -> Any:
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.training = mode
        for module in torch.nn.Module.modules(self):
            module.training = mode and module._ingot_path not in self._ingot.mode.frozen
        return self

    def _may_set(self, name: str) -> bool:
        """Libraries leave private marks on every module."""
        return name.startswith("_")

    def _prefix(self) -> str:
        return f"{self._ingot_path}." if self._ingot_path else ""

    def _declare(self, store: Store, name: str) -> None:
        *path, member = name.split(".")
        owner: Any = self
        for depth, part in enumerate(path, 1):
            if part not in owner._modules:
                child = Submodule(self._ingot, ".".join(path[:depth]))
                dict.__setitem__(owner._modules, part, child)
            owner = owner._modules[part]
        kind = store.descriptions[name]["kind"]
        (owner._parameters if kind == "parameter" else owner._buffers).homes[member] = store, name
        if kind == "constant":
            owner._non_persistent_buffers_set.add(member)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """`to`, `half`, `cuda` and their like come here. They may only ask for what is so."""
        stored = self._ingot.description["weights"] + self._ingot.description["states"]
        own = (each for each in stored if any(n.startswith(self._prefix()) for n in each["names"]))
        used = {DTYPE_BY_NAME[each["dtype"]] for each in own}
        for dtype in [each for each in used if each.is_floating_point] or [torch.int64]:
            probe = fn(torch.empty(0, dtype=dtype))
            if probe.dtype != dtype:
                raise Error(f"a compiled program cannot become {probe.dtype}; build it so")
            if probe.device.type not in ("cpu", self._ingot.device.partition(":")[0]):
                raise Error(f"a program cannot move to {probe.device}; pass that to ingot.load")
        if probe.is_cpu and probe.is_shared():
            for tensor in (*torch.nn.Module.parameters(self), *torch.nn.Module.buffers(self)):
                fn(tensor)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """PyTorch's `load_state_dict`, of a submodule or of a module above, comes here."""
        weights, state = self._ingot.weights, self._ingot.state
        weights.check([])
        own = self._prefix()
        for name in weights.ignored:
            if name.startswith(own):
                state_dict.pop(prefix + name.removeprefix(own), None)
        for member in self._buffers:
            if own + member in state.descriptions:
                state.check_rollback(own + member, state_dict.get(prefix + member))
            if is_optional(member) and member not in self._non_persistent_buffers_set:
                state_dict.setdefault(prefix + member, getattr(self, member).clone())
        super()._load_from_state_dict(state_dict, prefix, *rest)
