"""The weights, which all instances of a program share."""

import collections
import contextlib
import functools
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from ._errors import Error
from ._loans import Change, LentParameter, Loan, Store, Values, address_of, changes_in
from ._native import native


@functools.cache
def watch_optimizers() -> None:
    """A fused optimizer does not move the versions that a backward pass tests."""

    def after_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        stepped = (p for group in optimizer.param_groups for p in group["params"])
        ours = [p for p in stepped if isinstance(p, LentParameter) and p.grad is not None]
        torch.autograd.graph.increment_version(ours)

    register_optimizer_step_post_hook(after_step)


def _hashed(change: Change, with_values: bool) -> Change:
    if change.loan.needs_values == with_values:
        return change
    change.loan.needs_values = with_values
    return change._replace(digest=change.loan.present_digest())


class Weights(Store):
    """A lent tensor is a copy, since the program's may be packed.

    A trainable one never is packed, so the program reads its copy in place.
    """

    def __init__(self, program: Any, description: dict[str, Any], copied: set[str]) -> None:
        super().__init__(description["weights"])
        self.program = program
        # Names in eager's state dict that the program has no use for.
        self.ignored = frozenset(description["ignored_names"])
        self.trainable = {w["names"][0]: None for w in description["weights"] if w["trainable"]}
        # Counts for each weight the changes that autograd cannot see.
        self.epochs: collections.Counter[str] = collections.Counter()
        # For each trainable weight that is lent: its address, and what the program takes for it.
        self._shared: dict[str, tuple[int, Any]] = {}
        # Calls read these through a copy: one on the GPU, or a value that is derived from them.
        self._copied = copied

    def order_before(self, inputs: Any) -> None:
        """Makes sure that a call on these inputs sees what was written to the weights."""

    def get(self, name: str) -> torch.Tensor:
        first = self.first_name(name)
        if self._is_quantized(name) and (loan := self.watched.get(first)):
            # It shows what was written only once that is rounded. The next call raises any error.
            with self._lock, contextlib.suppress(Error):
                self._send(changes_in([(first, loan)]))
        return super().get(name)

    def check_frozen(self) -> None:
        for name, loan in list(self._loans.items()):
            if name not in self.trainable and loan.tensor.requires_grad:
                raise Error(f"{name} was frozen when the program was built; build it again")

    def check(self, values: Values) -> None:
        """Raises if `load_state_dict` could not take these weights and states."""
        native().check_weights(self.program, values)

    def replace(self, values: Values) -> None:
        if values:
            with self._lock:
                native().replace_weights(self.program, values)
                self._pull({self.first_name(name) for name, _ in values})

    def load(self, paths: list[bytes], key: str, unused: list[str]) -> None:
        with self._lock:
            native().load_weights(self.program, paths, key, unused)
            self._pull(set(map(self.first_name, self.descriptions)))

    def _pull(self, names: set[str]) -> None:
        self.epochs.update(names)
        loans = [(name, loan) for name, loan in self._loans.items() if name in names]
        # Should this be interrupted, the next call takes what the tensors show.
        for name, loan in loans:
            loan.digest, self.watched[name] = None, loan
        for name, loan in loans:
            (loan.take_privately if self._is_quantized(name) else loan.take)(self._read(name))
        shared = [(name, loan) for name, loan in loans if self._is_shared(name, loan.tensor)]
        self._share([Change(name, loan, loan.digest) for name, loan in shared])

    def _lend(self, name: str) -> Loan:
        return self._loans.get(name) or self._new_loan(name)

    def _new_loan(self, name: str) -> Loan:
        copy, handle = native().copy_weight(self.program, name)
        loan = self._loan_of(name, copy)
        if name in self.trainable:
            watch_optimizers()
            self._shared[name] = address_of(copy), handle
            self._share([Change(name, loan, loan.digest)])
        return loan

    def _read(self, name: str) -> torch.Tensor:
        tensor: torch.Tensor = native().copy_weight(self.program, name)[0]
        return tensor

    def _send(self, changes: list[Change]) -> None:
        shared, others = [], []
        for change in changes:
            if self._is_shared(change.name, change.loan.tensor):
                shared.append(change)
            else:
                others.append(_hashed(change, with_values=True))
        super()._send(others)
        for name, loan, _ in others:
            if self._is_quantized(name):
                loan.take_privately(self._read(name))
        self._share(shared)
        self.epochs.update(change.name for change in shared)

    def _share(self, changes: list[Change]) -> None:
        if changes:
            native().share_weights(self.program, [(n, self._shared[n][1]) for n, *_ in changes])
        for change in changes:
            change.loan.digest = _hashed(change, with_values=change.name in self._copied).digest

    def _is_quantized(self, name: str) -> bool:
        return bool(self.descriptions[name]["quantization"])

    def _can_hold(self, name: str, value: torch.Tensor) -> bool:
        return not self._is_quantized(name) and super()._can_hold(name, value)

    def _is_shared(self, name: str, tensor: torch.Tensor) -> bool:
        if name not in self._shared or not self._can_hold(name, tensor):
            return False
        is_whole = tensor.is_contiguous() and list(tensor.shape) == self.descriptions[name]["shape"]
        return is_whole and address_of(tensor) == self._shared[name][0]

    def _write(self, values: Values) -> None:
        for name, value in values:
            if self._is_constant(name) and not self._has_value(name, value):
                raise Error(
                    f"{name} is not in the state dict, so its value is compiled in; "
                    "put that back, and build the program again with the new one"
                )
        if values := [pair for pair in values if not self._is_constant(pair[0])]:
            native().replace_weights(self.program, values)
            self.epochs.update(self.first_name(name) for name, _ in values)

    def _is_constant(self, name: str) -> bool:
        return bool(self.descriptions[name]["kind"] == "constant")

    def _has_value(self, name: str, value: torch.Tensor) -> bool:
        own = self._read(name)
        is_alike = (own.shape, own.dtype) == (value.shape, value.dtype)
        return is_alike and torch.allclose(own, value, rtol=0, atol=0, equal_nan=True)
