"""Reading and replacing a loaded program's weights."""

import ctypes
import io
import os
import re
import weakref

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import ingot
from tests.runtime import models

IDS = torch.arange(18)


@pytest.fixture
def other():
    return models.stateful(seed=5)


def test_has_eagers_names_order_and_values(stateful, eager_stateful):
    for method in ("named_buffers", "named_parameters"):
        own, expected = (dict(getattr(each, method)()) for each in (stateful, eager_stateful))
        assert_close(own, expected)
    assert list(own) == list(expected)
    assert stateful.embedding.weight is stateful.head.weight
    assert all(isinstance(each, torch.nn.Parameter) for each in stateful.parameters())


def test_state_dicts_go_both_ways(stateful, eager_stateful, other):
    stateful.load_state_dict(other.state_dict())
    assert_close(stateful(IDS), other(IDS))
    eager_stateful.load_state_dict(stateful.state_dict())
    assert_close(eager_stateful.state_dict(), other.state_dict())


def test_a_bad_state_dict_changes_nothing(stateful, eager_stateful, other):
    good = other.state_dict()
    for bad, message in [
        ({**good, "total": torch.ones(5)}, "'total' is f32[5], but the model needs f32[4]"),
        ({**good, "mix.bias": torch.ones(20).cfloat()}, "'mix.bias' is not a dense tensor"),
        ({**good, "extra": IDS}, "unexpected keys ['extra']"),
        ({"mix.bias": good["mix.bias"]}, "missing keys"),
    ]:
        with pytest.raises(ingot.Error, match=re.escape(message)):
            stateful.load_state_dict(bad)
        assert_close(stateful.state_dict(), eager_stateful.state_dict())
    result = stateful.load_state_dict({"mix.bias": good["mix.bias"]}, strict=False)
    assert "mix.weight" in result.missing_keys
    assert_close(stateful.mix.bias, good["mix.bias"])


@pytest.mark.parametrize(
    "change",
    [
        "model.mix.weight.mul_(2)",
        "model.mix.weight.data.mul_(2)",
        "model.mix.weight.data -= 1",
        "model.mix.weight.data = torch.eye(20)",
        "model.mix.weight = torch.nn.Parameter(torch.eye(20))",
        "model.head.weight[3, 4] = 7",
        "model.norm.running_var.data.fill_(4)",
        "model.state_dict()['mix.bias'].zero_()",
        "torch.nn.init.ones_(model.norm.bias)",
        "model.mix.weight[0].data.zero_()",
        "model.mix.weight.detach().numpy()[2] = 1",
        "torch.from_dlpack(model.mix.bias.detach()).add_(1)",
        "model.mix.bias.untyped_storage().fill_(0)",
        "model.mix.weight.t_()",
        "model.mix.weight.set_(torch.eye(20))",
        "torch.utils.swap_tensors(model.mix.weight, torch.nn.Parameter(torch.eye(20)))",
        "torch.nn.Sequential(model).load_state_dict({'0.mix.bias': torch.ones(20)}, strict=False)",
        "model.mix.load_state_dict({'weight': torch.eye(20), 'bias': torch.ones(20)}, assign=True)",
    ],
)
def test_the_next_call_of_any_instance_sees_a_changed_weight(stateful, eager_stateful, change):
    sibling, before = stateful.new_instance(), stateful(IDS)
    for model in (stateful, eager_stateful):
        exec(change, {"model": model, "torch": torch})
    assert not torch.allclose(eager_stateful(IDS), before)
    assert_close(sibling(IDS), eager_stateful(IDS))
    assert_close(stateful(IDS), eager_stateful(IDS))


