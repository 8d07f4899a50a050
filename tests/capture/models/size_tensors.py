"""Sizes that pass through tensors, and tensors' values that are used as sizes."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from tests.capture.expected import expect

IMAGE = {"dims": {"H": (4, 64), "W": (4, 64)}, "at": (4, 7, {"H": 9, "W": 64}, {"H": 63, "W": 12})}
PADDED = "forward(x: f32[T, 3], lengths: i64[3] in 1..99)"


@expect("forward(x: f32[H, W])", variants=1, **IMAGE)
def arithmetic_on_a_tensor_of_sizes(x):
    shapes = torch.tensor([x.shape, x[::2, 1:].shape])
    starts = shapes.prod(1).cumsum(0)
    (rows, columns), _ = (shapes // 2).tolist()
    return x[:rows, :columns], torch.arange(starts[1]), x.flatten()[: shapes.amin()]


@expect(variants=1, at=(1, 2, 4, 5, 6, 11, 4096))
class PadsByTensorsOfItsStride(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("stride", torch.tensor(5), persistent=False)

    def forward(self, x):
        frames = torch.ceil((len(x) - self.stride) / self.stride + 1).long()
        return F.pad(x, (0, 0, 0, frames * self.stride - len(x))).view(-1, 15)


@expect(refusal="Python uses the value of|tensor's value")
class ChangesItsStride(PadsByTensorsOfItsStride):
    def forward(self, x):
        y = super().forward(x)
        self.stride += 5
        return y


@expect(dims={"T": (1, 4096)}, at=(2, 1300, 1700), skipped=None)
def a_tensor_of_sizes_wraps(x):
    cubes = torch.tensor(len(x), dtype=torch.int32)
    return x if cubes * cubes * cubes > 0 else -x


def with_a_full_row(x, lengths):
    lengths = lengths.clamp(max=len(x))
    lengths[1] = len(x)
    return lengths


@expect(PADDED, variants=1)
def masks_up_to_the_longest(x, lengths):
    lengths = with_a_full_row(x, lengths)
    is_padding = torch.arange(lengths.max())[:, None] >= lengths
    return sum(x.masked_fill(is_padding, 0))


@expect("forward(x: f32[T, B], lengths: i64[B] in 1..99)", dims={"T": (1, 99), "B": (2, 99)})
def masks_up_to_the_longest_of_a_list(x, lengths):
    lengths = with_a_full_row(x, lengths).tolist()
    return x * (torch.arange(max(lengths))[:, None] < torch.LongTensor(lengths))


@expect(PADDED)
def cuts_at_the_longest(x, lengths):
    return x[: lengths.max()]


@expect(PADDED)
class PacksByAnArray(nn.GRU):
    def __init__(self):
        super().__init__(1, 2)

    def forward(self, x, lengths):
        lengths = with_a_full_row(x, lengths).cpu().numpy()
        return super().forward(pack_padded_sequence(x[..., None], lengths, enforce_sorted=False))[1]


@expect("forward(x: f32[1, 2, H, W])", variants=1, **IMAGE)
def scales_by_factors_from_sizes(x):
    factors = [(size // 2 + 0.1) / 3 for size in x.shape[2:]]
    return (
        F.interpolate(x[..., :3, :3], scale_factor=factors, mode="bicubic"),
        F.interpolate(x[..., :3, :3], scale_factor=factors, mode="bilinear"),
        F.interpolate(x[..., :3, :3], scale_factor=max(x.shape[2:]) // 3),
    )


@expect(variants=1)
def numpy_scalars_of_a_size(x):
    return F.pad(x, (0, 0, 0, np.ceil(len(x) / 8).astype(int).item() * 8 - len(x)))
