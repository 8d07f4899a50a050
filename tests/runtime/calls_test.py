"""Arguments, guards and results of a loaded program, against eager PyTorch."""

import copy
import gc
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import ingot
from ingot._results import builder
from tests.runtime import models


@pytest.fixture
def agree(calls, eager_calls):
    def check(entry, *args, **kwargs):
        result = getattr(calls, entry)(*args, **kwargs)
        expected = getattr(eager_calls, entry)(*args, **kwargs)
        assert type(result) is type(expected)
        assert_close(result, expected)

    return check


def refused(message):
    return pytest.raises(ingot.GuardError, match=re.escape(message))


def test_is_a_module(calls, eager_calls):
    x = torch.randn(7, 5)
    assert isinstance(calls, torch.nn.Module)
    assert_close(torch.nn.Sequential(calls, torch.nn.Tanh()).eval()(x), eager_calls(x).tanh())
    assert calls.forward.__doc__ == "forward(x: f32[B, 5])"
    assert calls.describe()["threads"] == 2
    assert calls.to("cpu").float() is calls
    with pytest.raises(ingot.Error, match="cannot become torch.float16"):
        calls.half()
    with pytest.raises(TypeError, match="use new_instance"):
        copy.deepcopy(calls)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([torch.ones(5000, 5)], "forward: x.shape[0] = 5000 is outside 1..4096"),
        ([torch.ones(0, 5)], "forward: x.shape[0] = 0 is outside 1..4096"),
        ([torch.ones(2, 6)], "forward: x.shape[1] = 6, but must be 5"),
        ([torch.ones(5)], "forward: x has rank 1, not 2"),
        ([torch.ones(2, 5).double()], "forward: x has type f64, not f32"),
        ([torch.ones(2, 5).cfloat()], "forward: x has type torch.complex64"),
        ([torch.ones(2, 5).to_sparse()], "forward: x is sparse"),
        ([torch.ones(2, 5, device="meta")], "forward: x is on the device meta"),
        ([1.0], "forward: x is 1.0, not a tensor"),
        ([], "forward: the argument x is missing"),
        ([torch.ones(2, 5)] * 2, "forward: got 2 positional arguments, but takes (x)"),
    ],
)
def test_a_guard_failure_says_why_and_leaves_the_program_usable(calls, agree, arguments, message):
    with refused(message):
        calls.forward(*arguments)
    agree("forward", torch.randn(4096, 5))


def test_guards_relate_the_sizes_of_arguments(calls, agree):
    agree("derived", torch.randn(3), torch.randn(6))
    with refused("derived: y.shape[0] = 5, but must be 2"):
        calls.derived(torch.randn(3), torch.randn(5))
    with refused("subtract: b.shape[0] = 1, but must be N = 3"):
        calls.subtract(torch.randn(3), torch.randn(1))


def test_a_slice_with_too_few_channels_is_refused(calls, agree):
    x = torch.randn(1, 36, 3, 3)
    with refused("channels: x.shape[1] = 9, but must be 36"):
        calls.channels(x[:, :9])
    agree("channels", x)


@pytest.mark.parametrize("batch", [0, 1, 2, 7])
def test_sizes_0_and_1(agree, batch):
    agree("images", torch.randn(batch, 2, 6, 6))


def test_both_sides_of_a_branch_on_a_size(calls, agree):
    for size in range(17):
        agree("branch", torch.randn(size))
    with refused("branch: x.shape[0] = 17 is outside"):
        calls.branch(torch.randn(17))


def test_any_layout_gives_eagers_values(agree):
    x = torch.randn(3, 2, 4, 4)
    agree("twice", x.contiguous(memory_format=torch.channels_last))
    agree("twice", x.transpose(2, 3))
    agree("twice", x[:1, :, :1].expand(3, 2, 4, 4))
    agree("twice", torch.randn(6, 2, 4, 9)[1::2, :, :, 1::2])
    agree("twice", torch.complex(x, x).conj().imag)
    agree("twice", torch.nn.Parameter(x))


def test_an_entry_listed_with_several_types(calls, agree):
    for dtype in (torch.int64, torch.bfloat16, torch.bool):
        agree("twice", (torch.rand(5) * 3).floor().to(dtype))
    with refused("x has type i32, not"):
        calls.twice(torch.ones(5, dtype=torch.int32))


