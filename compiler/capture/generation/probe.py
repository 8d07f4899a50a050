"""A short run of the model's own `generate`, which shows what a generator must do."""

import contextlib
from typing import Any

import torch
from torch import Tensor
from transformers import EncoderDecoderCache, LogitsProcessorList, logging

from .caches import is_plain

_STEPS = 4


class _Seen(BaseException):
    """Ends `generate`, which for some models would go on to another segment."""


def some_tokens(model: Any, count: int, first: int = 0) -> list[int]:
    """From the middle of the vocabulary, where special tokens seldom are."""
    size = model.config.get_text_config(decoder=True).vocab_size
    return [size // 4 + 37 * number % (size // 2) for number in range(first, first + count)]


class Probe:
    def __init__(self, model: Any, source: Tensor | None) -> None:
        self.source = source
        # What the decoder had read at its last step, and the logits of each step.
        self.tokens: list[int] = []
        self.logits: list[Tensor] = []
        self.states: Tensor | None = None
        self.encoder_output_type: Any = None
        self._output: Any = None
        self._choices = some_tokens(model, _STEPS, first=_STEPS)
        prompt = torch.tensor([some_tokens(model, _STEPS)]) if source is None else source
        prompt = prompt.to(model.dtype) if prompt.is_floating_point() else prompt
        with contextlib.ExitStack() as stack, contextlib.suppress(_Seen):
            # It would warn about the settings that are overridden here.
            stack.callback(logging.set_verbosity, logging.get_verbosity())
            logging.set_verbosity_error()
            stack.enter_context(model.register_forward_hook(self._note_output))
            if source is not None:
                stack.enter_context(model.get_encoder().register_forward_hook(self._note_states))
            model.generate(
                prompt,
                attention_mask=None if prompt.is_floating_point() else torch.ones_like(prompt),
                logits_processor=LogitsProcessorList([self._choose]),
                max_new_tokens=2 * _STEPS,
                do_sample=False,
                num_beams=1,
                num_return_sequences=1,
                cache_implementation=None,
                use_cache=True,
            )
        cache = getattr(self._output, "past_key_values", None)
        is_pair = isinstance(cache, EncoderDecoderCache)
        self.self_cache: Any = cache.self_attention_cache if cache and is_pair else cache
        self.cross_cache: Any = cache.cross_attention_cache if cache and is_pair else None

    @property
    def prompt(self) -> list[int]:
        return self.tokens[: len(self.tokens) - len(self.logits) + 1]

    @property
    def has_plain_cache(self) -> bool:
        return is_plain(self.self_cache) and (self.source is None or is_plain(self.cross_cache))

    def _note_output(self, _module: Any, _arguments: Any, output: Any) -> None:
        self._output = output

    def _note_states(self, _module: Any, _arguments: Any, output: Any) -> None:
        self.states, self.encoder_output_type = output[0], type(output)

    def _choose(self, ids: Tensor, scores: Tensor) -> Tensor:
        self.tokens = ids[0].tolist()
        self.logits.append(self._output.logits[0, -1].float().clone())
        if len(self.logits) == _STEPS:
            raise _Seen
        forced = torch.full_like(scores, -torch.inf)
        forced[:, self._choices[len(self.logits)]] = 0
        return forced
