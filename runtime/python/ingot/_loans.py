"""Copies of a program's tensors that Python holds, and that anyone may write by any means.

Version counters miss writes through `.data`, NumPy and collectives. So each call hashes the copies
that someone can still reach, and sends the program those that changed.
"""

import abc
import functools
import sys
import threading
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from ._errors import Error
from ._native import native
from ._tensors import DTYPE_BY_NAME

Values = list[tuple[str, torch.Tensor]]

_set_data = torch.Tensor.data.__set__  # type: ignore[attr-defined]


class _Lent:
    @property
    def data(self: Any) -> Any:
        """Unlike PyTorch's own, it shares the version that a backward pass tests."""
        return self.detach()

    @data.setter
    def data(self: Any, value: torch.Tensor) -> None:
        if value.shape != self.shape:
            raise Error(f"a weight of shape {list(self.shape)} cannot become {list(value.shape)}")
        _set_data(self, value.detach().to(self.device, self.dtype))

    def data_ptr(self: Any) -> int:
        # Nothing counts the holders of an address.
        self.untyped_storage().ingot_is_private = False
        return address_of(self)


class LentParameter(_Lent, torch.nn.Parameter):
    pass


class _LentBuffer(_Lent, torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.detach().clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().__reduce_ex__(protocol)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return repr(self.detach())


_ORDINARY = (torch.Tensor, torch.nn.Parameter, LentParameter, _LentBuffer)


def address_of(tensor: torch.Tensor) -> int:
    return torch.Tensor.data_ptr(tensor)


def readable(name: str, value: Any) -> torch.Tensor:
    """The tensor in a form that the extension can borrow."""
    if not isinstance(value, torch.Tensor) or value.is_meta:
        raise Error(f"the new value of '{name}' is not a tensor with values")
    return value.detach().cpu().resolve_neg()


def _private(tensor: torch.Tensor) -> torch.Tensor:
    storage: Any = tensor.untyped_storage()
    storage.ingot_is_private = storage.ingot_is_lent = True
    return tensor


class Loan:
    """The tensor that stands for a weight or a state."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        # False while the program reads the tensor itself, and keeps nothing that it derives.
        self.needs_values = True
        # Of the tensor when it last had the program's values.
        self.digest: int | None = None

    def present_digest(self) -> int | None:
        tensor = self.tensor
        if tensor.is_cuda and not self.needs_values:  # Kernels read its values in place.
            return hash((address_of(tensor), tensor.dtype, tensor.shape, tensor.stride()))
        digest: int | None = native().digest(tensor, self.needs_values)
        return digest

    def has_changed(self) -> bool:
        return self.digest is None or self.present_digest() != self.digest

    def is_held(self) -> bool:
        """Whether anyone can reach its memory without asking the program for it."""
        if sys.getrefcount(self.tensor) > _unshared()[0] or self.counts() != _unshared():
            return True
        storage = self.tensor.untyped_storage()
        # PyTorch cannot resize memory that is another's, such as a NumPy array's or a file's.
        return storage.is_shared() or not getattr(storage, "ingot_is_private", storage.resizable())

    def counts(self) -> tuple[int, ...]:
        storage = self.tensor.untyped_storage()
        return (
            sys.getrefcount(self.tensor),
            weakref.getweakrefcount(self.tensor),
            self.tensor._use_count(),  # type: ignore[attr-defined]
            sys.getrefcount(storage),
            torch._C._storage_Use_Count(storage._cdata),
        )

    def take(self, value: torch.Tensor) -> None:
        """Shows the program's value in place, so that views show it too."""
        tensor = self.tensor
        if (tensor.shape, tensor.dtype) != (value.shape, value.dtype):
            self.move_to(value)
            return
        with torch.inference_mode(tensor.is_inference()):
            tensor.detach().copy_(value)
        self.digest = self.present_digest()

    def take_privately(self, value: torch.Tensor) -> None:
        """As `take`, but it leaves alone any memory of the user's that `.data` was set to."""
        is_ours = hasattr(self.tensor.untyped_storage(), "ingot_is_lent")
        (self.take if is_ours else self.move_to)(value)

    def move_to(self, value: torch.Tensor) -> None:
        """As `tensor.data = value`, which leaves views as they are."""
        with torch.inference_mode(self.tensor.is_inference()):
            _set_data(self.tensor, _private(value.clone()))
        self.digest = self.present_digest()


@functools.cache
def _unshared() -> tuple[int, ...]:
    """The counts of a tensor that only its loan holds. They vary with Python and PyTorch."""
    loan = Loan(torch.empty(1, device="cpu"))
    return loan.counts()


class Change(NamedTuple):
    name: str
    loan: Loan
    digest: int | None


def changes_in(loans: Iterable[tuple[str, Loan]]) -> list[Change]:
    seen = (Change(name, loan, loan.present_digest()) for name, loan in loans)
    return [each for each in seen if each.digest is None or each.digest != each.loan.digest]


class Store(abc.ABC):
    """Lends tensors to Python, and sends the program those that Python then changes."""

    def __init__(self, descriptions: list[dict[str, Any]]) -> None:
        self.descriptions = {name: each for each in descriptions for name in each["names"]}
        # Both go by a tensor's first name. A loan that nobody holds is not watched, but stays:
        # its tensor has a gradient, hooks and flags.
        self._loans: dict[str, Loan] = {}
        self.watched: dict[str, Loan] = {}
        # While a tied tensor's names differ: what each was given, and what it then holds.
        self._untied: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}
        self._lock = threading.RLock()
        _unshared()  # Not first inside a call, where torch.compile might add to the counts.

    def first_name(self, name: str) -> str:
        first: str = self.descriptions[name]["names"][0]
        return first

    def get(self, name: str) -> torch.Tensor:
        first = self.first_name(name)
        with self._lock:
            if name in self._untied:
                return self._untied[name][1]
            if first not in self.watched:
                with torch.inference_mode(False):
                    self.watched[first] = self._loans[first] = self._lend(first)
            return self.watched[first].tensor

    def assign(self, name: str, value: Any) -> None:
        """As in eager, the module then holds `value` itself, and the old tensor stays as it is."""
        names = self.descriptions[name]["names"]
        plain = readable(name, value)
        with self._lock, torch.inference_mode(False):
            old = self.get(name) if len(names) > 1 else None
            loan = Loan(value)
            if self._can_hold(name, value):
                self._send(changes_in([(names[0], loan)]))
            else:
                self._write([(name, plain)])
                loan = self._new_loan(names[0])
            self.watched[names[0]] = self._loans[names[0]] = loan
            if old is None:
                return
            for other in names:
                self._untied.setdefault(other, (old, old))
            self._untied[name] = value, loan.tensor
            if all(id(value) in map(id, self._untied[other]) for other in names):
                for other in names:
                    del self._untied[other]

    def push(self) -> None:
        """Gives the program what Python has written."""
        if self._untied:
            raise Error(f"{', '.join(self._untied)} are tied; assign one tensor to all of them")
        # Without the lock, so that threads do not wait for one another's hashing.
        for loan in list(self.watched.values()):
            if not loan.is_held() or loan.has_changed():
                break
        else:
            return
        with self._lock:
            # In this order, no write can come after the last comparison.
            idle = [name for name, loan in self.watched.items() if not loan.is_held()]
            self._send(changes_in(self.watched.items()))
            for name in idle:
                del self.watched[name]

    def _can_hold(self, name: str, value: torch.Tensor) -> bool:
        is_plain = type(value) in _ORDINARY and value.is_cpu and not value.is_neg()
        return is_plain and value.dtype == DTYPE_BY_NAME[self.descriptions[name]["dtype"]]

    def _send(self, changes: list[Change]) -> None:
        self._write([(name, readable(name, loan.tensor)) for name, loan, _ in changes])
        for _, loan, digest in changes:
            # If another thread was writing it, nobody knows which values were sent.
            loan.digest = digest if loan.present_digest() == digest else None

    def _loan_of(self, name: str, copy: torch.Tensor) -> Loan:
        description = self.descriptions[name]
        kind = LentParameter if description["kind"] == "parameter" else _LentBuffer
        loan = Loan(_private(torch.Tensor._make_subclass(kind, copy, description["trainable"])))
        loan.digest = loan.present_digest()
        return loan

    @abc.abstractmethod
    def _lend(self, name: str) -> Loan:
        """The loan, old or new, of a tensor that is not being watched."""

    @abc.abstractmethod
    def _new_loan(self, name: str) -> Loan: ...

    @abc.abstractmethod
    def _write(self, values: Values) -> None: ...
