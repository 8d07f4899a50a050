"""The entries that run the model."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from .caches import StoredCache, room_for
from .probe import Probe


class Steps(nn.Module):
    """Without `caches`, each step is given all of the tokens so far, at position 0."""

    model: Any
    states: Tensor

    def __init__(
        self,
        model: Any,
        probe: Probe,
        context: int,
        sources: int,
        caches: bool,
        extras: tuple[str, ...],
    ) -> None:
        super().__init__()
        # Not as a submodule: this one is the model's, so that weights keep their names.
        vars(self)["model"] = model
        self.context, self.first_token = context, probe.tokens[0]
        self.extras = extras
        self.arguments: dict[str, Any] = {"use_cache": caches}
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
        arguments, end = self._past(ids, position), position + ids.shape[1]
        if "position_ids" in self.extras:
            arguments["position_ids"] = torch.arange(position, end)[None]
        if "attention_mask" in self.extras:
            arguments["attention_mask"] = ids.new_ones((1, end))
        return self._scores(input_ids=ids, **arguments)

    def decoder_step(self, ids: Tensor, position: int, source_length: int) -> Tensor:
        encoded = BaseModelOutput(last_hidden_state=self.states[:, :source_length])
        past = self._past(ids, position, source_length)
        return self._scores(decoder_input_ids=ids, encoder_outputs=encoded, **past)

    def encode(self, source: Tensor) -> int:
        """Keeps what the decoder reads of the source, and returns its `source_length`."""
        source = source.to(self.states.dtype) if source.is_floating_point() else source
        encoder = self.model.get_encoder()
        states = encoder(**{self.model.main_input_name: source}, return_dict=True).last_hidden_state
        self.states[:, : states.shape[1]] = states
        if self.cross is not None:
            # Only the decoder knows its projections. The compiler drops the rest of this step.
            self._scores(
                decoder_input_ids=torch.full((1, 1), self.first_token),
                encoder_outputs=BaseModelOutput(last_hidden_state=states),
                past_key_values=EncoderDecoderCache(DynamicCache(), self.cross.filled(0)),
            )
        length: int = states.shape[1]
        return length
