"""Scaled dot-product attention."""

import math

import torch

from ..ir.nodes import Shape
from ..sizes.arithmetic import floor_div
from .array import Array, Operand
from .normalization import safe_softmax
from .products import matmul
from .randomness import dropped
from .registry import Call, lowers
from .shapes import joint_shape, match, replaced


@lowers("scaled_dot_product_attention", infers_types=True)
def _attention(
    call: Call,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    dropout: float,
    causal: Operand,
    scale: Operand,
    grouped: bool,
) -> Array:
    builder, dtype = call.builder, query.dtype
    if not dtype.is_floating_point or key.dtype != dtype or value.dtype != dtype:
        raise RuntimeError("query, key and value must have one floating-point type")
    if min(query.rank, key.rank, value.rank) < 2 + grouped:
        raise RuntimeError("query, key and value have too few dimensions")
    match(builder, query.shape[-1], key.shape[-1], "the widths of query and key")
    match(builder, key.shape[-2], value.shape[-2], "the lengths of key and value")
    if grouped:
        key, value = _repeat_heads(key, query), _repeat_heads(value, query)
    batch = joint_shape(builder, [x.shape[:-2] for x in (query, key, value)])
    q, k, v = (x.widen().broadcast((*batch, *x.shape[-2:])) for x in (query, key, value))
    if scale is None and isinstance(q.shape[-1], int):
        scale = 1 / math.sqrt(max(q.shape[-1], 1))
    if not isinstance(scale, int | float):
        q *= (
            1 / q.filled(q.shape[-1]).apply("sqrt") if scale is None else call.array(scale, q.dtype)
        )
        scale = 1.0
    bias = None if mask is None else _as_bias(mask, q, (*q.shape[:-1], k.shape[-2]))
    is_causal = builder.holds(causal)
    if q.dtype == torch.float32 and dropout == 0:
        return _fused(q, k, v, bias, is_causal, float(scale)).cast(dtype)
    return matmul(dropped(_weights(q, k, bias, is_causal, float(scale)), dropout), v).cast(dtype)


def _repeat_heads(x: Array, query: Array) -> Array:
    axis, heads = x.rank - 3, query.shape[-3]
    copies = floor_div(heads, x.shape[axis])
    match(x.builder, copies * x.shape[axis], heads, "the query's heads and a multiple of the key's")
    spread = x.unsqueeze(axis + 1).broadcast(replaced(x.shape, axis, x.shape[axis], copies))
    return spread.reshape(replaced(x.shape, axis, heads))


def _as_bias(mask: Array, q: Array, shape: Shape) -> Array:
    if mask.dtype == torch.bool:
        return mask.select(q.filled(0), -math.inf).broadcast(shape)
    if not mask.dtype.is_floating_point:
        raise RuntimeError(f"an attention mask must be boolean or floating-point, not {mask.dtype}")
    return mask.cast(q.dtype).broadcast(shape)


def _fused(q: Array, k: Array, v: Array, bias: Array | None, causal: bool, scale: float) -> Array:
    def with_heads(x: Array) -> Array:
        return x.unsqueeze(x.rank - 2).flatten(0, -3) if x.rank < 4 else x.flatten(0, -3)

    queries, *others = (with_heads(x).transpose(1, 2) for x in (q, k, v))
    if bias is not None:
        others.append(with_heads(bias))
    shape = (*queries.shape[:-1], v.shape[-1])
    mixed = queries.emit("attention", others, shape, [int(causal)], repr(scale))
    return mixed.transpose(1, 2).reshape((*q.shape[:-1], v.shape[-1]))


def _weights(q: Array, k: Array, bias: Array | None, causal: bool, scale: float) -> Array:
    scores = matmul(q, k.transpose()) * scale
    if bias is not None:
        scores += bias
    if causal:
        visible = scores.positions(scores.rank - 1) <= scores.positions(scores.rank - 2)
        scores = visible.select(scores, -math.inf)
    return safe_softmax(scores, [-1])
