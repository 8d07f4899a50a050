"""Small models that reach every kind of CUDA kernel, on both sides of each tile and threshold.

They need only PyTorch, so the same cases run under the emulator and on a real GPU.
"""

import itertools
import re
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn

DTYPES = {
    "f32": torch.float32,
    "f64": torch.float64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i64": torch.int64,
    "i32": torch.int32,
    "u8": torch.uint8,
    "bool": torch.bool,
}
DIMS = {
    "B": (1, 8),
    "M": (0, 80_000),
    "N": (0, 2048),
    "K": (0, 512),
    "R": (1, 80_000),
    "C": (1, 1000),
    "W": (1, 20_000),
    "X": (1, 1_000_000),
    "L": (1, 512),
    "S": (1, 512),
    "H": (7, 64),
    "T": (1, 4096),
}


@dataclass(frozen=True)
class Case:
    name: str
    arguments: str
    sizes: tuple
    kernel: str | None  # Part of the name of a kernel that it must have.
    spoil: object  # Puts special values into the inputs.

    @property
    def entry(self):
        return f"{self.name}({self.arguments})"

    def inputs(self, sizes):
        generator = torch.Generator().manual_seed(0)
        tensors = []
        for dtype, axes in re.findall(r"(\w+)\[(.*?)\]", self.arguments):
            shape = [sizes[n] if n in sizes else int(n) for n in re.findall(r"\w+", axes)]
            values = torch.randn(shape, generator=generator)
            is_float = DTYPES[dtype].is_floating_point
            tensors.append((values if is_float else (values.abs() * 3).floor()).to(DTYPES[dtype]))
        if self.spoil:
            self.spoil(*tensors)
        return tensors


CASES = {}
BLAS_CASES = {}
TRAINING_CASES = {}
TILE_CASES = {}
QUANTIZED_CASES = {}
VALUE_CASES = {}


def case(arguments, *points, kernel=None, spoil=None, into=CASES, **ranges):
    """Runs at each of `points`, and at every combination of `ranges`."""

    def register(method):
        grid = [dict(zip(ranges, at, strict=True)) for at in itertools.product(*ranges.values())]
        sizes = (*points, *grid) if ranges or not points else points
        into[method.__name__] = Case(method.__name__, arguments, sizes, kernel, spoil)
        return method

    return register


def _extremes(x):
    flat = x.view(-1)
    flat[::97] = flat.max()
    flat[5::1013] = float("nan")
    flat[7::1511] = float("inf")
    flat[9::701] = float("-inf")


def _hide_rows(q, k, v, bias):
    bias[..., :70] = float("-inf")
    bias[..., 0, :] = float("-inf")


def _overflow(q, k, v):
    v[0, 0, 0, :2] = torch.tensor([float("inf"), float("nan")])
    q[0, 1, 3, 0] = float("nan")


_HEADS = "q: f32[B, 2, L, 24], k: f32[B, 2, S, 24], v: f32[B, 2, S, 38]"
_GROUPED = "q: bf16[B, 6, L, 96], k: bf16[B, 2, S, 96], v: bf16[B, 2, S, 96]"


