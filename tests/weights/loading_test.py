"""A build gives a model its weights as PyTorch's `load_state_dict` does."""

import argparse
import pathlib
import shlex

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

import ingot
from tests.capture.commands import Refused
from tests.weights import models
from tests.weights.building import build, ingot_build

X = torch.linspace(-1, 1, 8).view(2, 4)


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(7)
    return tmp_path / "weights.pt"


def loaded(make, state):
    model = make()
    model.load_state_dict(state)
    return model


def trained(make):
    model = make()
    for module in model.modules():
        if isinstance(module, models.ExtraState):
            module.scale, module.turns = 1.5, 3
        if isinstance(module, torch.nn.BatchNorm1d):
            module.running_mean.uniform_()
    return model.state_dict()


def test_a_deeper_checkpoint_is_refused_with_flags_that_work(path):
    deep = models.layers(6)
    torch.save(deep.state_dict(), path)
    refusal = ingot_build(models.layers, path).stderr
    assert (
        "the model lacks '4.bias' and 3 more" in refusal and not path.with_name("program").exists()
    )
    flags = shlex.split(refusal.partition("leave them out with ")[2])
    assert flags == ["--unused-weights", "4.*", "--unused-weights", "5.*"]
    assert ingot_build(models.layers, path, *flags).stderr.startswith("ingot: built ")
    assert_close(ingot.load(path.with_name("program"))(X), deep[:4](X))


def test_a_wrappers_prefix_a_view_and_no_count_of_batches(path):
    model = loaded(models.Wrapper, trained(models.Wrapper))
    torch.save({n: x for n, x in model.net.state_dict().items() if "batches" not in n}, path)
    program = build(models.Wrapper, path)
    assert_close(program(X), model(X))
    assert program.state_dict().keys() < model.state_dict().keys()
    for whole, state in ((program, model), (program.net, model.net)):
        assert whole.load_state_dict(state.state_dict()) == ([], [])


COMPUTING = [
    models.nested_extra_state,
    models.Transposes,
    models.OldVersions,
    models.OwnMethod,
    models.pre_hook,
    models.post_hook,
    models.post_hook_sets_a_flag,
]


@pytest.mark.parametrize("make", COMPUTING)
def test_hooks_run_in_the_build_and_bar_a_replacement(path, make):
    torch.save(state := trained(make), path)
    program, model = build(make, path), loaded(make, state)
    assert_close(program(X), model(X))
    for replace in (lambda: program.load_weights(path), lambda: program.load_state_dict(state)):
        with pytest.raises(ingot.Error, match="which a compiled program cannot run"):
            replace()
    with torch.no_grad():
        for each in (program, model):
            next(each.parameters()).mul_(2)
    assert_close(program(X), model(X))


def test_a_hook_that_only_renames_allows_the_models_own_names(path):
    old = {"weight_g": torch.rand(4, 1), "weight_v": torch.rand(4, 4), "bias": torch.rand(4)}
    torch.save(old, path)
    program = build(models.weight_norm, path)
    assert_close(program(X), loaded(models.weight_norm, old)(X))
    with pytest.raises(ingot.Error, match="may rename tensors, but only in a build"):
        program.load_weights(path)
    torch.save((model := models.weight_norm()).state_dict(), path)
    program.load_weights(path)
    assert_close(program(X), model(X))


def test_a_model_with_a_hook_reads_safetensors(path):
    state = trained(models.pre_hook)
    others = {"other.empty": torch.ones(0, 2), "other.f8": torch.ones(3).to(torch.float8_e4m3fn)}
    save_file(state | others, path, metadata={"format": "pt"})
    program = build(models.pre_hook, path, "--unused-weights=other.*")
    assert_close(program(X), loaded(models.pre_hook, state)(X))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(Refused, match=r"cannot read the weights in .* are cut short"):
        build(models.pre_hook, path, "--unused-weights=other.*")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return pathlib.Path.touch, (self.path,)


def test_a_model_with_a_hook_reads_checkpoints_as_others_do(path):
    make, ran = models.OldVersions, path.with_name("ran")
    state = torch.nn.ModuleDict({"module": make(), "probe": make()}).state_dict()
    average = trained(make)
    others = {"args": argparse.Namespace(out=path), "best": np.float32(1), "code": Touches(ran)}
    torch.save({**others, "metrics": {"loss": X}, "model": state, "ema": average}, path)
    with pytest.raises(Refused, match="several state dicts fit.* --weights-key ema"):
        build(make, path)
    assert_close(build(make, path, "--weights-key=ema")(X), loaded(make, average)(X))
    expected = torch.nn.functional.linear(X, state["module.weight"], state["module.bias"])
    assert_close(build(make, path, "--weights-key=model.module")(X), expected)
    assert not ran.exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"2.bias": X}, r"the model lacks '2.bias'.* --unused-weights '2.\*'"),
        ({"1.bias": X}, "size mismatch for 1.bias"),
        ({"1._extra_state": argparse.Namespace()}, "holds a argparse.Namespace"),
        ({"1.bias": None}, "has no '1.bias'"),
    ],
)
def test_a_model_with_a_hook_refuses_what_pytorch_does(path, change, words):
    state = trained(models.nested_extra_state) | change
    torch.save({name: value for name, value in state.items() if value is not None}, path)
    with pytest.raises(Refused, match=words):
        build(models.nested_extra_state, path)


@pytest.mark.parametrize(
    ("make", "real"), [(models.on_meta, models.Tables), (models.moved_to_meta, models.layers)]
)
def test_a_model_on_the_meta_device(path, make, real):
    torch.save(state := trained(real), path)
    assert_close(build(make, path)(X), loaded(real, state)(X))


def test_a_random_table_on_the_meta_device_has_no_values(path):
    torch.save(trained(models.Tables), path)
    with pytest.raises(Refused, match=r"models.py:\d+: this line uses .*a meta tensor"):
        build(models.on_meta, path, entry="noisy(x: f32[2, 4])")


def test_the_command_loads_extra_state_on_the_meta_device(path):
    torch.save(state := trained(models.ExtraState), path)
    assert ingot_build(models.extra_state_on_meta, path).stderr.startswith("ingot: built ")
    assert_close(ingot.load(path.with_name("program"))(X), loaded(models.ExtraState, state)(X))
