"""The entries that run the model."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers.generation.utils import ALL_CACHE_NAMES

from .caches import StoredCache, room_for
from .probe import Probe
from .settings import Caching

# The caches that `generate` passes on under another name.
_RENAMED = dict.fromkeys(("mems", "past_buckets_states"), "past_key_values")


class Steps(nn.Module):
    """Without caching, each step is given all of the tokens so far, at position 0."""

    model: Any
    states: Tensor

    def __init__(
        self,
        model: Any,
        probe: Probe,
        context: int,
        sources: int,
        caching: Caching,
        extras: tuple[str, ...],
    ) -> None:
        super().__init__()
        # Not as a submodule: this one is the model's, so that weights keep their names.
        vars(self)["model"] = model
        self.context, self.first_token = context, probe.tokens[0]
        self.caching, self.extras = caching, extras
        # What OwnCacheSteps leaves for its next step.
        self.kept: dict[str, Any] = {}
        self.encoder_output_type, caches = probe.encoder_output_type, caching is Caching.ANY_START
        self.arguments: dict[str, Any] = {"use_cache": caching is not Caching.NONE}
        if "logits_to_keep" in inspect.signature(model.forward).parameters:
            self.arguments["logits_to_keep"] = 1
        self.own = StoredCache(probe.self_cache, context) if caches else None
        self.cross = None
        if probe.states is not None:
            self.register_buffer("states", room_for(probe.states, sources), persistent=False)
            self.cross = StoredCache(probe.cross_cache, sources) if caches else None

    def _scores(self, **arguments: Any) -> Tensor:
        logits: Tensor = self.model(**arguments, **self.arguments, return_dict=True).logits
        return logits[0, -1].float()

    def _extras(self, ids: Tensor, position: int) -> dict[str, Tensor]:
        arguments, end = {}, position + ids.shape[1]
        if "position_ids" in self.extras:
            arguments["position_ids"] = torch.arange(position, end)[None]
        if "attention_mask" in self.extras:
            arguments["attention_mask"] = ids.new_ones((1, end))
        return arguments

    def _encoded(self, source_length: int) -> Any:
        return self.encoder_output_type(last_hidden_state=self.states[:, :source_length])

    def _past(self, ids: Tensor, position: int, source_length: int | None = None) -> dict[str, Any]:
        if position + ids.shape[1] > self.context:
            raise ValueError("the context is full")
        if self.own is None:
            return {}
        past = self.own.filled(position)
        if self.cross is not None and source_length is not None:
            past = EncoderDecoderCache(past, self.cross.filled(source_length))
        return {"past_key_values": past}

    def causal_step(self, ids: Tensor, position: int) -> Tensor:
        """Scores the token after `ids`, which follow the first `position` tokens of the cache."""
        past = self._past(ids, position)
        return self._scores(input_ids=ids, **past, **self._extras(ids, position))

    def decoder_step(self, ids: Tensor, position: int, source_length: int) -> Tensor:
        encoded, past = self._encoded(source_length), self._past(ids, position, source_length)
        return self._scores(decoder_input_ids=ids, encoder_outputs=encoded, **past)

    def encode(self, source: Tensor) -> int:
        """Keeps what the decoder reads of the source, and returns its `source_length`."""
        source = source.to(self.states.dtype) if source.is_floating_point() else source
        arguments = {self.model.main_input_name: source}
        if not source.is_floating_point():
            arguments["attention_mask"] = torch.ones_like(source)
        states = self.model.get_encoder()(**arguments, return_dict=True).last_hidden_state
        self.states[:, : states.shape[1]] = states
        if self.cross is not None:
            # Only the decoder knows its projections. The compiler drops the rest of this step.
            self._scores(
                decoder_input_ids=torch.full((1, 1), self.first_token),
                encoder_outputs=self.encoder_output_type(last_hidden_state=states),
                past_key_values=EncoderDecoderCache(DynamicCache(), self.cross.filled(0)),
            )
        length: int = states.shape[1]
        return length


class OwnCacheSteps(Steps):
    """Steps as `generate` does, with whatever cache the model returns. That is state that grows."""

    def _next(self, ids: Tensor, position: int, **arguments: Any) -> Tensor:
        is_first, kept = position == 0, self.kept
        kept["tokens"] = tokens = ids if is_first else torch.cat([kept["tokens"], ids], dim=1)
        inputs = self.model.prepare_inputs_for_generation(
            tokens,
            next_sequence_length=None if is_first else 1,
            is_first_iteration=is_first,
            **({} if is_first else kept["cache"]),
            **self._extras(tokens, 0),
            **self.arguments,
            **arguments,
        )
        outputs = self.model(**inputs, return_dict=True)
        names = [name for name in ALL_CACHE_NAMES if name in outputs][:1]
        kept["cache"] = {_RENAMED.get(name, name): outputs[name] for name in names}
        logits: Tensor = outputs.logits
        return logits[0, -1].float()

    def causal_step(self, ids: Tensor, position: int) -> Tensor:
        return self._next(ids, position)

    def decoder_step(self, ids: Tensor, position: int, source_length: int) -> Tensor:
        return self._next(ids, position, encoder_outputs=self._encoded(source_length))
