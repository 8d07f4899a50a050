"""Sizes in Python: arithmetic, branches, guards, and arguments that are not tensors."""

import collections
import dataclasses
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from tests.capture.expected import expect

TWO = {"S": (1, 64), "T": (1, 64)}


@expect(variants=2, at=(1, 8, 9, 100))
def branches_on_a_size(x):
    return x * 2 if x.shape[0] > 8 else x + 1


@expect(variants=1)
def branch_that_changes_nothing(x):
    is_causal = len(x) > 1 and x is None
    return -x if is_causal else x * 2


@expect(variants=2)
def comparison_as_a_flag(x):
    return F.scaled_dot_product_attention(x[None], x[None], x[None], is_causal=len(x) > 3)


@expect(dims={"T": (0, 9)}, variants=3, at=(0, 1, 2, 9))
def sizes_zero_and_one(x):
    if len(x) == 0:
        return x.sum() + 7
    return x.squeeze().sum(0).sum()


@expect("forward(x: f32[T, 2, 6, 6])", dims={"T": (0, 8)}, at=(0, 1, 2, 7))
class ConvolutionOfAnyBatch(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.MaxPool2d(2), nn.Flatten())


@expect(variants=1)
def arithmetic_on_sizes(x):
    n = int(x.size(0))
    scale = math.log(n + 1) / math.sqrt(n) + float(n) ** -0.5 + 0.99**n
    whole, rest = divmod(n, 3)
    return (
        x[: max(1, n // 2)] * scale + whole * rest + min(n, 5),
        x[math.ceil(n / 4) :],
        n,
        n / 2,
        n > 3,
    )


@expect(variants=2, at=(1, 4, 5, 7, 13, 14, 15, 35, 4095))
def fraction_of_a_size(x):
    return x[: int(len(x) * 0.8)], x[round(len(x) / 2) :] * (2 if len(x) * 0.3 > 4 else 1)


@expect("forward(x: f32[2*T + 1], y: f32[T])", variants=1)
def derived_size(x, y):
    return x[1::2] + y


@expect(variants=1, at=(4, 8, 64))
def needs_a_multiple(x):
    return x.view(len(x) // 4, 4, 3).sum(1)


@expect("forward(a: f32[S], b: f32[T])", dims=TWO, at=(1, 5, {"S": 1, "T": 4}, {"S": 4, "T": 1}))
def broadcasts_or_matches(a, b):
    return a + b


@expect("forward(a: f32[S], b: f32[T])", dims=TWO, at=(1, 5, {"S": 7, "T": 4}, {"S": 2, "T": 4}))
def compares_two_sizes(a, b):
    if len(a) > len(b):
        a, b = b, a
    return F.pad(a, (0, len(b) - len(a))) - b


@expect(
    refusal=r"ValueError: too long; leave these sizes out of --dim.*Not covered: T = 101\.\.4096"
)
def rejects_a_part_of_its_range(x):
    if len(x) > 100:
        raise ValueError("too long")  # here
    return x


@expect(refusal=r"tensor's value.*Not covered: T = 9\.\.4096")
def one_side_cannot_be_compiled(x):
    if len(x) > 8:
        return x * len(str(x.sum().item()))  # here
    return x


@expect(refusal="needs T as a plain Python number")
def size_as_a_key(x):
    return x * {777: 2}.get(len(x), 1)  # here


@expect(refusal="needs T as a plain Python number")
def size_as_text(x):
    return x * (2 if str(x.shape[0]) == "777" else 1)  # here


@expect("forward(x: f32[T, 3], scale: float, shift: int in -5..5, negate: bool)", variants=2)
def scalar_arguments(x, scale, shift, negate):
    return (-x if negate else x) * scale + shift / (scale + 1)


@expect(
    "forward(mode = 'tanh', pair: (f32[T], f32[T]), table: {b: i64[2], a: [f32[]]}, mask: None)"
)
def structured_arguments(pair, table, mask=None, *, mode="relu"):
    return {"y": getattr(torch, mode)(pair[0] - pair[1]), "z": [table["a"][0] * table["b"], mask]}


Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass
class Result:
    pair: Pair
    extra: torch.Tensor | None = None


@expect()
def structured_results(x):
    return Result(Pair(x.amin(), x.amax())), x.topk(2), x, x[0]


@expect("forward(x: f32[T, 3], cache: [f32[3]])", refusal="changes the container cache")
def changes_its_arguments_list(x, cache):
    cache.append(x)


@expect()
def item_in_arithmetic(x):
    return x / (x.abs().max().item() + 1), float(x.max())


@expect()
def constants_decide(x):
    widths = torch.tensor([1, 2])
    first, rest = x.split(widths.tolist(), 1)
    return first * int(widths.sum()) if widths.max() > 1 else rest


@expect(variants=1, at=(1, 2, 7, 8, 9, 1024))
def other_functions_of_a_size(x):
    n = len(x)
    ints = (n - 1).bit_length(), math.isqrt(n), int(np.minimum(n, 5))
    floats = math.log(n, 3), float(np.cos(n / 7)), float(np.power(n, 0.5))
    return ints, floats, x.long() * np.floor(n / 2), torch.cat((x,) * min(n, 9) + min(n, 9) * (x,))


@expect(dims={"T": (1, 99)}, variants=1)
def functions_that_take_plain_numbers(x):
    n = len(x)
    return (
        (x @ x.T).fill_diagonal_(0),
        F.one_hot(x.argmax(0), n),
        torch.triu_indices(n, n, 1),
        torch.tril_indices(n, n),
        torch.hann_window(n),
        torch.hamming_window(n, periodic=False),
        torch.logspace(0, 1, n),
        torch.linspace(start=0, end=1, steps=n + 1),
        F.adaptive_avg_pool1d(x, n),
        torch.max_pool1d(x.T, n),
        F.scaled_dot_product_attention(x[None], x[None], x[None], scale=1 / n),
    )


@expect(variants=1)
def numpy_masks_and_positions(x):
    n = len(x)
    mask = torch.from_numpy(np.triu(np.ones((1, n, n)), k=1).astype("uint8")) == 0
    angles = np.arange(n)[:, None] / np.power(100, np.arange(4) // 2)
    angles[:, 0::2] = np.sin(angles[:, 0::2])
    angles *= n
    assert isinstance(angles, np.ndarray)
    grid = torch.as_tensor(np.stack(np.meshgrid(np.linspace(-1, 1, n), np.arange(2))))
    band = torch.FloatTensor(np.concatenate([np.eye(n, k=1) > 0, np.zeros((1, n), np.int8)]))
    return mask, torch.tensor(angles), grid, band, x[np.arange(n), 0]


@expect(refusal="values of a NumPy array")
def numpy_beyond_that(x):
    return x * np.median(np.arange(len(x)))  # here


@expect(
    "forward(x: f32[2, H, W])",
    dims={"H": (1, 64), "W": (1, 64)},
    at=(1, 4, {"H": 5, "W": 14}),
    variants=1,
)
def windows_of_a_padded_image(x):
    x = F.pad(x, (0, -x.shape[2] % 4, 0, (4 - x.shape[1] % 4) % 4))
    _, height, width = x.shape
    windows = x.view(2, height // 4, 4, width // 4, 4).transpose(2, 3).reshape(-1, 16)
    batch = int(len(windows) / (height * width / 4 / 4))
    return windows.softmax(1).view(batch, height // 4, width // 4, -1)


@expect("forward(x: f32[1, H, W])", dims={"H": (8, 4096), "W": (8, 4096)}, at=(8, 13), variants=1)
def pyramid_of_an_image_of_very_many_sizes(x):
    window = [math.ceil(size / 2) for size in x.shape[1:]]
    return F.max_pool2d(x, window, window, [size % 2 for size in x.shape[1:]]).view(1, 4)


@expect("forward(x: f32[T, 6], ends: i64[T, 2] in -8..8)", loops=2)
def slices_that_end_at_values(x, ends):
    y = x.clone()
    for i, (first, stop) in enumerate(ends):
        y[i, first:stop] = 0
    y[..., None][..., : ends[0, 0], :] = x.sum()
    return y, torch.stack([x[i, n % 6] for i, n in enumerate(ends[:, 0].tolist())])


@expect(dims={"T": (1, 40)}, at=tuple(range(5, 41, 5)))
def floats_round_at_each_step(x):
    n = len(x)
    return math.ceil(n * 0.1 * 3), math.ceil(0.1 * n + 0.2 * n)


@expect("forward(x: f32[S, T])", dims=TWO, at=(1, 3, {"S": 7, "T": 9}), variants=1)
def exact_floats_of_two_sizes(x):
    return x.flatten()[: math.ceil(1.25 * len(x) * x.shape[1] / 4 + 0.5)]


@expect(dims={"T": (1, 40)}, variants=1, at=(1, 2, 3, 7, 10, 29, 40))
def ranges_with_floats_for_ends(x):
    n = len(x)
    return (
        torch.arange(n / 3),
        torch.arange(0, 1, 1 / n),
        torch.arange(n * 0.3, n + 2, 0.5),
        torch.arange(float(n), -3, -1, dtype=torch.int64),
    )


@expect(refusal="needs a tensor's value")
def range_up_to_a_computed_float(x):
    return torch.arange(x.abs().max() + 2)  # here


@expect(dims={"T": (1, 40)}, refusal="needs T as a plain")
def size_that_is_undefined_at_one_length(x):
    return torch.arange(int(20 / (len(x) - 0.3 * 30) % 7))  # here


@expect(dims={"T": (1, 40)}, variants=1, at=(1, 2, 3, 7, 10, 29, 40))
def divisions_of_floats(x):
    n, value = len(x), x[0, 0].item()
    sized = x[: int(n // 0.1) - 9 * n + 1]
    return n // 0.1, n // -0.3, 7.5 // n, n / 2 % 1.5, -n % 0.3, value // 0.1, value % -2, sized


@expect("forward(x: f32[S, T])", dims=TWO, at=(1, 2, 3, {"S": 5, "T": 7}), variants=1)
def divisions_that_do_not_simplify(x):
    s, t = x.shape
    return s * (2 * t + 2) % 6, abs(4 * t - 16) % 50, t // 2 // -3, -(t // 4 // -s)


@expect()
def numpy_floats_make_tensors_of_doubles(x):
    root = np.sqrt(len(x))
    return torch.tensor([1 / root, 1]), torch.tensor(float(root)), torch.tensor(np.ceil(root) * 2)


@expect(variants=1)
def numpy_ints_divide_into_doubles(x):
    n = len(x)
    ints = np.floor(n), np.maximum(n, 2), np.abs(n), np.prod(x.shape), np.int64(3) * n
    return [torch.tensor(k / 7) for k in (*ints, int(np.abs(n)))], torch.tensor(np.abs(n))


@expect(refusal="needs T as a plain")
def narrow_numpy_floats_round_otherwise(x):
    return x[: int(np.float32(0.7) * len(x))]  # here


@expect(variants=2, assumes={"contiguous": [0]})
def asks_whether_it_is_contiguous(x):
    return x if x.T.is_contiguous() else -x


@expect(loops=1)
def updates_through_masks(x):
    nearest, counts, key = torch.ones(3), {"turns": 0}, "turns"
    for row in x:
        is_nearer = row < nearest
        nearest[is_nearer] = row[is_nearer]
        counts[key] += 1
    y, rows = x.clone(), x[:, 0] > 0
    y[y < 0] *= 0.5
    y[~rows] -= 2
    return nearest, y, counts[key]
