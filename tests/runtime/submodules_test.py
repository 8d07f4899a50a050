"""What changes an eager model's code either changes a loaded program alike, or raises."""

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.testing import assert_close

import ingot
from tests.runtime import models

IDS = torch.arange(18)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "change",
    [
        "p.mix = nn.Linear(20, 20)",
        "p.mix = p.new_instance().mix",
        "p.mix = None",
        "p['mix'] = nn.Identity()",
        "p.set_submodule('mix', nn.Identity())",
        "p.dropout = nn.Identity()",
        "p.mix.add_module('more', nn.Identity())",
        "del p.mix",
        "p._modules.pop('mix')",
        "p.forward = nn.Identity()",
        "p.mix.forward = torch.relu",
        "p.mix.bias = None",
        "del p.mix.bias",
        "p.head.bias = nn.Parameter(torch.ones(18))",
        "p.total = nn.Parameter(torch.ones(4))",
        "p.mix.register_buffer('mask', torch.ones(20))",
        "p.norm.eps = 1.0",
        "p.temperature = 2",
        "p._cache = torch.zeros(4)",
        "p.norm.train()",
        "p.mix.half()",
        "p.mix(torch.ones(20))",
        "prune.l1_unstructured(p.mix, 'weight', 0.5)",
        "parametrizations.weight_norm(p.mix)",
        "nn.utils.parametrize.register_parametrization(p.mix, 'weight', nn.Tanh())",
        "nn.utils.weight_norm(p.mix)",
        "nn.utils.spectral_norm(p.mix)",
        "p.mix.register_forward_hook(print)",
        "p.mix.register_forward_pre_hook(print, with_kwargs=True)",
        "p.mix.register_full_backward_hook(print)",
        "p.mix.register_full_backward_pre_hook(print)",
        "p.mix.register_backward_hook(print)",
    ],
)
def test_what_would_do_nothing_raises_and_leaves_no_trace(stateful, eager_stateful, change):
    scope = {"torch": torch, "nn": nn, "prune": prune, "parametrizations": parametrizations}
    # PyTorch refuses this one before the program can.
    with pytest.raises(RuntimeError if change.startswith("parametrizations") else ingot.Error):
        exec(change, scope | {"p": stateful})
    assert_close(stateful.state_dict(), eager_stateful.state_dict())
    assert_close(stateful(IDS), eager_stateful(IDS))


def test_hooks_and_wrappers_on_the_program_run(stateful, eager_stateful):
    for model in (stateful, eager_stateful):
        model.register_forward_pre_hook(lambda _, inputs: inputs[0].flip(0))
        model.register_forward_hook(lambda _, inputs, result: result * 2)
        model.forward = lambda ids, forward=model.forward: forward(ids) + 1
        model.mix = model.mix
        model.mix._is_marked = True
    assert_close(stateful(IDS), eager_stateful(IDS))


def test_hooks_on_saving_and_loading_run(stateful, eager_stateful):
    def double(module, tensors, prefix, *_):
        tensors[prefix + "bias"] = tensors[prefix + "bias"] * 2

    def shift(module, keys):
        module.weight += 1

    tensors = models.stateful(seed=5).state_dict()
    for model in (stateful, eager_stateful):
        model.mix.register_load_state_dict_pre_hook(double)
        model.norm.register_load_state_dict_post_hook(shift)
        model.load_state_dict(tensors)
    with pytest.raises(RuntimeError, match="size mismatch for total"):
        stateful.load_state_dict(models.stateful().state_dict() | {"total": torch.ones(5)})
    for model in (stateful, eager_stateful):
        model.norm.register_state_dict_post_hook(lambda *given: double(*given))
    assert_close(stateful.state_dict(), eager_stateful.state_dict())
    assert_close(stateful(IDS), eager_stateful(IDS))


def test_a_program_without_backward_fails_only_in_a_mode_that_matters(
    stateful, eager_stateful, calls, eager_calls
):
    ids, x = torch.arange(3), torch.ones(2, 5)
    torch.nn.ModuleList([stateful, calls, eager_calls]).train()
    assert_close(calls(x), eager_calls(x))
    with pytest.raises(ingot.Error, match="forward was built in eval mode"):
        stateful(ids)
    assert_close(stateful.eval()(ids), eager_stateful(ids))
