"""A program's weights and state as PyTorch tensors, made when first asked for."""

import abc
import collections
import functools
import operator
import threading
from collections.abc import Iterator, MutableMapping
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from ._errors import Error
from ._native import native

_version = operator.attrgetter("_version")


class _Watched:
    """A write through PyTorch's own `data` would not move the version, and so go unseen."""

    @property
    def data(self: Any) -> Any:
        return self.detach()

    @data.setter
    def data(self: Any, value: torch.Tensor) -> None:
        if value.shape != self.shape:
            raise Error(f"a weight of shape {list(self.shape)} cannot become {list(value.shape)}")
        self.detach().copy_(value.detach())


class _Parameter(_Watched, torch.nn.Parameter):
    pass


class _Buffer(_Watched, torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.detach().clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().__reduce_ex__(protocol)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return repr(self.detach())


@functools.cache
def _watch_optimizers() -> None:
    """A fused optimizer writes its parameters without moving their versions."""

    def after_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        stepped = (p for group in optimizer.param_groups for p in group["params"])
        ours = [p for p in stepped if isinstance(p, _Parameter) and p.grad is not None]
        torch.autograd.graph.increment_version(ours)

    register_optimizer_step_post_hook(after_step)


def readable(name: str, value: Any) -> torch.Tensor:
    """The tensor in a form that the extension can borrow."""
    if not isinstance(value, torch.Tensor) or value.is_meta:
        raise Error(f"the new value of '{name}' is not a tensor with values")
    return value.detach().cpu().resolve_neg()


class Store(abc.ABC):
    """Lends tensors to Python, and sends the program those that Python then changes."""

    def __init__(self, descriptions: list[dict[str, Any]]) -> None:
        self.descriptions = {name: each for each in descriptions for name in each["names"]}
        self.lent: list[torch.Tensor] = []
        self._versions: list[int] = []
        self._places: dict[str, int] = {}  # In `lent`, by a tensor's first name.
        self._lock = threading.RLock()

    def get(self, name: str) -> torch.Tensor:
        description = self.descriptions[name]
        first = description["names"][0]
        with self._lock, torch.inference_mode(False):
            if first not in self._places:
                tensor = self._lend(description)
                self._places[first] = len(self.lent)
                self._versions.append(tensor._version)
                self.lent.append(tensor)
            return self.lent[self._places[first]]

    def push(self) -> None:
        if list(map(_version, self.lent)) == self._versions:
            return
        with self._lock:
            versions = list(map(_version, self.lent))
            places = self._places.items()
            self._write(
                [(name, self.lent[i]) for name, i in places if versions[i] != self._versions[i]]
            )
            self._versions = versions

    def _lend(self, description: dict[str, Any]) -> torch.Tensor:
        return _watched(description, self._read(description["names"][0]))

    @abc.abstractmethod
    def assign(self, name: str, value: Any) -> None: ...

    @abc.abstractmethod
    def _read(self, name: str) -> torch.Tensor: ...

    @abc.abstractmethod
    def _write(self, values: list[tuple[str, torch.Tensor]]) -> None: ...


def _watched(description: dict[str, Any], tensor: torch.Tensor) -> torch.Tensor:
    kind = _Parameter if description["kind"] == "parameter" else _Buffer
    return torch.Tensor._make_subclass(kind, tensor.detach(), description["trainable"])


class Weights(Store):
    """All instances share these.

    A lent tensor is a copy, since the program's may be packed. A trainable one never is, so the
    program reads it in place.
    """

    def __init__(self, program: Any, descriptions: list[dict[str, Any]]) -> None:
        super().__init__(descriptions)
        self.program = program
        self.trainable = {each["names"][0]: None for each in descriptions if each["trainable"]}
        # Counts for each weight the changes that autograd cannot see.
        self.epochs: collections.Counter[str] = collections.Counter()
        # For each trainable weight that is lent: its address, and what the program takes for it.
        self._shared: dict[str, tuple[int, Any]] = {}
        self._frozen: dict[str, torch.Tensor] = {}
        # While a tied weight's names differ: what each was given, and what it then holds.
        self._untied: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}

    def get(self, name: str) -> torch.Tensor:
        return self._untied[name][1] if name in self._untied else super().get(name)

    def push(self) -> None:
        if self._untied:
            raise Error(f"{', '.join(self._untied)} are tied; assign one tensor to all of them")
        super().push()

    def check_frozen(self) -> None:
        for name, tensor in self._frozen.items():
            if tensor.requires_grad:
                raise Error(f"{name} was frozen when the program was built; build it again")

    def assign(self, name: str, value: Any) -> None:
        description = self.descriptions[name]
        names = description["names"]
        with self._lock, torch.inference_mode(False):
            old = self.get(name)
            self._write([(name, readable(name, value))])
            self.epochs[names[0]] += 1
            # The old tensor is left as it is: functional_call, for one, puts it back later.
            held = value
            if type(value) is not type(old) or value.dtype != old.dtype:
                held = self._lend(description)
            for other in names:
                self._untied.setdefault(other, (old, old))
            self._untied[name] = value, held
            if all(id(value) in map(id, self._untied[other]) for other in names):
                for other in names:
                    del self._untied[other]
            place = self._places[names[0]]
            self.lent[place], self._versions[place] = held, held._version

    def replace(self, values: list[tuple[str, torch.Tensor]]) -> None:
        with self._lock:
            self.push()
            self._write(values)
            self._pull()

    def load(self, paths: list[bytes], key: str, unused: list[str]) -> None:
        with self._lock:
            native().load_weights(self.program, paths, key, unused)
            self._pull()

    def _pull(self) -> None:
        self.epochs.update(self.descriptions.keys())
        for name, place in self._places.items():
            self.lent[place].detach().copy_(self._read(name))
            self._versions[place] = self.lent[place]._version
            if name in self._shared:
                self._write([(name, self.lent[place])])

    def _lend(self, description: dict[str, Any]) -> torch.Tensor:
        name = description["names"][0]
        copy, handle = native().copy_weight(self.program, name)
        tensor = _watched(description, copy)
        if description["trainable"]:
            _watch_optimizers()
            self._shared[name] = copy.data_ptr(), handle
            self._write([(name, tensor)])
        else:
            self._frozen[name] = tensor
        return tensor

    def _read(self, name: str) -> torch.Tensor:
        tensor: torch.Tensor = native().copy_weight(self.program, name)[0]
        return tensor

    def _write(self, values: list[tuple[str, torch.Tensor]]) -> None:
        handles, others = [], []
        for name, value in values:
            address, handle = self._shared.get(name, (None, None))
            if value.data_ptr() == address and self._is_whole(name, value):
                handles.append((name, handle))
            else:
                others.append((name, value))
        if others:
            native().replace_weights(self.program, others)
            self.epochs.update(name for name, _ in others)
        if handles:
            native().share_weights(self.program, handles)

    def _is_whole(self, name: str, value: torch.Tensor) -> bool:
        return value.is_contiguous() and list(value.shape) == self.descriptions[name]["shape"]


