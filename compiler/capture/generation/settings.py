"""The model's generation settings, as runtime/generation/settings.cc reads them."""

import enum
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ..base.errors import Refusal

# They change the choice of tokens, and the generator lacks them. Each may have its neutral value.
_LACKED = {
    "compression_ratio_threshold": None,
    "encoder_repetition_penalty": 1,
    "exponential_decay_length_penalty": None,
    "guidance_scale": 1,
    "logprob_threshold": None,
    "no_speech_threshold": None,
    "return_timestamps": False,
    "sequence_bias": None,
    "stop_strings": None,
    "token_healing": False,
    "watermarking_config": None,
}


class Caching(enum.Enum):
    """runtime/generation/settings.h says what each means."""

    NONE = 0
    ANY_START = 1
    ONE_ANSWER = 2


def check_supported(config: Any) -> None:
    for name, neutral in _LACKED.items():
        if getattr(config, name, None) not in (None, neutral):
            raise Refusal(
                f"the model's generation settings have {name}, which the generator lacks",
                f"set generation_config.{name} to None in a function that {{model}} names",
            )


def _listed(tokens: int | Iterable[int] | None) -> list[int]:
    return [] if tokens is None else [tokens] if isinstance(tokens, int) else list(tokens)


def _joined(lists: Iterable[list[int]]) -> list[int]:
    return [token for tokens in lists for token in (*tokens, -1)]


def _choices(config: Any, token: int) -> list[int]:
    """A model that hears several languages says which it heard, unless it was told."""
    languages = sorted((getattr(config, "lang_to_id", None) or {}).values())
    is_told = getattr(config, "language", None) or any(
        forced == token for _, forced in getattr(config, "forced_decoder_ids", None) or []
    )
    return languages if token in languages and not is_told else [token]


class Settings:
    def __init__(
        self, config: Any, context: int, caching: Caching, decoder_prompt: list[int]
    ) -> None:
        ends = _listed(config.eos_token_id)
        banned = [word for word in config.bad_words_ids or [] if word[1:] or word[0] not in ends]
        self._numbers = {
            "context": [context],
            "caching": [caching.value],
            "decoder_prompt": _joined(_choices(config, token) for token in decoder_prompt),
            "end_tokens": ends,
            "banned_sequences": _joined(banned),
            "suppressed": _listed(config.suppress_tokens),
            "suppressed_at_start": _listed(config.begin_suppress_tokens),
            "forced_first": _listed(config.forced_bos_token_id),
            "forced_last": _listed(config.forced_eos_token_id),
            # As in transformers, the second takes the place of the first.
            "min_length": [config.min_length or 0 if config.min_new_tokens is None else 0],
            "min_new_tokens": [config.min_new_tokens or 0],
            "no_repeat_ngram_size": [config.no_repeat_ngram_size or 0],
            "encoder_no_repeat_ngram_size": [config.encoder_no_repeat_ngram_size or 0],
        }
        self._penalty = float(config.repetition_penalty or 1)

    def tensors(self) -> dict[str, Tensor]:
        numbers = {name: torch.tensor(x, dtype=torch.int64) for name, x in self._numbers.items()}
        return numbers | {"repetition_penalty": torch.tensor([self._penalty])}
