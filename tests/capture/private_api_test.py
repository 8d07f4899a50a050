"""A build is refused by name if PyTorch or sympy lacks a private name that capture relies on."""

import functools
import importlib
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch
from torch.fx.experimental.sym_node import SymNode

from compiler.capture.base import private_api
from compiler.capture.base.errors import Refusal
from compiler.capture.base.patching import patched
from compiler.capture.cli import export

MAIN = Path(export.__file__).parents[1] / "main.py"
MODULES = private_api.our_modules()
OVERRIDES = {
    name: bases
    for module in MODULES
    for bases, name, function in private_api.overrides(module)
    if not hasattr(function, "used_by")
}


def is_removable(owner, name):
    """Not if a base class has it too, or its owner would make it again."""
    owners = getattr(owner, "__mro__", [owner])
    holders = [each for each in owners if name in getattr(each, "__dict__", ())]
    return holders == [owner] and name[:2] != "__" and not hasattr(type(owner), "__getattr__")


def attributes():
    """The owner and the name of each private attribute that capture's code spells out."""
    found = {}
    for module in MODULES:
        for path in private_api.private_attributes(module):
            if private_api._is_code(module, path):
                alias, *names, last = path.split(".")
                owner = functools.reduce(getattr, names, vars(module)[alias])
                if is_removable(owner, last):
                    found[".".join([vars(module)[alias].__name__, *names, last])] = owner, last
    return found


ATTRIBUTES = attributes()


def refusal():
    with pytest.raises(Refusal) as raised:
        private_api.check_private_api()
    assert f"PyTorch {torch.__version__}" in raised.value.reason
    return raised.value.reason


def test_the_pinned_version_has_them_all():
    assert private_api.check_private_api() is None


def test_hooks_of_each_kind_are_found():
    assert {"_should_skip_dynamo", "evaluate_expr", "_maybe_evaluate_static"} <= OVERRIDES.keys()
    assert ATTRIBUTES.keys() >= {
        "torch.nn.Module._call_impl",
        "torch.nn.utils.rnn._VF",
        "torch.nn.modules.transformer._detect_is_causal_mask",
        "torch._C._DisableTorchDispatch",
        "torch.utils._sympy.functions.FloorDiv",
    }


def test_every_override_is_marked():
    for module in MODULES:
        marked = {name for _, name, _ in private_api.overrides(module)}
        for kind in vars(module).values():
            if isinstance(kind, type) and kind.__module__ == module.__name__:
                bases = [base for base in kind.__mro__ if base.__module__.startswith("torch")]
                # Autograd's public interface makes its own attributes in each subclass.
                bases = [] if issubclass(kind, torch.autograd.Function) else bases
                inherited = {name for base in bases for name in vars(base) if name[:2] != "__"}
                assert inherited & vars(kind).keys() <= marked, kind


@pytest.mark.parametrize("name", sorted(OVERRIDES))
def test_a_lost_method_is_named(name, monkeypatch):
    for base in OVERRIDES[name]:
        if name in vars(base):
            monkeypatch.delattr(base, name)
    assert f".{name}," in refusal()


@pytest.mark.parametrize("path", sorted(ATTRIBUTES))
def test_a_lost_attribute_is_named(path, monkeypatch):
    owner, name = ATTRIBUTES[path]
    monkeypatch.delattr(owner, name)
    assert f".{name}" in refusal()


def test_a_hook_that_is_no_longer_read_is_named(monkeypatch):
    for name, member in list(vars(SymNode).items()):
        code = getattr(getattr(member, "fget", member), "__code__", None)
        if code is not None and "_replacements_version_counter" in code.co_names:
            monkeypatch.delattr(SymNode, name)
    assert "ShapeEnv._replacements_version_counter in SymNode" in refusal()


def test_comments_and_optional_names_are_no_requirement(tmp_path, monkeypatch):
    source = 'import torch\n# torch._gone\nA = "torch._gone"\nB = getattr(torch, "_gone", None)\n'
    (tmp_path / "extra.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("extra")
    monkeypatch.setitem(sys.modules, "compiler.capture.extra", sys.modules.pop("extra"))
    assert private_api.private_attributes(module) == {"torch._gone"}
    private_api.check_private_api()


def test_a_patch_adds_only_what_it_says():
    owner = types.ModuleType("owner")
    owner.old = 1
    with patched([(owner, "old", 2)], added=[(owner, "new", 3)]):
        assert (owner.old, owner.new) == (2, 3)
    with pytest.raises(Refusal, match=r"has no owner\.new"):
        patched([(owner, "old", 2), (owner, "new", 3)]).__enter__()
    assert owner.old == 1
    assert not hasattr(owner, "new")


@pytest.mark.parametrize(
    ("removal", "name"),
    [
        ("del shapes.ShapeEnv._constrain_range", "ShapeEnv._constrain_range"),
        ("del torch.utils._python_dispatch._disable_current_modes", "._disable_current_modes"),
        ("del torch._C._ExcludeDispatchKeyGuard", "torch._C._ExcludeDispatchKeyGuard"),
        ("del torch._C._disabled_torch_function_impl", "torch._C._disabled_torch_function_impl"),
        ("del sympy.Mul._prop_handler['integer']", "sympy.Mul._prop_handler['integer']"),
    ],
)
def test_the_command_is_refused_before_the_model_is_made(removal, name, tmp_path):
    (tmp_path / "model.py").write_text("def build():\n    raise SystemExit('the model was made')\n")
    script = (
        "import runpy, sympy, torch, torch.fx.experimental.symbolic_shapes as shapes\n"
        f"{removal}\nrunpy.run_path({str(MAIN)!r}, run_name='__main__')"
    )
    flags = ["--label=//p:m", "--src=model.py", "--model=model:build", "--entry=forward(x: f32[3])"]
    flags += ["--import-root=.", "--out-graph=g", "--out-weights=w", "--out-source-map=m"]
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, *flags],
        cwd=tmp_path,
        # The launcher would otherwise start a new process, which has the hook.
        env=os.environ | {"INGOT_CAPTURE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith("//p:m: ")
    assert f"{name}, which capture relies on" in line
    assert f"PyTorch {torch.__version__}" in line
