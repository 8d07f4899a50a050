"""The parity command, as `torch_parity_test` runs it."""

import os
import sys
from pathlib import Path

import pytest
from safetensors.torch import save_file

from tests.capture import commands
from tests.operators import runners

LAYERS = """
import torch
class Gain(torch.nn.Linear):
    def forward(self, x):
        for t in range(len(x)):
            x = x + super().forward(x[t]) * (0.5 if self.in_features else 0)
        return x.tanh()
def build():
    torch.manual_seed(0)
    return torch.nn.Sequential(Gain(3, 3), torch.nn.Sequential(torch.nn.ELU(1.0), Gain(3, 3)))
"""
ENTRY = ["forward(x: f32[T, 3])"]


def compiled(source, folder, entries=ENTRY, **options):
    built = commands.build_source(source, entries, {"T": (1, 9)}, folder, **options)
    runners.build(built, folder / "compiled", runners.best_cpu(), device="cpu")
    return built


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    return compiled(LAYERS, tmp_path_factory.mktemp("layers"), backward=["forward"])


def parity(built, source, folder, *flags):
    (folder / "model.py").write_text(source)
    tools = {"compiler": "INGOT_COMPILE", "command": "INGOT"}
    arguments = [f"--{flag}={Path(os.environ[name]).absolute()}" for flag, name in tools.items()]
    arguments += [
        *built.flags,
        *built.file_flags,
        f"--program={built.folder}/compiled/program.ingot",
    ]
    return commands.run("parity", [*arguments, *flags], folder)


def test_both_ends_and_the_gradients(layers, tmp_path):
    status, log = parity(layers, LAYERS, tmp_path)
    assert status == 0 and all(f"forward: agrees at T = {n}\n" in log for n in (1, 5, 9)), log
    assert "forward with gradients: agrees at T = 9\n" in log


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ELU(1.0)", "ELU(2.0)", "The first difference is in 1.0"),
        ("manual_seed(0)", "manual_seed(1)", "in 0, where 0.weight has other values"),
        ("return x.tanh()", "return x.tanh() * (2 if len(x) == 9 else 1)", "at T = 9"),
        ("return x.tanh()", "return x.tanh().detach() + (x - x.detach())", "the gradient of"),
    ],
)
def test_it_names_what_differs(layers, tmp_path, old, new, words):
    status, log = parity(layers, LAYERS.replace(old, new), tmp_path)
    assert status == 1 and "differs from eager" in log and words in log, log


def test_a_fault_of_the_compilers_is_found_in_its_module(tmp_path, monkeypatch):
    faulty = tmp_path / "faulty_compiler"
    faulty.write_text(
        f"#!{sys.executable}\nimport os, pathlib, sys\n"
        "graph = pathlib.Path(sys.argv[sys.argv.index('--graph') + 1])\n"
        "graph.write_text(graph.read_text().replace('= expm1(', '= sin('))\n"
        f"os.execv({os.path.abspath(os.environ['INGOT_COMPILE'])!r}, sys.argv)\n"
    )
    faulty.chmod(0o755)
    monkeypatch.setenv("INGOT_COMPILE", str(faulty))
    status, log = parity(compiled(LAYERS, tmp_path), LAYERS, tmp_path)
    assert status == 1 and "The first difference is in 1.0" in log and "compiled code" in log, log


def test_chosen_sizes(layers, tmp_path):
    status, log = parity(layers, LAYERS, tmp_path, "--size=T=4", "--size= T = 7")
    assert status == 0 and {line[-5:] for line in log.splitlines()} == {"T = 4", "T = 7"}, log


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--size=T=10", "which no entry takes"),
        ("--size=B=1", "with names from T"),
        ("--size=T:1", "write it as"),
        ("--rtol=tiny", "`rtol` is 'tiny'"),
        ("--atol=-1", "`atol` is '-1'"),
    ],
)
def test_bad_attributes(layers, tmp_path, flag, words):
    status, log = parity(layers, LAYERS, tmp_path, flag)
    assert status == 1 and words in log, log


def test_a_chosen_tolerance_takes_the_place_of_the_judgement(layers, tmp_path):
    source = LAYERS.replace("return x.tanh()", "return x.tanh() + 1e-4")
    assert parity(layers, source, tmp_path, "--size=T=1")[0] == 1
    assert parity(layers, source, tmp_path, "--size=T=1", "--atol=1e-2")[0] == 0
    assert parity(layers, source, tmp_path, "--size=T=1", "--rtol=1e-9")[0] == 1


def test_weights_go_through_the_models_own_hooks(layers, tmp_path):
    names = [row["names"][0] for row in layers.graph["weights"]]
    save_file({name: layers.tensors[f"weight.{i}"] for i, name in enumerate(names)}, tmp_path / "w")
    source = LAYERS.replace("manual_seed(0)", "manual_seed(1)")
    assert parity(layers, source, tmp_path, "--weights=w")[0] == 0
    hook = """
def doubling(self, state, prefix, *rest):
    state[prefix + "bias"] = state[prefix + "bias"] * 2
    torch.nn.Linear._load_from_state_dict(self, state, prefix, *rest)
Gain._load_from_state_dict = doubling
"""
    status, log = parity(layers, source + hook, tmp_path, "--weights=w")
    assert status == 1 and "0.bias has other values" in log, log


def test_an_exception_in_eager_is_no_agreement(layers, tmp_path):
    status, log = parity(layers, LAYERS.replace("x.tanh()", "x[99]"), tmp_path)
    assert status == 1 and "no call of forward could be compared" in log, log


HALF = """
import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(3, 64), nn.Linear(64, 20_000)
        layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
    def forward(self, x):
        return self.head(self.layers(self.embed(x)[None]))
def build():
    return Model().bfloat16().eval()
"""


CACHED = """
import torch
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache
class Chat(torch.nn.Module):
    def __init__(self):
        super().__init__()
        config = LlamaConfig(
            vocab_size=2000, hidden_size=64, intermediate_size=128, num_hidden_layers=3,
            num_attention_heads=4, num_key_value_heads=2,
        )
        self.net = LlamaForCausalLM(config).bfloat16()
        self.cache = StaticCache(config, max_cache_len=512)
        self.cache.early_initialization(1, 2, 16, torch.bfloat16, "cpu")
    def forward(self, ids):
        return self.net(ids, past_key_values=self.cache, use_cache=True, logits_to_keep=1).logits
def build():
    return Chat().eval()
"""


def test_a_half_decoder_with_a_static_cache(tmp_path):
    built = compiled(CACHED, tmp_path, ["forward(ids: i64[1, T] in 0..1999)"])
    status, log = parity(built, CACHED, tmp_path)
    assert status == 0 and "agrees at T = 9" in log and built.graph["states"], log


def test_half_types_may_round_otherwise_but_not_lean(tmp_path):
    built = compiled(HALF, tmp_path, ["forward(x: bf16[T, 3])"])
    status, log = parity(built, HALF, tmp_path)
    assert status == 0, log
    status, log = parity(built, HALF.replace("[None]))", "[None])) * 1.1"), tmp_path)
    assert status == 1 and "result differs" in log, log
