"""The manual's table of patches names all that a build changes in other packages, and no more."""

import json
import re

import pytest

from tests.capture import commands

PAGE = commands.ROOT / "docs/capture-internals.md"
# These are in place for too short a time to be seen from the entry, or are no attribute.
UNSEEN = {
    "sympy.Mul._prop_handler",
    "torch._dynamo",
    "sys.modules",
    "torch.overrides.has_torch_function",
    # Only a model that imports torchao has it.
    "torchao.quantization.quant_primitives._get_reduction_params",
}
# As the entry starts, it finds the attributes that changed, or that hold a function of capture's.
WATCH = """
import fnmatch, json, pkgutil, sys, types, numpy.random
from ingot_capture.model.signatures import Target
ROOTS = ("torch", "sympy", "numpy", "random", "builtins", "importlib", "math", "copy", "functools")
def attributes():
    modules = [m for n, m in list(sys.modules.items()) if n.partition(".")[0] in ROOTS]
    modules = [m for m in modules if type(m) is types.ModuleType]
    classes = [c for m in modules for c in vars(m).values() if issubclass(type(c), type)]
    return {(id(o), n): (o, item) for o in modules + classes for n, item in vars(o).items()}
def is_code(item):
    return callable(item) or type(item) in (classmethod, staticmethod, types.SimpleNamespace)
def is_ours(item):
    item = item.__func__ if type(item) in (classmethod, staticmethod) else item
    if type(item) is types.ModuleType:
        return item.__name__.startswith("ingot_capture")
    return type(item) is types.FunctionType and "/capture/" in item.__code__.co_filename
def compared(target, arguments, call=Target.__call__, before=attributes()):
    changed = {
        key: f"{owner.__name__}.{key[1]}"
        for key, (owner, item) in attributes().items()
        if is_ours(item) or (key in before and before[key][1] is not item and is_code(item))
    }
    listed, unused = set(), []
    for name in NAMES:
        path, _, pattern = name.rpartition(".")
        owner = id(pkgutil.resolve_name(path))
        found = {key for key in changed if key[0] == owner and fnmatch.fnmatchcase(key[1], pattern)}
        listed |= found
        unused += [] if found else [name]
    with open("report", "w") as file:
        json.dump([sorted(changed[key] for key in changed.keys() - listed), unused], file)
    return call(target, arguments)
Target.__call__ = compared
"""


def listed_names():
    section = PAGE.read_text().split("## Patches")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(\w+\.[\w.*]+)`", cell)}


@pytest.mark.parametrize("left_out", [[], ["torch.nn.Module._call_impl"]])
def test_the_table_is_what_a_build_changes(tmp_path, left_out):
    names = sorted(listed_names() - UNSEEN - set(left_out))
    commands.build_source(
        "import torch\ndef build():\n    return torch.nn.Linear(3, 3)\n",
        ["forward(x: f32[2, 3])"],
        {},
        tmp_path,
        backward=["forward"],
        prelude=f"NAMES = {names}\n{WATCH}",
        verify=False,
    )
    unlisted, unused = json.loads((tmp_path / "report").read_text())
    assert unlisted == [name.removeprefix("torch.nn.") for name in left_out]
    # The last trace is the one for evaluation, which has no gradients.
    assert set(unused) <= {"torch.autograd.function.BackwardCFunction.__init__"}
