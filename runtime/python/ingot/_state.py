"""One instance's state: the buffers that the model writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ._arrays import span_of
from ._errors import Error
from ._gpu import refuse_capture
from ._instance import SEED
from ._loans import Loan, Store, Values, address_of, changes_in
from ._native import native

# How a variant changes each state, by name. See `writes` in docs/ir.md.
Writes = Mapping[str, str]
_UNKNOWN = "unknown"


class State(Store):
    """A lent tensor is a copy, so that it can outlast a call that gives the buffer a new tensor."""

    def __init__(self, instance: Any, description: dict[str, Any], on_gpu: bool) -> None:
        super().__init__(description["states"])
        self.instance, self._on_gpu = instance, on_gpu
        variants = [variant for entry in description["entries"] for variant in entry["variants"]]
        notes = [variant["structure"].get("writes", {}) for variant in variants]
        self._is_noted = any(notes)
        self._rebound = {n for note in notes for n, kind in note.items() if kind != "in_place"}
        # Without notes: the held tensors that calls have written, though eager's may not have.
        self._doubtful: set[str] = set()
        self._has_own_seed = False

    def get(self, name: str) -> torch.Tensor:
        first = self.first_name(name)
        with self._lock:
            # A caller's CUDA graph changes the state with no call that Python sees.
            loan = self.watched.get(first) if self._on_gpu else None
            if loan is not None and not loan.has_changed():
                now, held = self._read(first), loan.tensor.detach()
                if not torch.allclose(now, held, rtol=0, atol=0, equal_nan=True):
                    self.pull({first: "rebound" if first in self._rebound else "in_place"})
            return super().get(name)

    def writes_of(self, variant: dict[str, Any]) -> Writes:
        if not self._is_noted:
            return dict.fromkeys(self.descriptions, _UNKNOWN)
        writes: Writes = variant["structure"].get("writes", {})
        return writes

    def prepare(self, writes: Sequence[Writes], inputs: list[Any]) -> None:
        """Before a call that may make any of `writes`."""
        self.push()
        spans = [(_span(loan.tensor), name) for name, loan in list(self.watched.items())]
        if spans and self._on_gpu:
            refuse_capture(f"you hold its buffer {spans[0][1]}; hold a clone() of it instead")
        written = set()
        for _, name in spans:
            kinds = {each.get(name) for each in writes}
            if "mixed" in kinds:
                raise Error(
                    f"the model writes {name} in place and then replaces it, which a tensor that "
                    "you still hold cannot show; hold a clone() of it instead"
                )
            if "in_place" in kinds or _UNKNOWN in kinds:
                written.add(name)
        if written:
            _check_apart([*spans, *((_span(x), "an input") for x in inputs)], written)

    def check_detached(self) -> None:
        for name, loan in list(self.watched.items()):
            if loan.tensor.requires_grad:
                raise Error(f"{name} is state, which can have no gradient; assign a detach() of it")

    def pull(self, writes: Writes) -> None:
        """Makes held tensors what eager's would be after such a call."""
        with self._lock:
            for name, loan in list(self.watched.items()):
                kind = writes.get(name)
                if kind in ("rebound", "mixed"):
                    del self.watched[name], self._loans[name]
                elif kind == "data":
                    loan.move_to(self._read(name))
                elif kind is not None:
                    before = loan.digest
                    loan.take(self._read(name))
                    if kind == _UNKNOWN and loan.digest != before:
                        self._doubtful.add(name)

    def assign(self, name: str, value: Any) -> None:
        self.check_rollback(name, value)
        super().assign(name, value)
        self._doubtful.discard(self.first_name(name))

    def check_rollback(self, name: str, value: Any) -> None:
        loan = self.watched.get(first := self.first_name(name))
        if loan is None or first not in self._doubtful or loan.has_changed():
            return
        if _span(value) == _span(loan.tensor):
            raise Error(
                "calls have written this tensor, and a program of the first release does not say "
                f"whether eager's would have kept its value; save a clone() of {name}, or build "
                "the program again"
            )

    def replace(self, values: Values) -> None:
        """As `copy_` into each."""
        with self._lock:
            self._write(values)
            self.pull({self.first_name(name): "in_place" for name, _ in values})

    def copies(self, names: Sequence[str]) -> Values:
        with self._lock:
            self._send(changes_in((n, self.watched[n]) for n in names if n in self.watched))
            return [(name, self._read(name).clone()) for name in names]

    def reset(self, kept: Sequence[str]) -> None:
        with self._lock:
            values = self.copies(kept)
            native().reset(self.instance)
            self._write(values)
            names = self.watched.keys() - kept
            self.pull({n: "rebound" if n in self._rebound else "in_place" for n in names})

    def seed(self, seed: int) -> None:
        native().seed(self.instance, seed)
        self._has_own_seed = True

    def reseed(self) -> None:
        """Before a call that draws. Until it is given a seed, an instance follows PyTorch's."""
        if self._has_own_seed:
            return
        if self._on_gpu:
            refuse_capture("each call takes a seed from PyTorch; call its manual_seed() first")
        self._write([(SEED, torch.empty(1, dtype=torch.int64, device="cpu").random_())])

    def _lend(self, name: str) -> Loan:
        self._doubtful.discard(name)
        is_new = name not in self._loans or name in self._rebound
        loan = self._new_loan(name) if is_new else self._loans[name]
        # Before it is read: another thread's call that ends meanwhile updates only what is watched.
        self.watched[name] = self._loans[name] = loan
        try:
            loan.take(self._read(name))
        except BaseException:
            del self.watched[name]
            raise
        return loan

    def _new_loan(self, name: str) -> Loan:
        return self._loan_of(name, self._read(name).clone())

    def _read(self, name: str) -> torch.Tensor:
        """A view of the instance's own memory."""
        tensor: torch.Tensor = native().state(self.instance, name)
        return tensor

    def _write(self, values: Values) -> None:
        for name, value in values:
            native().set_state(self.instance, name, value)


def _span(value: Any) -> tuple[int, int]:
    """The addresses of its first byte and of the one past its last, if it is in host memory."""
    if isinstance(value, np.ndarray):
        return span_of(value)
    if not (isinstance(value, torch.Tensor) and value.is_cpu and value.numel()):
        return 0, 0
    last = sum((size - 1) * step for size, step in zip(value.shape, value.stride(), strict=True))
    return address_of(value), address_of(value) + (last + 1) * value.element_size()


def _check_apart(spans: list[tuple[tuple[int, int], str]], written: set[str]) -> None:
    """In eager, a write to one would change the other during the call."""
    reaching: list[tuple[int, str]] = []
    for (start, end), name in sorted(spans):
        reaching = [pair for pair in reaching if pair[0] > start]
        for _, other in reaching:
            if name in written or other in written:
                changed, rest = (name, other) if name in written else (other, name)
                raise Error(f"{rest} is a view of the program's state {changed}; pass a copy")
        reaching.append((end, name))
