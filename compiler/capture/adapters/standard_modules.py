"""The parts of `torch.nn` that a trace would run otherwise than eager, restated."""

import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules import transformer

from ..base.patching import Patch, patched
from ..tracer.autocast import traceable_autocast
from ..tracer.tensors import Traced
from . import packed_sequences, quantized_modules
from .torchscript import calls
from .torchscript.compiling import compiler_patches

Tensor = torch.Tensor

_ENCODE = transformer.TransformerEncoder.forward
_HAS_TORCH_FUNCTION = torch.overrides.has_torch_function


def _is_declared_causal(
    mask: Tensor | None, is_causal: bool | None = None, size: Any = None
) -> bool:
    """Recognising a causal mask only saves time: applied as any other, it gives the same result."""
    return is_causal is True


def _skips_padding(encoder: Any, src: Tensor) -> bool:
    first = encoder.layers[0]
    trains = torch.is_grad_enabled() and any(p.requires_grad for p in first.parameters())
    is_enabled = torch.backends.mha.get_fastpath_enabled() and not torch.is_autocast_enabled()
    fits = getattr(encoder, "use_nested_tensor", False) and src.dim() == 3
    return bool(is_enabled and fits and not first.training and not trains)


def _encode(
    self: Any,
    src: Tensor,
    mask: Tensor | None = None,
    src_key_padding_mask: Tensor | None = None,
    is_causal: bool | None = None,
) -> Tensor:
    """In inference, eager leaves zeros in the padding if all of it is at the ends of rows."""
    padding = src_key_padding_mask
    if padding is not None and mask is not None and _skips_padding(self, src):
        # Eager asks where the padding is before it finds that the mask rules its short cut out.
        with patched([(self, "use_nested_tensor", False)]):
            return _ENCODE(self, src, mask, padding, is_causal)
    if padding is None or mask is not None or is_causal or not _skips_padding(self, src):
        return _ENCODE(self, src, mask, padding, is_causal)
    for layer in self.layers:
        src = layer(src, src_mask=None, is_causal=False, src_key_padding_mask=padding)
    is_padding = padding.bool()
    is_at_ends = (is_padding[:, :-1] <= is_padding[:, 1:]).all()
    src = src.masked_fill((is_padding & is_at_ends).unsqueeze(-1), 0)
    return src if self.norm is None else self.norm(src)


def _has_torch_function(items: Any) -> bool:
    plain = (Tensor, torch.nn.Parameter, Traced, type(None))
    return any(type(item) not in plain for item in items) and _HAS_TORCH_FUNCTION(items)


def _with_fast_path(kind: Any, *masks: str) -> Patch:
    """The tracer's mode turns off the module's fast path, where eager would take it.

    That shows only under autocast, or with a mask: a hidden row is NaN, and floats count as bools.
    """
    forward, signature = kind.forward, inspect.signature(kind.forward)

    @functools.wraps(forward)
    def run(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        if not torch.is_autocast_enabled("cpu") and all(given.get(m) is None for m in masks):
            return forward(*args, **kwargs)
        with patched([(torch.overrides, "has_torch_function", _has_torch_function)]):
            return forward(*args, **kwargs)

    return kind, "forward", run


_FAST_PATHS = [
    _with_fast_path(transformer.TransformerEncoderLayer, "src_mask", "src_key_padding_mask"),
    _with_fast_path(torch.nn.MultiheadAttention, "attn_mask", "key_padding_mask"),
]


@contextmanager
def traceable_modules() -> Iterator[None]:
    patches = [
        (transformer, "_detect_is_causal_mask", _is_declared_causal),
        (transformer.TransformerEncoder, "forward", _encode),
        *_FAST_PATHS,
        *packed_sequences.PATCHES,
        *quantized_modules.patches(),
        *calls.PATCHES,
    ]
    with patched([*patches, *compiler_patches(patches)]), traceable_autocast():
        yield
