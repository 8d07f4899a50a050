"""An entry point that takes and gives PyTorch's tensors."""

import functools
from typing import Any

import torch

from ._arguments import Mismatch
from ._array_entry import ArrayEntry
from ._entry import Entry
from ._errors import Error
from ._gpu import call_on_gpu, gpu_of
from ._native import native
from ._tensors import as_tensor, check_assumptions


class NoGradient(torch.autograd.Function):
    """Makes a backward pass through the program fail, where it would silently skip it."""

    @staticmethod
    def forward(ctx: Any, entry: str, outputs: list[torch.Tensor], *_: torch.Tensor) -> Any:
        ctx.entry = entry
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> Any:
        raise Error(
            f"{ctx.entry} was built without a backward pass; detach its inputs or its results"
        )


def _plain(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if type(value) is not torch.Tensor or value.requires_grad:
        value = value.detach().as_subclass(torch.Tensor)
    return value.resolve_neg() if value.is_neg() else value


class TensorEntry(Entry):
    takes_arrays = False
    as_input = staticmethod(as_tensor)
    check = staticmethod(check_assumptions)

    def run(self, site: Any, inputs: list[Any]) -> Any:
        reply = self.instance.run(self.number, self.call_site, site, inputs)
        tracked = [value for value in inputs if getattr(value, "requires_grad", False)]
        if tracked and len(reply) > 1:
            outputs = NoGradient.apply(self.name, list(reply[1:]), *tracked)
            reply = (reply[0], *outputs)
        return self.builders[reply[0]](reply)

    def call_site(
        self, site: Any, inputs: list[Any], variants: list[dict[str, Any]] | None = None
    ) -> Any:
        """Returns the number of the variant that ran, then results that have no history."""
        variants = variants or self.variants
        deadlines = self.instance.deadlines
        seconds = deadlines.seconds_left() if deadlines.ends else None
        plain = tuple(inputs)
        reply = native().call(site, plain, seconds)
        if reply is None:
            plain = tuple(map(_plain, inputs))
            if gpu := gpu_of(inputs):
                reply = call_on_gpu(site, variants, list(plain), gpu, seconds)
            else:
                reply = native().call(site, plain, seconds)
        if reply is None:
            raise Mismatch("an input has no memory of its own; pass ordinary tensors")
        for index in variants[reply[0]]["written_inputs"]:
            if inputs[index].is_neg():
                inputs[index].detach().copy_(plain[index])
            torch.autograd.graph.increment_version(inputs[index])
        return reply

    def for_arrays(self) -> Entry:
        return self._array_entry

    @functools.cached_property
    def _array_entry(self) -> ArrayEntry:
        return ArrayEntry(self.instance, self.number)
