"""The fused operators behind the inference fast paths of attention and of the encoder layer."""

import math

import torch

from .decompositions import decomposes

Tensor = torch.Tensor
F = torch.nn.functional

# The `mask_type` of a mask of the shape `[batch, keys]`.
KEY_PADDING = 1


@decomposes("_native_multi_head_attention")
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    """A mask hides each place where it is not 0, even one of floats. A hidden row is NaN."""
    if query is key and key is value:
        parts = list(F.linear(query, in_weight, in_bias).chunk(3, -1))
    else:
        parts = list(map(F.linear, (query, key, value), in_weight.chunk(3), in_bias.chunk(3)))
    q, k, v = (part.unflatten(-1, (heads, width // heads)).transpose(1, 2) for part in parts)
    weights = hidden = None
    if mask is not None:
        is_padding = mask_type == KEY_PADDING and mask.dim() == 2
        hidden = (mask.unsqueeze(1).unsqueeze(1) if is_padding else mask).bool()
    if need_weights:
        scores = (q * (1 / math.sqrt(width // heads))) @ k.transpose(2, 3)
        weights = (scores if hidden is None else scores.masked_fill(hidden, -math.inf)).softmax(-1)
        mixed = weights @ v
    elif hidden is None:
        mixed = F.scaled_dot_product_attention(q, k, v)
    else:
        mixed = F.scaled_dot_product_attention(q, k, v, ~hidden)
        mixed = mixed.masked_fill(hidden.all(-1, keepdim=True), math.nan)
    result = F.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias)
    if weights is None:
        return result, None
    return result, weights.sum(1) / heads if average_weights else weights


@decomposes("_transformer_encoder_layer_fwd")
def _encoder_layer(
    source: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    epsilon: float,
    first_gain: Tensor,
    first_shift: Tensor,
    second_gain: Tensor,
    second_shift: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    """Each residual is added in place, so under autocast the sum has the branch's type."""

    def attend(x: Tensor) -> Tensor:
        weights = in_weight, in_bias, out_weight, out_bias
        options = mask, False, True, mask_type
        return torch._native_multi_head_attention(x, x, x, width, heads, *weights, *options)[0]

    def feed_forward(x: Tensor) -> Tensor:
        wide = F.linear(x, up_weight, up_bias)
        return F.linear(F.gelu(wide) if use_gelu else wide.relu(), down_weight, down_bias)

    x = source
    halves = (attend, first_gain, first_shift), (feed_forward, second_gain, second_shift)
    for branch, gain, shift in halves:
        if norm_first:
            x = branch(torch.layer_norm(x, [width], gain, shift, epsilon)).add_(x)
        else:
            x = torch.layer_norm(branch(x).add_(x), [width], gain, shift, epsilon)
    return x