@pytest.mark.parametrize(
    ("hold", "write"),
    [
        ("kept = model.mix.bias", "kept[:5].data.zero_()"),
        ("kept = model.mix.bias[3:]", "kept.data.zero_()"),
        ("kept = model.state_dict()", "kept['mix.bias'].numpy().fill(1)"),
        ("kept = model.mix.bias.detach().numpy()", "kept.fill(1)"),
        ("kept = model.mix.bias.untyped_storage()", "kept.fill_(0)"),
        ("kept = torch.to_dlpack(model.mix.bias)", "torch.from_dlpack(kept).zero_()"),
        ("kept = weakref.ref(model.mix.bias)", "kept().zero_()"),
        ("kept = model.mix.bias.data_ptr()", "ctypes.memset(kept, 0, 80)"),
        ("kept = model.mix.bias = torch.nn.Parameter(torch.ones(20))", "kept.data.zero_()"),
        ("kept = torch.ones(40); model.mix.bias.data = kept[::2]", "kept.zero_()"),
        ("kept = numpy.ones(20, 'f'); model.mix.bias.data = torch.from_numpy(kept)", "kept[0] = 5"),
        (
            "kept = model.mix.bias.data; model.mix.bias.data = kept + 1",
            "model.mix.bias.data = kept",
        ),
    ],
)
def test_a_write_is_seen_however_long_ago_its_way_was_found(stateful, eager_stateful, hold, write):
    def results(model):
        scope = {"model": model, "torch": torch, "ctypes": ctypes, "numpy": np, "weakref": weakref}
        exec(hold, scope)
        before = [model(IDS), model(IDS)]
        exec(f"{write}; del kept", scope)
        return *before, model(IDS), model.state_dict()

    expected = results(eager_stateful)
    assert not torch.allclose(expected[1], expected[2])
    assert_close(results(stateful), expected)


def test_a_write_by_another_process_is_seen(stateful, eager_stateful):
    for model in (stateful, eager_stateful):
        model.share_memory()(IDS)
        # What a worker would do with the descriptor that it is sent.
        descriptor, size = model.mix.bias.untyped_storage()._share_fd_cpu_()
        model(IDS)
        os.pwrite(descriptor, bytes(size), 0)
    assert not eager_stateful.mix.bias.any()
    assert_close(stateful(IDS), eager_stateful(IDS))


def test_calls_stop_comparing_what_nobody_holds(stateful):
    def watched():
        stateful(IDS)
        return [*stateful._ingot.weights.watched, *stateful._ingot.state.watched]

    view = stateful.state_dict()["mix.bias"][1:]
    torch.save(stateful.state_dict(), io.BytesIO())
    stateful.mix.weight.tag = "kept"
    assert watched() == ["mix.bias"]
    del view
    assert watched() == []
    assert stateful.mix.weight.tag == "kept"


def test_calls_fail_while_a_weight_shows_what_they_cannot_use(stateful, eager_stateful):
    stateful.mix.bias.resize_(10)
    for _ in range(2):
        with pytest.raises(ingot.Error, match=re.escape("'mix.bias' is f32[10], but the model")):
            stateful(IDS)
    stateful.load_state_dict(eager_stateful.state_dict())
    assert_close(stateful(IDS), eager_stateful(IDS))
    assert_close(stateful.state_dict(), eager_stateful.state_dict())


def test_a_buffer_that_is_compiled_in_keeps_its_value(recurrent, eager_recurrent):
    x = torch.ones(2, 4)
    recurrent.table[0].data.zero_()
    with pytest.raises(ingot.Error, match="table is not in the state dict"):
        recurrent.rebinds(x)
    recurrent.table = eager_recurrent.table.clone()
    assert_close(recurrent.rebinds(x), eager_recurrent.rebinds(x))


def test_a_count_of_batches_may_be_missing(stateful, other):
    tensors = {name: x for name, x in other.state_dict().items() if "num_batches" not in name}
    assert stateful.load_state_dict(tensors) == ([], [])
    assert torch.nn.ModuleDict({"a": stateful}).load_state_dict(
        {f"a.{name}": tensor for name, tensor in tensors.items()}
    ) == ([], [])
    assert_close(stateful(IDS), other(IDS))


def test_functional_call_swaps_weights_and_puts_them_back(stateful, eager_stateful, other):
    weights = dict(other.named_parameters())
    swapped = [torch.func.functional_call(m, weights, IDS) for m in (stateful, eager_stateful)]
    assert_close(*swapped)
    assert_close(stateful(IDS), eager_stateful(IDS))


def test_tied_weights_cannot_be_untied(stateful, eager_stateful):
    weight = torch.nn.Parameter(torch.randn(18, 20))
    stateful.head.weight = eager_stateful.head.weight = weight
    with pytest.raises(ingot.Error, match="head.weight, embedding.weight are tied"):
        stateful(IDS)
    for model in (stateful, eager_stateful):
        model.embedding.weight = model.head.weight
    assert_close(stateful(IDS), eager_stateful(IDS))
