"""The programs that a folder holds, what each is called with, and the tasks over them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import nn

from tests.benchmarks import workloads
from tests.benchmarks.cases import WORKLOAD_CASES
from tests.gpu import cases

from . import models, tiles
from .tasks import STAGES, Task

COMPILERS = ("torch.compile", "aot-inductor")
# The compilers take minutes for each recurrence, so those come last.
COMPILED = (
    *("encoder", "decode_1", "encoder_32_bf16", "decode_16", "convnet_32_tf32", "encoder_32"),
    *("convnet", "mlp", "two_entry", "neuron", "gated_rnn", "inplace_rnn", "stacked_rnn"),
)
TF32 = "--cuda-tf32"
BLAS = "--cuda-blas"
# For the emulator: the sizes of each workload's model, and of its inputs.
_SMALL = {
    "stacked_rnn": ({"layers": 1}, {"steps": 3, "batch": 2}),
    "inplace_rnn": ({}, {"steps": 3, "batch": 2}),
    "gated_rnn": ({}, {"steps": 3, "batch": 2}),
    "encoder": ({"layers": 1, "width": 32, "heads": 2, "inner": 64}, {"length": 16}),
    "convnet": ({}, {"size": 32}),
    "mlp": ({"layers": 1}, {}),
}


@dataclass(frozen=True)
class Program:
    source: ModuleType
    # Takes the source, since capture needs it loaded in a way of its own.
    factory: Callable[[Any], nn.Module]
    entries: list[str]
    dims: dict[str, tuple[int, int]] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    trains: bool = False
    tiles: str = ""  # Lines for the compiler's table.

    def model(self, source: ModuleType | None = None) -> nn.Module:
        torch.manual_seed(0)
        return self.factory(source or self.source)


@dataclass(frozen=True)
class Benchmark:
    program: str
    inputs: Callable[[], tuple[Any, ...]]


def normal(dtype: str, *shapes: tuple[int, ...], scale: float = 1) -> tuple[torch.Tensor, ...]:
    generator = torch.Generator().manual_seed(1)
    values = (torch.randn(shape, generator=generator) * scale for shape in shapes)
    return tuple(x.to(cases.DTYPES[dtype]) for x in values)


def _range(text: str) -> tuple[str, tuple[int, int]]:
    name, low, high = text.replace("..", "=").split("=")
    return name, (int(low), int(high))


def _spec(dtype: str, shape: tuple[int, ...]) -> str:
    return f"{dtype}[{', '.join(map(str, shape))}]"


class Catalog:
    """With `is_small`, everything has sizes that the emulator gets through in seconds."""

    def __init__(self, is_small: bool) -> None:
        self.is_small = is_small
        self.programs: dict[str, Program] = {}
        self.benchmarks: dict[str, Benchmark] = {}
        for title in cases.SUITES:
            self._add_suite(title)
        for name in WORKLOAD_CASES:
            self._add_workload(name)
        for name, batch in [("stacked_rnn", 128), ("mlp", 256), ("encoder", 32), ("convnet", 32)]:
            self._add_workload(name, batch)
        for name in ("encoder", "convnet"):
            self._add_workload(name, 32, "tf32")
            self._add_workload(name, 32, "bf16")
        self._add_product("product_bf16", "bf16")
        self._add_product("product_bf16_cublas", "bf16", BLAS)
        self._add_product("product_f32", "f32")
        self._add_product("product_tf32", "f32", TF32)
        self._add_attention("attention_bf16", head_width=64, is_causal=False)
        self._add_attention("attention_bf16_causal", head_width=128, is_causal=True)
        for batch in (1, 16):
            self._add_decoding(batch)
        for form in cases.LARGEST_CODES:
            self._add_decoding(1, form)
        for number in tiles.ROUNDS:
            self._add_round_of_tiles(number)

    def tasks(self) -> list[Task]:
        return sorted(self._tasks(), key=lambda task: list(STAGES).index(task.stage))

    def _tasks(self) -> Iterator[Task]:
        for title, suite in cases.SUITES.items():
            yield from (Task("correctness", title, name, suite=title) for name in suite.cases)
            # The other two would judge NVIDIA's own kernels.
            tools = ["memcheck"] if BLAS in suite.flags else ["memcheck", "racecheck", "synccheck"]
            yield from (Task("sanitizer", title, tool, suite=title) for tool in tools)
        for name, benchmark in self.benchmarks.items():
            yield Task("correctness", benchmark.program, "", benchmark=name)
            for contender in ("ingot", "eager"):
                yield Task("timings", benchmark.program, contender, benchmark=name)
        for name in COMPILED:
            program = self.benchmarks[name].program
            yield from (Task("compilers", program, peer, benchmark=name) for peer in COMPILERS)
        yield from (Task("tiles", f"round_{n}", str(n), suite="sweep") for n in tiles.ROUNDS)

    def _add(self, name: str, program: Program, inputs: Callable[[], tuple[Any, ...]]) -> None:
        self.programs[name] = program
        self.benchmarks[name] = Benchmark(name, inputs)

    def _add_suite(self, title: str) -> None:
        suite = cases.SUITES[title]
        self.programs[title] = Program(
            cases,
            lambda source: source.SUITES[title].model(),
            [case.entry for case in suite.cases.values()],
            cases.DIMS,
            suite.flags,
            suite.trains,
            suite.tiles,
        )

    def _add_workload(self, name: str, batch: int = 0, precision: str = "") -> None:
        case = WORKLOAD_CASES[name]
        model_sizes, sizes = _SMALL.get(name, ({}, {})) if self.is_small else ({}, {})
        if batch:
            sizes = sizes | {"batch": 2 if self.is_small else batch}
        dtype = "bf16" if precision == "bf16" else "f32"
        entry = case.entry.replace("f32", dtype).replace("224", str(sizes.get("size", 224)))

        def inputs() -> tuple[torch.Tensor, ...]:
            tensors = workloads.WORKLOADS[name][1](**sizes)
            return tuple(x.to(cases.DTYPES[dtype]) if x.is_floating_point() else x for x in tensors)

        program = Program(
            workloads,
            lambda source: source.WORKLOADS[name][0](**model_sizes).to(cases.DTYPES[dtype]),
            [entry],
            dict(map(_range, case.dims)),
        )
        title = "_".join(str(word) for word in (name, batch, precision) if word)
        if batch and not precision:
            self.benchmarks[title] = Benchmark(name, inputs)
        else:
            self._add(title, replace(program, flags=(TF32,) if precision == "tf32" else ()), inputs)

    def _add_product(self, name: str, dtype: str, *flags: str) -> None:
        side = 72 if self.is_small else 4096
        spec = _spec(dtype, (side, side))
        entries = [f"forward(a: {spec}, b: {spec})"]
        # Sums stay near 1, where any order of adding is within the tolerance.
        inputs = partial(normal, dtype, (side, side), (side, side), scale=side**-0.25)
        self._add(name, Program(models, lambda s: s.Product(), entries, flags=flags), inputs)

    def _add_attention(self, name: str, head_width: int, is_causal: bool) -> None:
        shape = (1, 2, 40, head_width) if self.is_small else (4, 16, 2048, head_width)
        entries = ["forward(q: {0}, k: {0}, v: {0})".format(_spec("bf16", shape))]
        program = Program(models, lambda source: source.Attention(is_causal), entries)
        self._add(name, program, partial(normal, "bf16", shape, shape, shape))

    def _add_decoding(self, batch: int, form: str = "") -> None:
        # The layers of Llama 3.2 1B. Two of them are several times any GPU's cache.
        context, width, head_width = (24, 64, 16) if self.is_small else (2048, 2048, 64)

        def decoder(source: Any) -> nn.Module:
            model = source.Decoder(batch, context, width, head_width).bfloat16()
            return cases.with_exact_codes(model, cases.LARGEST_CODES[form]) if form else model

        program = Program(
            models,
            decoder,
            [f"forward(token: i64[{batch}], length: S)"],
            {"S": (2, context)},
            (f"--quantize={form}",) if form else (),
        )
        name = f"decode_{batch}_{form}".rstrip("_")
        self._add(name, program, lambda: (torch.arange(batch) + 3, context * 3 // 4))

    def _add_round_of_tiles(self, number: int) -> None:
        shapes = tiles.shapes(self.is_small)
        products = [(cases.DTYPES[s.dtype], s.rows, s.depth, s.columns) for s in shapes]
        entries = [f"forward(x: {_spec(s.dtype, (s.rows, s.depth))})" for s in shapes]
        self.programs[f"round_{number}"] = Program(
            models, lambda s: s.Layers(products), entries, tiles=tiles.table_of_round(number)
        )
