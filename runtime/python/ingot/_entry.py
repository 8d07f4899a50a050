"""An entry point as a Python function."""

import json
from collections.abc import Callable
from typing import Any

import torch

from ._arguments import Mismatch, Signature
from ._assumptions import check_assumptions
from ._errors import CheckError, Error, GuardError
from ._gpu import call_on_gpu, gpu_of
from ._instance import Instance
from ._native import native
from ._results import builder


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


class Entry:
    def __init__(self, instance: Instance, number: int) -> None:
        description = instance.description["entries"][number]
        self.instance = instance
        self.name: str = description["name"]
        self.variants: list[dict[str, Any]] = description["variants"]
        self.builders = [builder(variant["structure"]["result"]) for variant in self.variants]
        self.writes = [instance.state.writes_of(variant) for variant in self.variants]
        alike: dict[str, list[int]] = {}
        for index, variant in enumerate(self.variants):
            alike.setdefault(json.dumps(variant["structure"]["arguments"]), []).append(index)
        self.sites: list[tuple[Signature, Any]] = []
        self.groups = list(alike.values())
        for indices in self.groups:
            signature = Signature(self.variants[indices[0]]["structure"])
            site = native().new_call_site(instance.handle, number, indices, signature.kinds)
            self.sites.append((signature, site))

    def direct_site(self) -> Any:
        """The call site that can take positional arguments as they come, if there is one."""
        signature, site = self.sites[0]
        writes = any(variant["written_inputs"] for variant in self.variants)
        assumes = any("assumes" in variant["structure"] for variant in self.variants)
        return site if signature.takes_inputs_in_order() and not writes and not assumes else None

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        failures: list[str] = []
        mismatches: list[str] = []
        for exact in (True, False):
            mismatches.clear()
            for (signature, site), group in zip(self.sites, self.groups, strict=True):
                try:
                    inputs = signature.match(args, kwargs, exact)
                    for index in group:
                        check_assumptions(self.variants[index], inputs)
                    return self._run(site, inputs)
                except Mismatch as mismatch:
                    mismatches.append(str(mismatch))
                except CheckError:
                    raise
                except GuardError as error:
                    failures.append(str(error).removeprefix(f"{self.name}: "))
        raise GuardError(f"{self.name}: " + "; ".join(dict.fromkeys(failures or mismatches)))

    def call_untracked(self, site: Any, inputs: list[Any]) -> Any:
        """Returns the number of the variant that ran, then results that have no history."""
        state = self.instance.state
        if state.watched:
            state.prepare(self.writes, inputs)
        try:
            reply, plain = self.call_site(site, self.variants, inputs)
            if state.watched:
                state.pull(self.writes[reply[0]])
        except BaseException as error:
            # What a signal handler raises may come just after the call has ended.
            if not isinstance(error, Error | Mismatch):
                state.pull({name: kind for each in self.writes for name, kind in each.items()})
            raise
        for index in self.variants[reply[0]]["written_inputs"]:
            if inputs[index].is_neg():
                inputs[index].detach().copy_(plain[index])
            torch.autograd.graph.increment_version(inputs[index])
        return reply

    def call_site(
        self, site: Any, variants: list[dict[str, Any]], inputs: list[Any]
    ) -> tuple[Any, tuple[Any, ...]]:
        """Returns the reply, and the inputs in the form that the program was given them."""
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
        return reply, plain

    def _run(self, site: Any, inputs: list[Any]) -> Any:
        reply = self.call_untracked(site, inputs)
        tracked = [value for value in inputs if getattr(value, "requires_grad", False)]
        if tracked and len(reply) > 1:
            outputs = NoGradient.apply(self.name, list(reply[1:]), *tracked)
            reply = (reply[0], *outputs)
        return self.builders[reply[0]](reply)


def entry_function(instance: Instance, number: int) -> Callable[..., Any]:
    entry, weights, state = Entry(instance, number), instance.weights, instance.state
    call, site, builders = native().call, entry.direct_site(), entry.builders
    lent, held, deadlines = weights.watched, state.watched, instance.deadlines.ends
    has_others = len(entry.sites) > 1

    # Every statement here counts: a small model's whole call takes about a microsecond.
    def function(*args: Any, **kwargs: Any) -> Any:
        if lent:
            weights.push()
        if site is not None and not (kwargs or held or deadlines):
            try:
                reply = call(site, args, None)
            except GuardError as error:
                if not has_others or isinstance(error, CheckError):
                    raise
                reply = None
            if reply is not None:
                if held:  # Another thread has asked for a buffer meanwhile.
                    state.pull(entry.writes[reply[0]])
                return builders[reply[0]](reply)
        return entry.call(args, kwargs)

    function.__name__ = function.__qualname__ = entry.name
    function.__doc__ = "\n".join(
        dict.fromkeys(variant["signature"] for variant in entry.variants),
    )
    return function
