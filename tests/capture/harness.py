"""Captures the models in `models/`, and compares them with the same files in plain Python."""

import copy
import functools
import linecache
import os
import re
import sys
import types
from pathlib import Path

import pytest
import torch

from compiler.capture.adapters.source.rewriting import compile_source
from compiler.capture.base.context import user_files
from compiler.capture.base.structure import leaves
from compiler.capture.model.cases import Case
from compiler.capture.model.entries import parse_entry
from compiler.capture.model.inputs import arguments_at
from compiler.capture.model.signatures import find_target
from tests.capture import commands
from tests.capture.expected import instance
from tests.operators import runners

MODELS = Path(__file__).parent / "models"
EXPECTED = Path(__file__).with_name("expected.py")


def load_source(text, path, rewritten=True):
    name = f"{'traced' if rewritten else 'plain'}_{Path(path).stem}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path = str(path) if rewritten else f"{path}.plain"
    if rewritten:
        user_files()[path] = Path(path).name
    # TorchScript reads a function's source.
    linecache.cache[path] = len(text), None, text.splitlines(keepends=True), path
    exec(compile_source(text, path) if rewritten else compile(text, path, "exec"), vars(module))
    return module


@functools.cache
def load(path, rewritten=True):
    return load_source(Path(path).read_text(), path, rewritten)


def names_in(file):
    module = load(MODELS / file, rewritten=False)
    return [
        name for name, item in vars(module).items() if "expected" in getattr(item, "__dict__", ())
    ]


def made(path, name, rewritten=True):
    return instance(getattr(load(path, rewritten), name))


def count_of(captured, op):
    return len(re.findall(rf"^ +(?:%[^=]* = )?{op}[<(]", captured.graph["ir"], re.MULTILINE))


def runner(captured, folder):
    """The reference interpreter, or with INGOT_COMPILED the real compiler."""
    if not os.environ.get("INGOT_COMPILED"):
        run = runners.interpreted(captured)
        return lambda name, arguments: run(name, [as_tensor(x) for x in inputs_of(arguments)])
    program = runners.load(captured, Path(folder) / "compiled")
    return lambda name, arguments: outputs_of(getattr(program, name)(**arguments))


def as_tensor(item):
    dtype = torch.float64 if isinstance(item, float) else None
    return item if torch.is_tensor(item) else torch.tensor(item, dtype=dtype)


def inputs_of(arguments):
    return [item for item in leaves(arguments) if isinstance(item, torch.Tensor | int | float)]


def outputs_of(result):
    return [as_tensor(item) for item in inputs_of(result)]


def check(file, name, folder):
    path = MODELS / file
    expected = getattr(load(path, rewritten=False), name).expected
    expression = f"__import__('tests.capture.expected').capture.expected.instance(module.{name})"
    build = functools.partial(
        commands.build_expression,
        expression,
        [path, EXPECTED],
        expected.entries,
        expected.dims,
        folder,
    )
    if expected.refusal is not None:
        return check_refusal(build, path, name, expected.refusal)
    built = build()
    check_verdict(built, expected.skipped)
    for op, count in (("loop", expected.loops), ("while", expected.whiles)):
        assert count in (None, count_of(built, op)), built.graph["ir"]
    variants = built.graph["entries"][0]["variants"]
    if expected.variants is not None:
        assert len(variants) == expected.variants
    assert variants[-1]["structure"].get("assumes") == expected.assumes
    compare(runner(built, folder), made(path, name, rewritten=False), expected)
    return built


def check_verdict(built, skipped=None):
    if skipped is None:
        assert built.verdict["calls"] >= 2 and not built.verdict["skipped"], built.verdict
    else:
        assert re.search(skipped, "; ".join(built.verdict["skipped"])), built.verdict


def compare(run, eager, expected):
    """Calls the entries in turn at each size, twice, so that state has to follow too."""
    for seed, sizes in enumerate(size for size in expected.at for _ in range(2)):
        for text in expected.entries:
            entry = parse_entry(text, expected.dims)
            cases = Case.whole(entry, expected.dims)
            case = cases[seed % len(cases)]
            wanted = sizes if isinstance(sizes, dict) else dict.fromkeys(case.names.values(), sizes)
            point = case.domain.nearest({s: wanted.get(name, 2) for s, name in case.names.items()})
            theirs = arguments_at(case.arguments, functools.partial(case.at, point=point), seed)
            ours = copy.deepcopy(theirs)
            with torch.no_grad():
                right = outputs_of(find_target(eager, entry)(theirs))
            results = run(entry.name, ours)
            torch.testing.assert_close(
                results,
                right,
                rtol=expected.tolerance,
                atol=expected.tolerance,
                equal_nan=True,
                msg=f"at {list(wanted.items())}: {{}}".format,
            )
            torch.testing.assert_close(inputs_of(ours), inputs_of(theirs))


def check_refusal(build, path, name, pattern):
    with pytest.raises(commands.Refused) as raised:
        build()
    message = str(raised.value)
    assert re.search(pattern, message, re.DOTALL), message
    text = path.read_text()
    start = re.search(rf"^(def|class) {name}\b", text, re.MULTILINE).start()
    body = text[start:].split("\n\n\n")[0]
    line = text.count("\n", 0, start + body.index("# here")) + 1 if "# here" in body else r"\d+"
    assert re.search(rf"^ingot: \S*{path.name}:{line}: .*\]$", message, re.MULTILINE), message
