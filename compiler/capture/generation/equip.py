"""Adds the generator's entries to a model, and checks them against its own `generate`."""

import itertools
import sys
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from ..base.errors import Kind, Refusal, describe
from .positions import choose_context, fix_frequencies, shortened, windows
from .probe import Probe, some_tokens
from .settings import Caching, Settings, check_supported
from .steps import OwnCacheSteps, Steps

# What a model may need beside its tokens, as its `generate` would pass it.
_EXTRAS = ((), ("position_ids",), ("attention_mask",), ("position_ids", "attention_mask"))


class Source(NamedTuple):
    """The encoder's input: its type as an entry spells it, and its largest shape."""

    type: str
    shape: tuple[int, ...]
    is_fixed: bool = False


class Declaration(NamedTuple):
    """What a user would write for a `torch_export`."""

    entries: list[str]
    dims: list[str]
    max_state_length: int


def _usual_source(model: Any) -> Source:
    config = model.get_encoder().config
    if model.main_input_name == "pixel_values" and hasattr(config, "image_size"):
        side = config.image_size
        shape = (1, config.num_channels, *((side, side) if isinstance(side, int) else side))
    elif hasattr(config, "num_mel_bins") and hasattr(config, "max_source_positions"):
        shape = (1, config.num_mel_bins, 2 * config.max_source_positions)
    else:
        raise Refusal(
            f"the shape of the encoder's {model.main_input_name} is not known",
            "give it in {encoder_input}, as in f32[1, N], with its ranges in {dims}",
            kind=Kind.DECLARATION,
        )
    return Source(f"f32{list(shape)}", shape, is_fixed=True)


def _agrees(steps: Steps, probe: Probe, dtype: torch.dtype) -> bool:
    """Token by token, and then with several tokens after a part of the cache if it allows."""
    source_length = () if probe.source is None else (steps.encode(probe.source),)
    step: Any = steps.causal_step if probe.source is None else steps.decoder_step
    first, last = len(probe.prompt), len(probe.tokens)
    spans = [(0, first), *((n, n + 1) for n in range(first, last))]
    for start, end in [*spans, (0, first) if steps.caching is Caching.ONE_ANSWER else (1, last)]:
        position = 0 if steps.caching is Caching.NONE else start
        found = step(torch.tensor([probe.tokens[position:end]]), position, *source_length)
        expected = probe.logits[end - first]
        # The same operators run on other strides, so half of the digits is ample room.
        room = torch.finfo(dtype).eps ** 0.5 * float(expected[expected.isfinite()].std())
        if not torch.isclose(found, expected, rtol=0, atol=room).all():
            return False
    return True


def _checked_steps(model: Any, probe: Probe, context: int, sources: int) -> Steps:
    cause = "it gives other scores than its `generate` does"
    ways = [Caching.ANY_START] * probe.has_plain_cache + [Caching.ONE_ANSWER, Caching.NONE]
    for caching, extras in itertools.product(ways, _EXTRAS if probe.source is None else [()]):
        kind = OwnCacheSteps if caching is Caching.ONE_ANSWER else Steps
        steps = kind(model, probe, context, sources, caching, extras).eval()
        try:
            if _agrees(steps, probe, model.dtype):
                return steps
        except (TypeError, ValueError, AssertionError, AttributeError, RuntimeError) as error:
            cause = cause if extras else describe(error)
    raise Refusal(
        f"{type(model).__name__} cannot be run from its tokens alone: {cause}",
        "export a method of your own that takes one step",
    )


def _check_windows(model: Any, steps: Steps, source: Tensor | None, context: int) -> None:
    """The cache keeps all keys, so the model's masks must hide those outside a window."""
    if not (sizes := windows(model, context)):
        return
    with shortened(model, sizes):
        if _agrees(steps, Probe(model, source), model.dtype):
            return
    window = min(sizes.values())
    raise Refusal(
        f"{type(model).__name__} has a window of {window} tokens that its masks ignore",
        f"set {{context}} to at most {window}",
    )


def _example(model: Any, source: Source | None) -> Tensor | None:
    if not model.config.is_encoder_decoder:
        return None
    if source is None:
        return torch.tensor([some_tokens(model, 5)])
    return torch.arange(float(torch.Size(source.shape).numel())).sin().reshape(source.shape)


@torch.no_grad()
def equip(model: Any, context: int, source: Source | None) -> Declaration:
    if not isinstance(model, transformers.PreTrainedModel) or not model.can_generate():
        raise Refusal(
            f"a {type(model).__name__} is no model of transformers that can generate",
            "have {model} return one, as AutoModelForCausalLM does",
            kind=Kind.DECLARATION,
        )
    model.eval()
    check_supported(model.generation_config)
    context = choose_context(model, context)
    has_encoder = model.config.is_encoder_decoder
    if has_encoder and model.main_input_name != "input_ids":
        source = source or _usual_source(model)
    elif source is not None:
        raise Refusal("this model reads tokens", "leave out {encoder_input}", kind=Kind.DECLARATION)
    probe = Probe(model, _example(model, source))
    fix_frequencies(model)
    sources = context if source is None or probe.states is None else probe.states.shape[1]
    steps = _checked_steps(model, probe, context, sources)
    _check_windows(model, steps, probe.source, context)
    for buffer in steps.buffers():
        buffer.zero_()
    has_cache = steps.own is not None or bool(steps.kept.get("cache"))
    steps.kept.clear()
    # Capture sees changes only in what it reaches without passing its own classes.
    vars(model)["generator_past"] = steps.kept
    model.generator_state = steps
    if not has_cache:
        print(
            f"ingot: {type(model).__name__} has no cache that can be kept, so its generator "
            "reads all of its tokens again for each new one",
            file=sys.stderr,
        )
    decoder_prompt = probe.prompt if has_encoder else []
    settings = Settings(model.generation_config, context, steps.caching, decoder_prompt)
    vars(model)["generator_settings"] = settings.tensors
    vars(model)["generator_step"] = steps.decoder_step if has_encoder else steps.causal_step
    if has_encoder:
        vars(model)["generator_encode"] = steps.encode
    return _declaration(steps, len(probe.logits[0]), source, sources)


def _declaration(steps: Steps, vocabulary: int, source: Source | None, sources: int) -> Declaration:
    context, has_encoder = steps.context, steps.model.config.is_encoder_decoder
    more = ", source_length: sources" * has_encoder

    def step(tokens: str, position: str) -> str:
        ids = f"i64[1, {tokens}] in 0..{vocabulary - 1}"
        return f"generator_step(ids: {ids}, position: {position}{more})"

    entries = ["generator_settings()", step("tokens", "cached")]
    most_cached = context - 1 if steps.caching is Caching.ANY_START else 0
    dims, max_state_length = [f"tokens=1..{context}", f"cached=0..{most_cached}"], 0
    if steps.caching is Caching.ONE_ANSWER:
        entries.append(step("1", "later"))
        dims.append(f"later=1..{context - 1}")
        # Some models add a token of their own.
        max_state_length = max(context, sources) + 1
    if has_encoder:
        ids = f"i64[1, sources] in 0..{_source_tokens(steps.model) - 1}" if not source else ""
        entries.append(f"generator_encode(source: {source.type if source else ids})")
        dims.append(f"sources={sources if source and source.is_fixed else 1}..{sources}")
    return Declaration(entries, dims, max_state_length)


def _source_tokens(model: Any) -> int:
    encoder = model.get_encoder()
    owner = encoder if isinstance(encoder, transformers.PreTrainedModel) else model
    return len(owner.get_input_embeddings().weight)
