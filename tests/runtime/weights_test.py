"""Reading and replacing a loaded program's weights. Builds read files with the same code."""

import json
import pathlib
import re

import pytest
import torch
from safetensors.torch import save_file, save_model
from torch.testing import assert_close

import ingot
from tests.runtime import models

IDS = torch.arange(18)


@pytest.fixture
def other():
    return models.stateful(seed=5)


def separate(model):
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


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


def save_shards(tensors, path, save=save_file):
    names = list(tensors)
    shards = {name: f"part {i % 2}.bin" for i, name in enumerate(names)}
    for shard in set(shards.values()):
        save({n: tensors[n] for n in names if shards[n] == shard}, path.parent / shard)
    # As an editor on Windows would save it.
    text = json.dumps({"weight_map": shards}, indent=1).replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))


def save_views(model, path):
    tensors = separate(model)
    tensors["mix.weight"] = tensors["mix.weight"].T.contiguous().T
    tensors["mix.bias"] = torch.stack([torch.zeros(20), tensors["mix.bias"]], 1)[:, 1]
    torch.save(tensors, path)


SAVERS = {
    "safetensors": lambda model, path: save_file(separate(model), path, {"format": "pt"}),
    "tied once": lambda model, path: save_model(model, path),
    "extra tensors": lambda model, path: save_file(
        {**separate(model), "other": torch.ones(2).to(torch.float8_e4m3fn)}, path
    ),
    "shards": lambda model, path: save_shards(separate(model), path),
    "checkpoint shards": lambda model, path: save_shards(separate(model), path, torch.save),
    "checkpoint": lambda model, path: torch.save(model.state_dict(), path),
    "protocol 5": lambda model, path: torch.save(model.state_dict(), path, pickle_protocol=5),
    "parameters": lambda model, path: torch.save(model.state_dict(keep_vars=True), path),
    "views": save_views,
    "training": lambda model, path: torch.save(
        {
            "epoch": 3,
            "loss": 0.5,
            "model": model.state_dict(),
            "optimizer": torch.optim.SGD(model.parameters()).state_dict(),
        },
        path,
    ),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_loads_files_as_people_save_them(stateful, other, tmp_path, saver):
    held, path = stateful.mix.weight, tmp_path / "poids été"
    SAVERS[saver](other, path)
    stateful.load_weights(path)
    assert_close(stateful(IDS), other(IDS))
    assert_close(stateful.state_dict(), other.state_dict(), rtol=0, atol=0)
    assert_close(held, other.mix.weight)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_converts_floats_as_load_state_dict_does(stateful, eager_stateful, other, tmp_path, dtype):
    tensors = separate(other.to(dtype))
    save_file(tensors, tmp_path / "weights")
    stateful.load_weights(tmp_path / "weights")
    eager_stateful.load_state_dict(tensors)
    assert_close(stateful.state_dict(), eager_stateful.state_dict(), rtol=0, atol=0)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return pathlib.Path.touch, (self.path,)


def cut(save):
    def save_half(tensors, path):
        save(tensors, path)
        path.write_bytes(path.read_bytes()[:-50])

    return save_half


def without_a_shard(tensors, path):
    save_shards(tensors, path)
    (path.parent / "part 1.bin").unlink()


def changed(**values):
    return lambda tensors, path: save_file({**tensors, **values}, path)


BAD_FILES = {
    "cannot read": lambda tensors, path: None,
    "the file is empty": lambda tensors, path: path.touch(),
    "git lfs pull": lambda _, path: path.write_text("version https://git-lfs.github.com/spec/v1"),
    "it is truncated before the end": cut(save_file),
    "the checkpoint is truncated": cut(torch.save),
    "supply every shard": without_a_shard,
    "not in the index's folder": lambda _, path: path.write_text('{"weight_map": {"a": "../a"}}'),
    "'total' is f32[2, 2], but the model needs f32[4]": changed(total=torch.ones(2, 2)),
    "'total' is i64[4], but the model needs f32[4]": changed(total=torch.arange(4)),
    "'total' is F8_E5M2": changed(total=torch.ones(4).to(torch.float8_e5m2)),
    "though there is 'module.": lambda tensors, path: torch.save(
        {f"module.{name}": tensor for name, tensor in tensors.items()}, path
    ),
    "several state dicts": lambda tensors, path: torch.save({"a": tensors, "b": tensors}, path),
    "only weights are loaded": lambda tensors, path: torch.save(
        {**tensors, "code": Touches(path.parent / "ran")}, path
    ),
    "bare pickle": lambda tensors, path: torch.save(
        tensors, path, _use_new_zipfile_serialization=False
    ),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_explained_and_changes_nothing(
    stateful, eager_stateful, other, tmp_path, message
):
    path = tmp_path / "weights"
    BAD_FILES[message](separate(other), path)
    with pytest.raises(ingot.Error, match=re.escape(message)) as error:
        stateful.load_weights(path)
    assert str(path) in str(error.value)
    assert not (tmp_path / "ran").exists()
    assert_close(stateful.state_dict(), eager_stateful.state_dict())


def test_damaged_weights_are_found_on_request(stateful, tmp_path):
    stateful.verify_weights()
    damaged = bytearray(pathlib.Path("tests/runtime/stateful.ingot").read_bytes())
    damaged[-64] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    with pytest.raises(ingot.Error, match="the checksum of its DATA section is wrong"):
        ingot.load(tmp_path / "damaged").verify_weights()
