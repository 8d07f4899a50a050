"""What calls would cost on a GPU, as the emulator counts it."""

import collections
import json
import os
import subprocess
from dataclasses import dataclass

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves

import ingot
from tests.benchmarks.cases import WORKLOAD_CASES
from tests.benchmarks.generation import static_cache
from tests.operators.agreement import assert_agree
from tests.operators.runners import capture, capture_call

from . import bindings, cases
from .building import build, flag_for_tiles, traceable
from .fake_tensors import to_gpu, to_host
from .folder import models
from .folder.catalog import Catalog
from .folder.make import capture_program


@dataclass
class Costs:
    calls: collections.Counter  # Of the driver.
    launches: list

    def total(self, key):
        return sum(launch[key] for launch in self.launches)

    @property
    def waits(self):
        return sum(count for name, count in self.calls.items() if "Synchronize" in name)


@pytest.fixture
def costs_of(tmp_path, monkeypatch, calls_of, current):
    """Gives the result of `work`, and its costs."""

    def measured(work):
        counts = tmp_path / "counts"
        counts.write_text("")
        bindings.call("cuStreamSynchronize", current.cuda_stream)
        with monkeypatch.context() as patch:
            patch.setenv("INGOT_EMULATOR_COUNTS", str(counts))
            result, calls = calls_of(work)
            bindings.call("cuStreamSynchronize", current.cuda_stream)
        return result, Costs(calls, list(map(json.loads, counts.read_text().splitlines())))

    return measured


WIDTH, HEAD, CONTEXT, FILLED = 256, 64, 4096, 300


@pytest.mark.parametrize(("form", "bytes_per_weight"), [("", 2), ("int8", 1), ("int4", 4.5 / 8)])
def test_a_decoding_step(form, bytes_per_weight, tmp_path, current, costs_of):
    torch.manual_seed(0)
    model = traceable(models).Decoder(1, CONTEXT, WIDTH, HEAD).bfloat16().requires_grad_(False)
    captured = capture(model, ["forward(token: i64[1], length: S)"], {"S": (2, CONTEXT)})
    path = build(captured, tmp_path, *([f"--quantize={form}"] if form else []))
    program, token = ingot.load(path, device="cuda"), torch.tensor([7])
    on_gpu = to_gpu(token, current.cuda_stream)
    program(on_gpu, FILLED - 1)
    scores, costs = costs_of(lambda: program(on_gpu, FILLED))

    linears = [each for each in model.modules() if isinstance(each, nn.Linear)]
    weights = sum(each.weight.numel() for each in linears) * bytes_per_weight
    cache = sum(each.keys[:, :, :FILLED].nbytes * 2 for each in model.layers)
    assert weights + cache <= costs.total("bytes") <= 1.15 * (weights + cache)
    # Outside the layers: the token's check, its embedding, and the head.
    assert len(costs.launches) <= 3 + 8 * len(model.layers)
    assert (costs.waits, costs.calls["cuLaunchKernel"]) == (1, 0)
    if not form:
        model(token, FILLED - 1)
        assert_agree(to_host(scores, current.cuda_stream), model, [token, FILLED])


def test_a_static_cache_of_transformers_costs_what_is_in_it(tmp_path, current, costs_of):
    torch.manual_seed(0)
    model = static_cache.Decoder(8192, layers=1).eval().requires_grad_(False)
    path = build(capture(model, ["forward(ids: i64[1, T])"], {"T": (1, 9)}), tmp_path)
    on_host, on_device = ingot.load(path), ingot.load(path, device="cuda")
    prompt, token = torch.randint(1000, (1, 9)), torch.tensor([[7]])
    for program in (on_host, on_device):
        program(prompt)
        with pytest.raises(IndexError):
            program(token + 1000)
    on_gpu = to_gpu(token, current.cuda_stream)
    scores, costs = costs_of(lambda: on_device(on_gpu))

    model(prompt)
    found = [on_host(token), to_host(scores, current.cuda_stream)]
    torch.testing.assert_close(found, [model(token)] * 2)
    weights = sum(each.weight.nbytes for each in model.modules() if isinstance(each, nn.Linear))
    # The keys alone are more than the weights.
    assert weights <= costs.total("bytes") <= 1.15 * weights
    assert costs.waits == 1
    facts = json.loads(subprocess.check_output([os.environ["INGOT"], "inspect", path, "--json"]))
    for variant in facts["entries"][0]["variants"]:
        assert variant["cpu"]["most_scratch"]["bytes"] < model.cache.layers[0].keys.nbytes / 20


class Appends(nn.Module):
    def __init__(self, checks_late):
        super().__init__()
        self.table, self.keys, self.checks_late = nn.Embedding(9, 64), None, checks_late

    def forward(self, token):
        row = self.table(token.clamp(max=8) if self.checks_late else token)
        self.keys = row if self.keys is None else torch.cat([self.keys, row])
        first = self.keys[0] + self.keys[-1]
        return first + self.table(token + first.isnan().sum()) if self.checks_late else first


