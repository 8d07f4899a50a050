"""Reading and replacing a loaded program's weights."""

import re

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
    ],
)
def test_the_next_call_of_any_instance_sees_a_changed_weight(stateful, eager_stateful, change):
    sibling, before = stateful.new_instance(), stateful(IDS)
    for model in (stateful, eager_stateful):
        exec(change, {"model": model, "torch": torch})
    assert not torch.allclose(eager_stateful(IDS), before)
    assert_close(sibling(IDS), eager_stateful(IDS))
    assert_close(stateful(IDS), eager_stateful(IDS))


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
