"""Products with a thin side: their results, and their scratch memory."""

import json
import os
import subprocess

import pytest
import torch
import torch.nn.functional as F

import ingot
from tests.operators import runners
from tests.operators.agreement import assert_agree

K = 70_000
# Each entry's function, the shapes that it is declared with, and those that it is called with.
CASES = {
    "dot": (torch.matmul, "K", "K", [(K,), (K,)]),
    "any": (torch.matmul, "M, K", "K, N", [(1, K), (K, 1)], [(3, K), (K, 4)], [(2, K), (K, 6)]),
    "columns": (torch.bmm, "K, 2, 3", "K, 3, 1", [(K, 2, 3), (K, 3, 1)]),
    "shared": (torch.matmul, "500, 1, 40", "1, 40, 50", [(500, 1, 40), (1, 40, 50)]),
    "filter": (F.conv1d, f"1, 2, {K + 3}", f"1, 2, {K}", [(1, 2, K + 3), (1, 2, K)]),
    "filters": (F.conv1d, f"1, 1, {K + 70}", f"16, 1, {K}", [(1, 1, K + 70), (16, 1, K)]),
    "multiplier": (
        lambda x, w: F.conv2d(x, w, padding=3, groups=2),
        "1, 2, H, 500",
        "4, 1, 7, 7",
        [(1, 2, 600, 500), (4, 1, 7, 7)],
        [(1, 2, 1, 500), (4, 1, 7, 7)],
    ),
}
Products = type(
    "Products",
    (torch.nn.Module,),
    {name: lambda self, a, b, f=case[0]: f(a, b) for name, case in CASES.items()},
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    entries = [f"{name}(a: f32[{a}], b: f32[{b}])" for name, (_, a, b, *_) in CASES.items()]
    dims = {"K": (1, 10**8), "M": (1, 64), "N": (1, 64), "H": (1, 600)}
    folder = tmp_path_factory.mktemp("program")
    return runners.build(runners.capture(Products(), entries, dims), folder, runners.best_cpu())


@pytest.mark.parametrize("entry", CASES)
def test_results(path, entry):
    program = ingot.load(path, runners.DEVICE, 2)
    function, _, _, *calls = CASES[entry]
    for shapes in calls:
        # Small whole numbers add up exactly, in any order.
        inputs = [torch.randint(-3, 4, shape).float() for shape in shapes]
        assert_agree(getattr(program, entry)(*inputs), function, inputs)


def test_scratch_is_at_most_twice_the_operands_and_the_result(path):
    sizes = [f"--dim={size}" for size in (f"K={K}", "M=1", "N=1", "H=600")]
    text = subprocess.check_output([os.environ["INGOT"], "inspect", path, "--json", *sizes])
    for entry in json.loads(text)["entries"]:
        function, _, _, *calls = CASES[entry["name"]]
        inputs = [torch.zeros(shape) for shape in calls[0]]
        own = sum(x.nbytes for x in (*inputs, function(*inputs)))
        scratch = entry["variants"][0][runners.DEVICE]["most_scratch"]["bytes"]
        assert scratch <= 2 * own, entry["name"]


def test_a_long_weight_of_one_row_is_stored_at_its_size(tmp_path):
    model, x = torch.nn.Linear(K, 1), torch.randn(2, K)
    captured = runners.capture(model, [f"forward(input: f32[2, {K}])"], {})
    path = runners.build(captured, tmp_path, runners.best_cpu(), device="cpu")
    assert path.stat().st_size < 2 * model.weight.nbytes
    assert_agree(ingot.load(path)(x), model, [x])