@pytest.mark.parametrize("checks_late", [False, True])
def test_state_that_grows_is_appended_to(checks_late, tmp_path, current, costs_of):
    model = Appends(checks_late).requires_grad_(False)
    captured = capture(model, ["forward(token: i64[1])"], flags=["--max-state-length=4096"])
    program = ingot.load(build(captured, tmp_path), device="cuda")
    for token in torch.tensor([[3], [5], [7]]):
        with pytest.raises(IndexError):
            program(token + 9)
        on_gpu = to_gpu(token, current.cuda_stream)
        found, costs = costs_of(lambda on_gpu=on_gpu: program(on_gpu))
        torch.testing.assert_close(to_host(found, current.cuda_stream), model(token))
    # A check that reads the new row needs a copy, since a failed call must change nothing.
    assert (costs.total("bytes") <= 4096) != checks_late


def test_a_cache_that_is_an_input_is_written_in_place_after_one_wait(tmp_path, current, costs_of):
    def write(keys, values, table, token, position):
        keys.index_copy_(0, position, table[token])
        values[position + 1] = table[token] * 2

    inputs = [*torch.randn(2, 4096, 64), torch.randn(9, 64), torch.tensor([3]), torch.tensor([70])]
    inputs = [x.clone() for x in inputs]
    program = ingot.load(build(capture_call(write, *inputs), tmp_path), device="cuda")
    on_gpu = [to_gpu(x, current.cuda_stream) for x in inputs]
    with pytest.raises(IndexError):
        program(*on_gpu[:4], to_gpu(torch.tensor([4095]), current.cuda_stream))
    _, costs = costs_of(lambda: program(*on_gpu))
    assert costs.waits == 1
    assert 2 * 256 <= costs.total("bytes") <= 4096

    on_host = [x.clone() for x in inputs]
    program(*on_host)
    write(*inputs)
    for ours in ([to_host(x, current.cuda_stream) for x in on_gpu], on_host):
        torch.testing.assert_close(ours, inputs, rtol=0, atol=0)


CATALOG = Catalog(is_small=True)


@pytest.mark.parametrize("name", WORKLOAD_CASES)
def test_a_steady_call_is_all_graphs_though_its_results_alternate(
    name, tmp_path, current, calls_of
):
    source = CATALOG.programs[name]
    program = ingot.load(build(capture_program(source), tmp_path), device="cuda")
    stream = current.cuda_stream
    inputs = [to_gpu(x, stream) for x in CATALOG.benchmarks[name].inputs()]
    current.alternate_results(*(tree_leaves(program(*inputs)) for _ in range(2)))
    program(*inputs)
    _, calls = calls_of(lambda: [program(*inputs) for _ in range(2)])
    assert calls["cuLaunchKernel"] == calls["cuGraphExecKernelNodeSetParams"] == 0
    assert calls["cuGraphLaunch"] == 2 + calls["cuStreamSynchronize"] <= 4


class Loops(nn.Module):
    """Every main loop, for as many steps as the operands are long."""

    def __init__(self, depth):
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Linear(depth, 256).to(t) for t in (torch.bfloat16, torch.float32)
        )

    def forward(self, x, halves, heads):
        results = []
        for a, layer in zip([halves, x], self.layers, strict=True):
            across = a.T.contiguous().cumsum(0)
            results += [layer(a), across.T @ a.T, layer(a[:1]), a[1:2] @ a.T]
        few = heads[:, :, :1]
        many = heads[:, :, :128]
        return results + [F.scaled_dot_product_attention(q, heads, heads) for q in (many, few)]


@pytest.mark.parametrize("suite", ["kernels", "tiles_32", "tiles_large"])
def test_no_main_loop_has_a_bank_conflict(suite, tmp_path, costs_of):
    def conflicts(depth):
        inputs = torch.ones(32, depth), torch.ones(32, depth).bfloat16()
        inputs += (torch.ones(1, 1, depth, 64).bfloat16(),)
        folder = tmp_path / str(depth)
        flags = [flag_for_tiles(cases.SUITES[suite].tiles, folder)]
        flags += ["--cuda-tf32"] if suite == "tiles_32" else []
        program = ingot.load(
            build(capture_call(Loops(depth), *inputs), folder, *flags), device="cuda"
        )
        launches = costs_of(lambda: program(*inputs))[1].launches
        return [
            (each["name"][:-9], each["bank_conflicts"])
            for each in launches
            if "matmul" in each["name"] or "half_attention" in each["name"]
        ]

    # What a kernel does once, it does as often at either depth.
    short, long = conflicts(256), conflicts(1280)
    assert len(short) == 10
    assert [pair for pair in short if "split" not in pair[0]] == [
        p for p in long if "split" not in p[0]
    ]
    assert [count for name, count in long if "split" in name] == [0]