class State(Store):
    """One instance's. A lent tensor is the state itself, or with CUDA its copy on the host."""

    def __init__(self, instance: Any, descriptions: list[dict[str, Any]]) -> None:
        super().__init__(descriptions)
        self.instance = instance
        self.mode = "eval"

    def assign(self, name: str, value: Any) -> None:
        self._write([(name, readable(name, value))])

    def pull(self) -> None:
        with self._lock:
            for name in self._places:
                self._read(name)

    def _read(self, name: str) -> torch.Tensor:
        tensor: torch.Tensor = native().state(self.instance, name)
        return tensor

    def _write(self, values: list[tuple[str, torch.Tensor]]) -> None:
        for name, value in values:
            native().set_state(self.instance, name, value)


class Members(MutableMapping[str, torch.Tensor]):
    """Takes the place of a module's dict of parameters, or of buffers."""

    def __init__(self) -> None:
        self._homes: dict[str, tuple[Store, str]] = {}

    def declare(self, member: str, store: Store, name: str) -> None:
        self._homes[member] = store, name

    def __getitem__(self, member: str) -> torch.Tensor:
        store, name = self._homes[member]
        return store.get(name)

    def __setitem__(self, member: str, value: torch.Tensor) -> None:
        if member not in self._homes:
            raise Error(f"a compiled program cannot gain the tensor {member}")
        store, name = self._homes[member]
        store.assign(name, value)

    def __delitem__(self, member: str) -> None:
        raise Error(f"a compiled program cannot lose the tensor {member}")

    def __contains__(self, member: object) -> bool:
        return member in self._homes

    def __iter__(self) -> Iterator[str]:
        return iter(self._homes)

    def __len__(self) -> int:
        return len(self._homes)
