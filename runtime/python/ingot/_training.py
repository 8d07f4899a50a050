"""Entries of a program that was built with `backward`, as parts of PyTorch's autograd."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ._array_entry import ArrayEntry
from ._entry import Entry, entry_function
from ._errors import Error
from ._instance import SEED
from ._modes import built_mode, wrong_mode
from ._module_instance import ModuleInstance
from ._native import native
from ._state import Writes
from ._tensor_entry import NoGradient, TensorEntry
from ._weights import Weights


@dataclass
class _Backward:
    """The backward pass of one variant. A source is an input's number or a weight's name."""

    entry: TensorEntry
    sources: list[int | str]
    # For each source, the outputs that depend on it.
    outputs: list[set[int]]
    reads: list[int | str]
    site: Any
    weights_site: Any

    @functools.cached_property
    def seeded(self) -> list[int]:
        return sorted(set().union(*self.outputs))


@dataclass
class _Call:
    """What the forward half of a call left."""

    backward: _Backward
    inputs: list[Any]
    results: list[torch.Tensor]
    weights: Weights


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *sources: torch.Tensor) -> Any:
        backward, weights = call.backward, call.weights
        *outputs, saved = call.results
        needed = zip(ctx.needs_input_grad[1:], backward.outputs, strict=True)
        varied = set().union(*(reached for is_needed, reached in needed if is_needed))
        ctx.mark_non_differentiable(*(y for i, y in enumerate(outputs) if i not in varied))
        ctx.set_materialize_grads(False)
        # Autograd frees these after use, and notices a write to any of them.
        read = [call.inputs[each] for each in backward.reads if isinstance(each, int)]
        names = [each for each in backward.reads if isinstance(each, str)]
        read += [weights.get(name) for name in names if name in weights.trainable]
        ctx.save_for_backward(saved, *filter(torch.is_tensor, read))
        ctx.inputs = [_stand_in(x, i in backward.reads) for i, x in enumerate(call.inputs)]
        ctx.likes = [(y.shape, y.dtype, y.device) for y in outputs]
        ctx.devices = [source.device for source in sources]
        ctx.plan, ctx.weights = backward, weights
        ctx.epochs = {
            name: weights.epochs[name] for name in backward.reads if isinstance(name, str)
        }
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *given: torch.Tensor | None) -> Any:
        backward: _Backward = ctx.plan
        name = backward.entry.name
        if torch.is_grad_enabled():
            raise Error(f"{name} has no double backward; leave out create_graph=True")
        saved, *read = ctx.saved_tensors
        ctx.weights.push()
        for weight, epoch in ctx.epochs.items():
            if ctx.weights.epochs[weight] != epoch:
                raise Error(f"{weight} was changed between {name} and its backward pass")
        kept = iter(read)
        inputs = [next(kept) if x is None else x for x in ctx.inputs]
        seeds = [_or_zeros(given[i], *ctx.likes[i]) for i in backward.seeded]
        needs = ctx.needs_input_grad[1:]
        of_inputs = sum(isinstance(source, int) for source in backward.sources)
        skipped = 0 if backward.weights_site is None or any(needs[:of_inputs]) else of_inputs
        site = backward.weights_site if skipped else backward.site
        variants: list[dict[str, Any]] = [{"written_inputs": []}] * len(backward.entry.variants)
        _, *found = backward.entry.call_site(site, [*inputs, *seeds, saved], variants)
        # Else it would add to the next loss's temporaries, as eager's does not.
        native().release_scratch(site)
        gradients: list[torch.Tensor | None] = [None] * len(needs)
        used = {i for i, gradient in enumerate(given) if gradient is not None}
        for i, gradient in enumerate(found, skipped):
            if needs[i] and not used.isdisjoint(backward.outputs[i]):
                gradients[i] = gradient.to(ctx.devices[i])
        return None, *gradients


def _stand_in(value: Any, is_read: bool) -> Any:
    """Of an input that it does not read, the backward pass needs only what the guards test."""
    if not isinstance(value, torch.Tensor):
        return value
    if is_read:
        return None
    if value.dim() == 0:
        return value.detach().clone()
    return torch.empty((), dtype=value.dtype, device=value.device).expand(value.shape)


def _or_zeros(gradient: torch.Tensor | None, shape: Any, dtype: Any, device: Any) -> torch.Tensor:
    return torch.zeros(shape, dtype=dtype, device=device) if gradient is None else gradient


class _SavingEntry(TensorEntry):
    def __init__(self, instance: ModuleInstance, numbers: dict[str, int], name: str) -> None:
        super().__init__(instance, numbers[f"{name}.saving"])
        self.name, self.weights, self._plain_number = name, instance.weights, numbers[name]
        self.backwards: dict[int, _Backward] = {}
        for (signature, _), indices in zip(self.sites, self.groups, strict=True):
            for index in indices:
                about = self.variants[index]["structure"]["backward"]
                outputs = [set(gradient["outputs"]) for gradient in about["gradients"]]
                kinds = signature.kinds + "t" * (len(set().union(*outputs)) + 1)
                site, weights_site = (
                    None if n is None else self.new_site(n, [index], kinds)
                    for n in map(numbers.get, (f"{name}.backward", f"{name}.backward_weights"))
                )
                sources = [gradient["of"] for gradient in about["gradients"]]
                self.backwards[index] = _Backward(
                    self, sources, outputs, about["reads"], site, weights_site
                )

    def run(self, site: Any, inputs: list[Any]) -> Any:
        number, *results = self.instance.run(self.number, self.call_site, site, inputs)
        for index in self.variants[number]["written_inputs"]:
            if inputs[index].requires_grad:
                name = self.variants[number]["inputs"][index]["name"]
                raise Error(f"{self.name} wrote to {name}, which requires a gradient")
        backward = self.backwards[number]
        sources = [
            inputs[s] if isinstance(s, int) else self.weights.get(s) for s in backward.sources
        ]
        # A Python float is an input too, but can have no gradient.
        sources = [x if isinstance(x, torch.Tensor) else torch.empty(()) for x in sources]
        if any(source.requires_grad for source in sources):
            call = _Call(backward, inputs, results, self.weights)
            results = _Compiled.apply(call, *sources)
        return self.builders[number]((number, *results))

    @functools.cached_property
    def _array_entry(self) -> ArrayEntry:
        """Arrays have no gradients, so nothing is saved."""
        return ArrayEntry(self.instance, self._plain_number)


class _EntryWithoutBackward(TensorEntry):
    """Its results may depend on weights that are being trained."""

    def __init__(self, instance: ModuleInstance, number: int) -> None:
        super().__init__(instance, number)
        self.weights = instance.weights
        if self.name.endswith(".eval"):
            self.name = self.name.replace(".eval", " in eval mode")

    def run(self, site: Any, inputs: list[Any]) -> Any:
        number, *results = self.instance.run(self.number, self.call_site, site, inputs)
        trained = map(self.weights.get, self.weights.trainable)
        tracked = [x for x in (*inputs, *trained) if getattr(x, "requires_grad", False)]
        if tracked and results:
            results = NoGradient.apply(self.name, results, *tracked)
        return self.builders[number]((number, *results))


def training_function(instance: ModuleInstance, name: str) -> Callable[..., Any]:
    """Chooses among the entry's forms by the program's mode, and by whether gradients are on."""
    entries, weights, state = instance.description["entries"], instance.weights, instance.state
    numbers = {entry["name"]: number for number, entry in enumerate(entries)}

    def forms(of: str) -> tuple[Callable[..., Any], Entry]:
        plain = entry_function(TensorEntry(instance, numbers[of]))
        if f"{of}.saving" in numbers:
            return plain, _SavingEntry(instance, numbers, of)
        return plain, _EntryWithoutBackward(instance, numbers[of])

    def writes_of(of: str) -> list[Writes]:
        variants = entries[numbers[of]]["variants"] if of in numbers else ()
        return [state.writes_of(variant) for variant in variants]

    mode, as_built = built_mode(entries[numbers[name]]), forms(name)
    evaluating = forms(f"{name}.eval") if f"{name}.eval" in numbers else None
    draws_as_built = any(
        SEED in writes for each in (name, f"{name}.saving") for writes in writes_of(each)
    )
    # A file of the first release does not say what an entry writes.
    draws_in_eval = any(writes.get(SEED) == "in_place" for writes in writes_of(f"{name}.eval"))

    @functools.wraps(as_built[0])
    def function(*args: Any, **kwargs: Any) -> Any:
        chosen = as_built if mode is None or mode == instance.mode.name() else evaluating
        if chosen is None:
            raise wrong_mode(name, mode)
        weights.order_before((args, kwargs))
        if draws_as_built if chosen is as_built else draws_in_eval:
            state.reseed()
        if not torch.is_grad_enabled():
            return chosen[0](*args, **kwargs)
        weights.push()
        weights.check_frozen()
        state.check_detached()
        return chosen[1].call(args, kwargs)

    return function
