"""Weights files as people save them, given to a loaded program. Builds share that code."""

import argparse
import ast
import collections
import datetime
import enum
import json
import pathlib
import random
import re

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.utils.serialization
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


def prefixed(prefix, tensors):
    return {prefix + name: tensor for name, tensor in tensors.items()}


def assert_has(program, model):
    assert_close(program(IDS), model(IDS))
    assert_close(program.state_dict(), model.state_dict(), rtol=0, atol=0)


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


class Stage(enum.Enum):
    FIT = 1


class Settings(dict):
    pass


def save_among_much_else(model, path, **options):
    others = {
        "metrics": {"loss": torch.tensor(0.5), "best": np.float32(0.9), "curve": np.arange(3)},
        "rng": {"torch": torch.get_rng_state(), "numpy": np.random.get_state(), "id": 2**3000},
        "args": argparse.Namespace(rate=0.1, folder=pathlib.Path("runs")),
        "notes": [
            datetime.date(2020, 1, 1),
            Stage.FIT,
            Settings(a=1),
            frozenset("a"),
            bytearray(2),
        ],
        "counts": collections.defaultdict(list, a=[1]),
        "critic": {name: torch.ones(1) for name in model.state_dict()},
        "code": Touches(path.parent / "ran"),
    }
    others["metrics"]["all"] = others
    torch.save({**others, "trainer": {"model": model.state_dict()}}, path, **options)


def save_without_checksums(model, path):
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        torch.save(model.state_dict(), path)


def arranged(arrange):
    return lambda model, path: torch.save(arrange(separate(model)), path)


SAVERS = {
    "among much else": save_among_much_else,
    "among much else, protocol 5": lambda m, p: save_among_much_else(m, p, pickle_protocol=5),
    "beside other things": arranged(lambda d: {**d, "epoch": 3, "rng": {"cpu": IDS}}),
    "data parallel": arranged(lambda d: prefixed("module.", d)),
    "compiled and parallel": arranged(lambda d: prefixed("_orig_mod.module.", d)),
    "lightning": arranged(lambda d: {"state_dict": prefixed("model.", d), "loops": {}}),
    "twice": arranged(lambda d: {"model": d, "state_dict": dict(d)}),
    "no count of batches": arranged(lambda d: {n: x for n, x in d.items() if "batches" not in n}),
    "no checksums": save_without_checksums,
    "safetensors": lambda model, path: save_file(separate(model), path, {"format": "pt"}),
    "tied once": lambda model, path: save_model(model, path),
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
    assert_has(stateful, other)
    assert_close(held, other.mix.weight)
    assert not (tmp_path / "ran").exists()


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
    "the model lacks 'mix._extra_state'": lambda tensors, path: torch.save(
        {**tensors, "mix._extra_state": {"scale": 2}}, path
    ),
    "'total' is a torch._utils._rebuild_sparse_tensor": lambda tensors, path: torch.save(
        {**tensors, "total": tensors["total"].to_sparse()}, path
    ),
    "there is no tensor named 'mix.bias'; supply all": lambda tensors, path: torch.save(
        {n: x for n, x in tensors.items() if n != "mix.bias"}, path
    ),
    "holds a whole tests.runtime.models.Stateful": lambda _, p: torch.save(models.stateful(), p),
    "'model' is a tests.runtime.models.Stateful": lambda _, path: torch.save(
        {"model": models.stateful()}, path
    ),
    "is a TorchScript module": lambda _, path: torch.jit.script(torch.nn.ReLU()).save(str(path)),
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


def test_a_name_that_the_model_lacks_needs_the_line_that_the_message_gives(
    stateful, eager_stateful, other, tmp_path
):
    extra = {"mix.gate.weight": IDS, "cls.0.bias": IDS.to(torch.float8_e4m3fn), "step [1]": IDS}
    torch.save(prefixed("module.", separate(other) | extra), path := tmp_path / "weights")
    with pytest.raises(
        ingot.Error, match="the model lacks 'module.cls.0.bias' and 2 more"
    ) as error:
        stateful.load_weights(path)
    assert_has(stateful, eager_stateful)
    unused = ast.literal_eval(str(error.value).partition("unused=")[2])
    assert unused == ["module.cls.*", "module.mix.gate.*", "module.step [1]"]
    stateful.load_weights(path, unused=unused)
    assert_has(stateful, other)
    stateful.load_weights(path, unused=["*"])
    assert_has(stateful, other)


@pytest.mark.parametrize(
    ("arrange", "keys"),
    [
        (lambda a, b: {**a, "ema": b}, (".", "ema")),
        (lambda a, b: {"ema": b, "model": prefixed("module.", a)}, ("model.module", "ema")),
        (lambda a, b: {"model": a | {"head.scale": IDS}, "ema": b}, ("model", "ema")),
        (lambda a, b: {"all": prefixed("net.", a) | prefixed("ema.", b)}, ("all.net", "all.ema")),
    ],
)
def test_two_state_dicts_that_fit_need_a_key(stateful, other, tmp_path, arrange, keys):
    average = models.stateful(seed=6)
    torch.save(arrange(separate(other), separate(average)), path := tmp_path / "weights")
    with pytest.raises(ingot.Error, match="several state dicts fit") as error:
        stateful.load_weights(path)
    assert set(re.findall('key="(.*?)"', str(error.value))) == set(keys)
    for key, model in zip(keys, (other, average), strict=True):
        stateful.load_weights(path, key=key, unused=["head.scale"])
        assert_has(stateful, model)
    with pytest.raises(ingot.Error, match="there is no state dict 'best'"):
        stateful.load_weights(path, key="best")


@pytest.mark.parametrize("save", [save_file, torch.save, lambda d, p: torch.save({"net": d}, p)])
def test_other_names_get_a_conversion_that_works(stateful, other, tmp_path, monkeypatch, save):
    monkeypatch.chdir(tmp_path)
    tensors = {name.replace("mix.", "mix._orig_mod."): x for name, x in separate(other).items()}
    tensors["norm.gamma"] = tensors.pop("norm.weight")
    save(tensors, "it's.safetensors" if save is save_file else "it's.pt")
    with pytest.raises(ingot.Error, match="there is no tensor named 'norm.weight'") as error:
        stateful.load_weights(*tmp_path.iterdir())
    exec(
        str(error.value).partition("rename them with ")[2],
        {"torch": torch, "safetensors": safetensors},
    )
    stateful.load_weights("weights.pt")
    assert_has(stateful, other)


def test_no_conversion_is_guessed_between_equals(stateful, other, tmp_path):
    tensors = separate(other)
    tensors["norm.beta"], tensors["norm.gamma"] = map(tensors.pop, ["norm.bias", "norm.weight"])
    save_file(tensors, tmp_path / "weights")
    with pytest.raises(ingot.Error, match="lacks 'norm.beta' and 1 more; load the file into"):
        stateful.load_weights(tmp_path / "weights")


def test_no_flipped_bit_of_a_checkpoint_gives_other_weights(stateful, other, tmp_path):
    torch.save(other.state_dict(), path := tmp_path / "weights")
    good, generator, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(200):
        damaged = bytearray(good)
        damaged[generator.randrange(len(good))] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        try:
            stateful.load_weights(path)
        except ingot.Error:
            refused += 1
        else:
            assert_has(stateful, other)
    assert refused > 100