class Kernels(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(72, 40)
        self.wide = nn.Linear(36, 1028).half()
        self.stem = nn.Conv2d(3, 10, (5, 3), stride=(2, 1), padding=(2, 0), dilation=(1, 2))
        self.conv = nn.Conv2d(8, 24, 3, padding=1)
        self.narrow_conv = nn.Conv2d(8, 24, 3, padding=1).bfloat16()
        self.table = nn.Embedding(20, 48)
        self.cell = nn.GRUCell(5, 37)
        self.norm = nn.LayerNorm(37)
        self.broad = nn.Parameter(torch.randn(200, 200) / 30)
        self.large = nn.Parameter(torch.randn(340, 340) / 40)
        self.heads = nn.ModuleList(nn.Linear(72, n) for n in (40, 24, 24))
        self.gate = nn.Linear(72, 100, bias=False).bfloat16()
        self.up = nn.Linear(72, 100, bias=False).bfloat16()
        self.long = nn.Linear(4200, 52)
        self.eval()

    @case("x: f32[M], y: f16[M], z: u8[M]", M=[0, 1, 7, 1024, 4099])
    def elementwise(self, x, y, z):
        return (x * y).relu() + z, y * 2, z + 1, x > 0

    @case("x: f32[B, C, 8], y: f32[8]", B=[1, 3], C=[1, 131])
    def views(self, x, y):
        return (x + y).transpose(1, 2).contiguous(), torch.cat([x[..., 1:4], x.flip(2)], 2)

    @case("x: f32[C], y: f64[C]", C=[100], spoil=lambda x, y: x.mul_(1e5))
    def functions(self, x, y):
        small = [f(y.float()) for f in (torch.erf, torch.tanh, torch.expm1, torch.lgamma)]
        return x.sin(), x.fmod(3), (y * 1e12).cos(), y.abs() ** y, y.lgamma(), torch.stack(small)

    @case("x: f32[R, 5]", {"R": 1}, {"R": 70_001})
    def short_rows(self, x):
        return x.softmax(1)

    @case("x: f32[B, C]", B=[1, 7], C=[1, 31, 33, 1000], spoil=_extremes)
    def warp_rows(self, x):
        return x.log_softmax(1), x.amax(1), x.argmax(1), x.argmin(1), (x > 2).any(1)

    @case("x: f32[3, 1], y: f64[1]", {})
    def single_terms(self, x, y):
        return x.argmax(1), *y[0].max(0), y.argmin()

    @case("x: f32[B, W]", B=[1, 2], W=[1, 255, 257, 9001], spoil=_extremes)
    def block_rows(self, x):
        return x.softmax(1), x.argmax(1), x.nan_to_num(0, 0, 0).sum(1)

    @case("x: f16[C, 384]", C=[1, 9])
    def norms(self, x):
        return F.layer_norm(x, [384])

    @case("x: f32[X]", X=[1, 255, 70_001])
    def whole(self, x):
        return x - x.mean(), x.max(), (x < 4).all(), (x > 0).sum()

    @case("x: f32[W, 12]", W=[1, 63, 1030])
    def columns(self, x):
        return x.sum(0), x.amin(0), x.softmax(0)

    @case("x: f32[B, W], n: i32[B, W]", B=[2], W=[1, 32, 100], kernel="scan")
    def scans(self, x, n):
        return x.cumsum(1), n.cumsum(1), x.cummax(1).values, x.cumsum(0)

    @case("x: f32[B, W]", B=[2], W=[1, 2, 37, 2500], kernel="argsort", spoil=_extremes)
    def sorts(self, x):
        return x.argsort(dim=1, stable=True), x.argsort(dim=0, descending=True, stable=True)

    @case("x: f32[B, W]", B=[2], W=[1, 400], kernel="argsort", spoil=_extremes)
    def selects(self, x):
        return x.repeat(1, 3).topk(3).values

    @case("ids: i64[B, L], x: f32[B, L]", B=[3], L=[1, 50], kernel="scatter")
    def indices(self, ids, x):
        return self.table(ids), x.new_zeros(x.shape[0], 20).scatter_add(1, ids, x)

    @case("cache: f32[40, 48], ids: i64[1], position: i64[1]", {}, kernel="assert")
    def written_input(self, cache, ids, position):
        cache[position + 1] = self.table(ids)
        return cache.sum(0)

    @case(
        "a: f32[M, K], b: f32[K, N]",
        *({"M": m, "K": 3, "N": n} for m, n in [(0, 3), (3, 0), (1025, 1540)]),
        {"M": 130, "K": 19, "N": 2047},
        M=[1, 16, 17, 33],
        K=[0, 1, 65, 129],
        N=[5, 33],
        kernel="matmul_large",
    )
    def product(self, a, b):
        return a @ b

    @case("a: f32[R, 3, 4], b: f32[R, 5, 4]", R=[1, 9])
    def batches(self, a, b):
        return a @ b.transpose(1, 2)

    @case("x: f32[B, L, 72], y: f32[B, L, 40]", B=[1, 2], L=[1, 45], kernel="add_mul_erf")
    def epilogue(self, x, y):
        return F.gelu(self.dense(x)) + y

    @case("x: f16[M, 36]", M=[1, 3, 70, 400], kernel="matmul_medium")
    def half_product(self, x):
        return self.wide(x).relu()

    @case("a: bf16[K, L], b: bf16[K, S]", K=[1, 150], L=[5, 41], S=[35])
    def bfloat_product(self, a, b):
        return a.T @ b

    @case("x: f32[B, 72]", B=[1, 2], kernel="and_2_more")
    def siblings(self, x):
        normed = F.rms_norm(x, [72])
        return [head(normed) for head in self.heads]

    @case("x: bf16[M, 72]", M=[1, 2, 1000, 4000], kernel="and_1_more")
    def gated(self, x):
        return F.silu(self.gate(x)) * self.up(x)

    @case("x: bf16[1, 72]", {})
    def crossed_siblings(self, x):
        return self.gate(x).flip(1) * self.up(x)

    @case("x: f32[1, 3, 24]", {}, kernel="matmul_row")
    def row_of_many_norms(self, x):
        return self.dense(x.softmax(2).flatten(1))

    @case("x: f16[1, 1208], a: f16[1208, 24], b: f16[21, 1208]", {}, kernel="matmul_row")
    def row_by_inputs(self, x, a, b):
        return x @ a, x @ b.T, x.float() @ b.float().T / 64

    @case("x: f32[L, 4200]", L=[1, 50], kernel="add_splits")
    def deep_product(self, x):
        return self.long(x).relu()

    @case("x: f32[B, 3, H, 12]", B=[1, 2], H=[7, 12])
    def stem_convolution(self, x):
        return F.max_pool2d(self.stem(x).relu(), 3, 2, 1)

    @case("x: f32[B, 8, 6, 5]", B=[1, 3])
    def convolution(self, x):
        return self.conv(x).mean((2, 3)), self.narrow_conv(x.bfloat16())

    @case(_HEADS, B=[2], L=[1, 33], S=[1, 64, 131], kernel="attention")
    def attention(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v)

    @case("x: f16[1, 2, L, 128]", L=[1, 32, 70, 150], kernel="half_attention")
    def causal(self, x):
        return F.scaled_dot_product_attention(x / 4, x.flip(3), x, is_causal=True)

    @case(f"{_HEADS}, bias: f32[B, 1, L, S]", B=[2], L=[5], S=[9, 80], spoil=_hide_rows)
    def masked(self, q, k, v, bias):
        return F.scaled_dot_product_attention(q, k, v, bias)

    # Its result is f32, so its weights must not be rounded.
    @case(_HEADS.replace("f32", "f16"), B=[2], L=[17], S=[131], spoil=_overflow, kernel="attention")
    def widened_attention(self, q, k, v):
        return F.scaled_dot_product_attention(q.float(), k.float(), v.float(), scale=0.5)

    @case(
        f"{_HEADS}, bias: f32[B, 1, L, S]".replace("f32", "bf16"),
        B=[1],
        L=[5, 140],
        S=[1, 80, 200],
        spoil=_hide_rows,
        kernel="half_attention",
    )
    def bfloat_attention(self, q, k, v, bias):
        return F.scaled_dot_product_attention(q, k, v, bias)

    @case("x: bf16[2, 2, L, 64]", L=[17, 200], kernel="half_attention")
    def narrow_heads(self, x):
        return F.scaled_dot_product_attention(x, x.flip(2), x.flip(1), is_causal=True)

    @case(_GROUPED, B=[2], L=[1, 4, 40], S=[1, 300], kernel="split_half_attention")
    def grouped(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    @case(_GROUPED.replace("bf16", "f32"), B=[1], L=[3, 9], S=[300], kernel="split_attention")
    def grouped_causal(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    @case("x: f32[L, B, 5]", L=[1, 6], B=[1, 3], kernel="loop")
    def recurrence(self, x):
        h, history = x.new_zeros(x.shape[1], 37), []
        for t in range(x.shape[0]):
            h = self.norm(self.cell(x[t], h))
            if t % 4 == 3:
                h = -h
            history.append(h)
        return torch.stack(history), h

    @case("x: f32[T, 3]", T=[2], kernel="loop")
    def odd_state(self, x):
        h, sums = x[0], []
        for row in x:
            h = (h * 0.9 + row).tanh()
            sums.append(h.sum())
        return torch.stack(sums), h

    @case("x: f32[T, B, 3]", T=[1, 4], B=[3], kernel="loop")
    def looks_ahead(self, x):
        h = x[0]
        for t in range(x.shape[0]):
            if t + 1 < x.shape[0]:
                h = (h + x[t + 1]).tanh()
        return h

    @case("x: f32[T, B, 200]", T=[3], B=[2], kernel="loop")
    def streamed_recurrence(self, x):
        h = x[0]
        for t in range(x.shape[0]):
            h = (h @ self.broad + x[t]).tanh()
        return h

    @case("x: f32[T, 3, 7]", T=[1, 5], kernel="loop")
    def mixed_rows(self, x):
        h = x[0]
        for t in range(x.shape[0]):
            h = (h - h.mean() + x[t]).flip(0)
        return h

    @case("x: f32[T, B, 340]", T=[1, 4], B=[2], kernel="matmul_tiny")
    def large_recurrence(self, x):
        h = x[0]
        for t in range(x.shape[0]):
            h = (h @ self.large + x[t]).tanh()
        return h


def _shrink(*tensors):
    """Keeps long sums near 1, where any order of adding is within the tolerance."""
    for x in tensors:
        x /= 8


def blas_case(arguments, *points, **ranges):
    return case(arguments, *points, spoil=_shrink, into=BLAS_CASES, **ranges)


class LargeProducts(nn.Module):
    """Just large enough for cuBLASLt."""

    def __init__(self):
        super().__init__()
        self.dense = nn.Linear(1000, 352)
        self.narrow = nn.Linear(2049, 256).half()
        self.square = nn.Parameter(torch.randn(1024, 1024) / 50)
        self.eval()

    @blas_case(
        "x: f32[B, L, 1000], y: f32[B, L, 352]",
        *({"B": batch, "L": length} for batch, length in [(1, 3), (1, 382), (3, 133)]),
    )
    def linear(self, x, y):
        return F.gelu(self.dense(x)) + y

    @blas_case("a: f32[C, 1100], b: f32[1100, 356]", C=[400])
    def views(self, a, b):
        misaligned = a[:, 1:-2] @ b[2:-1, 3:]
        reversed_rows = a.flip(0) @ b
        return a @ b, b.T @ a.T, b[:, 1:].T @ b, misaligned, reversed_rows

    @blas_case("a: f32[B, 2, 150, 1001], b: f32[B, 2, 151, 1001]", B=[3])
    def stacks(self, a, b):
        shared = a[:, 0].repeat(1, 2, 1)[:, 1:] @ b[0, 0].T.expand(len(a), -1, -1)
        return a @ b.mT, shared, a[:, :1].expand_as(a) @ b.mT

    @blas_case("x: f16[C, 2049], y: bf16[2048, 257]", C=[257])
    def halves(self, x, y):
        return self.narrow(x).relu(), y.T @ y

    @blas_case("x: f32[T, 128, 1024]", T=[2])
    def steps(self, x):
        h = x[0]
        for t in range(x.shape[0]):
            h = (h @ self.square + x[t]).tanh()
        return h


def _operands(dtype, rows=136, depth=200, columns=264):
    shapes = {"a": (rows, depth), "b": (depth, columns), "c": (depth, rows), "d": (columns, depth)}
    return ", ".join(f"{name}: {dtype}{list(shape)}" for name, shape in shapes.items())


def tile_case(arguments):
    return case(arguments, spoil=_shrink, into=TILE_CASES)


class Layouts(nn.Module):
    """Each way in which operands can lie, a little larger than the largest tile."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = nn.Linear(200, 268).bfloat16()

    @tile_case("x: bf16[136, 200]")
    def panels(self, x):
        return self.layer(x)

    @tile_case(_operands("f32"))
    def single(self, a, b, c, d):
        return a @ b, c.T @ d.T

    @tile_case(_operands("bf16"))
    def bfloat(self, a, b, c, d):
        return a @ b, c.T @ d.T

    @tile_case(_operands("f16"))
    def crossed(self, a, b, c, d):
        return a @ d.T, c.T @ b

    @tile_case(_operands("bf16", 131, 75, 259))
    def ragged(self, a, b, c, d):
        return a @ d.T, (c.T.float() @ b.float().exp()).relu()


def with_exact_codes(model, largest_code):
    """Makes its matrices codes times scales, so that quantising changes none."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Embedding):
            codes = torch.randint(-largest_code, largest_code, layer.weight.shape)
            codes[:, ::32] = -largest_code
            scale = (layer.weight.data.float().abs().max() / largest_code).log2().floor().exp2()
            layer.weight.data.copy_(codes * scale)
    return model.requires_grad_(False)


LARGEST_CODES = {"int8": 127, "int4": 8}


class Quantized(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4224, 40).bfloat16(), nn.Linear(96, 21)])

    @case("x: bf16[B, 4224], y: f32[B, 96]", B=[1, 3], kernel="matmul_row", into=QUANTIZED_CASES)
    def linear(self, x, y):
        return self.layers[0](x), self.layers[1](y)


class Trainable(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.RNNCell(5, 12)
        self.heads = nn.Linear(8, 24)
        self.norm = nn.LayerNorm(8)

    @case("x: f32[L, B, 5]", L=[1, 5], B=[3, 2], kernel="loop", into=TRAINING_CASES)
    def recurrence(self, x):
        h, history = x.new_zeros(x.shape[1], 12), []
        for t in range(x.shape[0]):
            h = self.cell(x[t], h)
            history.append(h)
        return torch.stack(history)

    @case("x: f32[2, 7, 8]", {}, {}, {}, kernel="attention", into=TRAINING_CASES)
    def attention(self, x):
        q, k, v = self.heads(x).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.norm(x + mixed.transpose(1, 2).flatten(2))


def kernels():
    torch.manual_seed(0)
    return Kernels()


def large_products():
    torch.manual_seed(0)
    return LargeProducts()


def quantized(form):
    torch.manual_seed(0)
    return with_exact_codes(Quantized(), LARGEST_CODES[form])


def trainable():
    torch.manual_seed(0)
    return Trainable()


class Values(nn.Module):
    """The host waits for a value from the GPU, and then branches on it or makes a size of it."""

    def __init__(self):
        super().__init__()
        self.router = nn.Linear(72, 4)
        self.experts = nn.ModuleList(nn.Linear(72, 40) for _ in range(4))

    @case("x: f32[N, 72]", N=[0, 1, 70], into=VALUE_CASES)
    def routed(self, x):
        chosen, y = self.router(x).argmax(1), x.new_zeros(len(x), 40)
        for expert in chosen.unique():
            (rows,) = torch.where(chosen == expert)
            y[rows] = self.experts[expert](x[rows])
        return y

    @case("x: f32[C]", C=[1, 2, 300], into=VALUE_CASES)
    def thinned(self, x):
        order, kept = x.argsort(descending=True), []
        while len(order) > 0:
            kept.append(order[0])
            order = order[x[order] < x[order[0]] - 0.2]
        return torch.stack(kept)


def values():
    torch.manual_seed(0)
    return Values().eval()


@dataclass(frozen=True)
class Suite:
    """A model, and how to build its cases."""

    model: object
    cases: dict
    flags: tuple = ()
    trains: bool = False
    tiles: str = ""  # Lines for the compiler's table.


def _with_tiles(single, half):
    """For all products, on every card."""
    classes = ("tiny", "small", "deep", "medium", "tall", "large", "huge")
    lines = (f"any f32 {name} {single}\nany half {name} {half}\n" for name in classes)
    return Suite(Layouts, TILE_CASES, tiles="".join(lines))


SUITES = {
    "kernels": Suite(kernels, CASES),
    "cublas": Suite(large_products, BLAS_CASES, flags=("--cuda-blas",)),
    "values": Suite(values, VALUE_CASES),
    "training": Suite(trainable, TRAINING_CASES, trains=True),
    "int8": Suite(lambda: quantized("int8"), QUANTIZED_CASES, flags=("--quantize=int8",)),
    "int4": Suite(lambda: quantized("int4"), QUANTIZED_CASES, flags=("--quantize=int4",)),
    "tiles_32": _with_tiles("32 32 64 3 2", "32 32 128 3 2"),
    "tiles_64": _with_tiles("64 64 32 3 2", "64 64 64 3 2"),
    "tiles_tall": _with_tiles("128 64 32 3 1", "128 64 64 4 2"),
    "tiles_large": _with_tiles("128 128 16 4 1", "128 128 64 3 2"),
    "tiles_huge": _with_tiles("64 128 32 2 1", "128 256 64 4 1"),
}


def rounded_to_tf32(x):
    return ((x.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


@torch.enable_grad()
def training_step(model, name, inputs):
    """Takes a step of descent. Returns the result and the gradients, on the CPU."""
    leaves = [x.clone().requires_grad_() for x in inputs]
    model.zero_grad()
    result = getattr(model, name)(*leaves)
    result.sin().sum().backward()
    found = {key: x.grad for key, x in model.named_parameters() if x.grad is not None}
    found |= {f"input {i}": x.grad for i, x in enumerate(leaves)} | {"result": result.detach()}
    with torch.no_grad():
        for x in model.parameters():
            x -= 0 if x.grad is None else x.grad / 100
    return {key: x.cpu() for key, x in found.items()}