def test_one_tensor_as_two_inputs_and_two_as_two(agree):
    x = torch.randn(4)
    agree("subtract", x, x)
    agree("subtract", x, torch.randn(4))


def test_writing_to_results_changes_nothing_else(calls, agree):
    x = torch.randn(4)
    before = x.clone()
    for result in calls.aliases(x):
        result.fill_(9)
    assert_close(x, before)
    agree("aliases", x)


def test_keywords_bind_by_name(calls, agree):
    a, b = torch.randn(2, 3)
    for negate in (False, True):
        agree("flagged", a, b, negate)
        agree("flagged", negate=negate, b=b, a=a)
    with refused("flagged: a is given twice"):
        calls.flagged(a, b, True, a=a)
    with refused("flagged: the program was built without the argument c"):
        calls.flagged(a, b, True, c=a)
    with refused("flagged: negate is 2, not a Python bool"):
        calls.flagged(a, b, 2)


def test_positions_are_eagers_whatever_the_entrys_order(agree):
    # The entry lists these as (shift, factor, x).
    agree("scaled", torch.randn(3), 0.5, 4)
    agree("scaled", torch.randn(3), factor=3, shift=np.int32(-2))


def test_scalars_are_checked(calls):
    with refused("scaled: shift is 0.5, not a Python int"):
        calls.scaled(torch.ones(3), 1.0, 0.5)
    with refused("does not fit in 64 bits"):
        calls.scaled(torch.ones(3), 1.0, 2**70)


def test_omitted_arguments_take_eagers_defaults(calls, agree):
    x, bias = torch.randn(2, 3)
    agree("optional", x)
    agree("optional", x, None, mode="add")
    agree("optional", x, bias, "mul")
    # The program has "mul" alone with a bias, and eager would add.
    with refused("mode is 'add', but must be 'mul'"):
        calls.optional(x, bias)


def test_dicts_bind_by_key(calls, eager_calls):
    inputs = {"b": torch.randn(3), "a": torch.randn(3)}
    assert_close(calls.keyed(inputs), eager_calls.keyed(inputs))
    with refused("keyed: inputs has the keys ['b', 'a', 'c'], not ['a', 'b']"):
        calls.keyed({**inputs, "c": 1})


def test_lists_and_named_tuples(calls, agree):
    items = list(torch.randn(2, 3))
    agree("listed", items)
    agree("listed", tuple(items))
    agree("top", torch.randn(6))
    with refused("listed: items has 4 items, not 2"):
        calls.listed(items * 2)


def test_a_dataclass_with_none_and_a_number(calls):
    x = torch.randn(4)
    summary = calls.summary(x)
    assert type(summary) is models.Summary
    assert (summary.note, summary.rows, type(summary.rows)) == (None, 4, int)
    assert_close(summary.total, x.sum())


def test_records_as_arguments(calls, agree):
    low, high, total = torch.randn(3, 3)
    summary = models.Summary(total, None, 4)
    agree("records", models.Pair(low, high), summary)
    with refused("records: pair is a tuple, not a Pair"):
        calls.records((low, high), summary)
    with refused("records: summary.note is a Tensor, but must be None"):
        calls.records(models.Pair(low, high), models.Summary(total, total, 4))


def test_a_model_output_without_its_class_reads_by_key_attribute_and_position():
    fields = [["logits", {"tensor": 0}], ["hidden", {"tuple": [{"tensor": 1}]}]]
    tree = {"record": fields, "class": "absent:Output", "kind": "model_output"}
    output = builder(tree)((0, "first", "second"))
    assert output["logits"] == output.logits == output[0] == "first"
    assert output.to_tuple() == ("first", ("second",))


def test_records_need_not_have_their_module(calls, monkeypatch):
    monkeypatch.delitem(sys.modules, models.__name__)
    summary, pair = calls.summary(torch.ones(4)), calls.listed([torch.ones(3), torch.zeros(3)])
    assert (type(summary).__name__, summary.total, summary.rows) == ("Summary", 4, 4)
    assert (pair._fields, pair.high.sum()) == (("low", "high"), 3)


@pytest.mark.parametrize("bad", [10, -1, 2**62, -(2**63)])
def test_an_index_out_of_range_is_an_error(calls, agree, bad):
    index = torch.tensor([0, bad, 9])
    with pytest.raises(ingot.CheckError, match="^look_up: .*out of range"):
        calls.look_up(index)
    with pytest.raises(IndexError, match="^pick: .*out of range"):
        calls.pick(torch.randn(10), index)
    agree("look_up", torch.tensor([0, 9]))


