"""Loads a model for which the user wrote no code."""

import os
from typing import Any

import torch
import transformers

from ..base.errors import Kind, Refusal

_DTYPES = {"": "auto", "f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
_REMEDY = "make the model in a function, and name that in {model}"


def _model_class(config: Any) -> Any:
    for name in config.architectures or []:
        named = getattr(transformers, name, None)
        if named is not None and named.can_generate():
            return named
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def load_pretrained(name: str, root: str, dtype: str) -> Any:
    """`name` is a folder under `root`, or a model in the Hub's cache."""
    if dtype not in _DTYPES:
        raise Refusal(f"{{dtype}} is {dtype!r}", "choose f32, bf16 or f16", kind=Kind.DECLARATION)
    folder = os.path.join(root, name)
    path = folder if os.path.isdir(folder) else name
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(path, trust_remote_code=False)
    model, report = _model_class(config).from_pretrained(
        path, dtype=_DTYPES[dtype], output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        reason = f"the files have no weights for {missing[0]} of {type(model).__name__}"
        raise Refusal(reason, f"choose a model that generates, or {_REMEDY}", kind=Kind.DECLARATION)
    return model