def test_a_written_input_is_written_back(calls, eager_calls):
    x, grid = torch.randn(3), torch.randn(3, 2)
    expected, version = grid.clone(), grid._version
    assert_close(calls.accumulate(grid[:, 1], x), eager_calls.accumulate(expected[:, 1], x))
    assert_close(calls.accumulate(grid[:, 0], grid[:, 1]), 2 * expected.sum(1))
    assert_close(grid[:, 0], expected.sum(1))
    assert grid._version > version


def test_a_written_input_may_not_be_aliased(calls):
    x = torch.arange(4.0)
    with refused("total is written in place, but shares memory with x"):
        calls.accumulate(x[1:], x[:3])
    with refused("total is written in place, but its elements overlap"):
        calls.accumulate(x[:1].expand(3), torch.ones(3))
    assert_close(x, torch.arange(4.0))


def test_a_backward_pass_fails_instead_of_skipping_the_program(calls):
    x = torch.randn(2, 5, requires_grad=True)
    with torch.enable_grad():
        loss = calls(x).relu_().sum() + x.sum()
        with pytest.raises(ingot.Error, match="forward was built without a backward pass"):
            loss.backward()
    assert not calls(x).requires_grad


def test_works_in_inference_mode(agree, calls):
    with torch.inference_mode():
        assert calls.fc.bias.shape == (3,)
        agree("forward", torch.randn(2, 5))
        assert_close(calls.accumulate(torch.ones(3), torch.ones(3)), torch.full([3], 4.0))


def test_results_last_and_dropped_ones_are_reused(eager_calls):
    program = ingot.load("tests/runtime/calls.ingot")
    inputs = [torch.randn(size, 5) for size in (4096, 1, 300, 4096, 2, 2)]
    results = [program(x) for x in inputs]
    address = program(inputs[0]).data_ptr()
    others = [torch.empty(4096, 3) for _ in range(8)]  # These would take freed memory.
    assert program(inputs[0]).data_ptr() == address
    del program, others
    gc.collect()
    assert_close(results, [eager_calls(x) for x in inputs])


def test_threads_share_a_program_or_take_instances(calls, eager_calls):
    inputs = [torch.randn(size, 5) for size in range(1, 4000, 20)]
    expected = [eager_calls(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(calls, inputs)), expected)
        assert_close(list(pool.map(lambda x: calls.new_instance()(x), inputs[:9])), expected[:9])


def test_a_call_releases_the_gil(calls):
    # With so long an interval, this thread loses the GIL only by releasing it.
    gate, ran, x = threading.Lock(), [], torch.ones(4096, 5)
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    other.start()
    interval, results = sys.getswitchinterval(), []
    sys.setswitchinterval(1000)
    try:
        gate.release()
        while not ran and len(results) < 20000:
            results.append(calls.forward(x))  # Freeing a tensor would release it too.
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_bad_options_and_files(tmp_path):
    path = "tests/runtime/calls.ingot"
    for options, message in [
        ({"device": "gpu"}, "unknown device 'gpu'"),
        ({"device": torch.device("cuda")}, "the program has no CUDA code"),
        ({"threads": -1}, "threads = -1 is outside"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            ingot.load(path, **options)
    cut = tmp_path / "modèle coupé.ingot"
    with open(path, "rb") as whole:
        cut.write_bytes(whole.read()[:-1])
    with pytest.raises(ingot.Error, match="coupé.ingot: the program is damaged: it is truncated"):
        ingot.load(cut)


def test_a_file_is_read_and_checked_unless_it_is_to_be_mapped(eager_stateful, tmp_path):
    path, ids = tmp_path / "program", torch.arange(18)
    content = bytearray(Path("tests/runtime/stateful.ingot").read_bytes())
    path.write_bytes(content)
    assert_close(ingot.load(path, map=True)(ids), eager_stateful(ids))
    program = ingot.load(path)
    content[-64] ^= 1
    path.write_bytes(content)
    program.verify_weights()
    mapped = ingot.load(path, map=True)
    for check in (lambda: ingot.load(path), mapped.verify_weights):
        with pytest.raises(ingot.Error, match="the checksum of its DATA section is wrong"):
            check()
