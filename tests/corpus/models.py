"""Every test model that has a declaration, as a build takes it."""

import inspect
import re
from dataclasses import dataclass, field
from pathlib import Path

from tests.benchmarks import cases as benchmarks
from tests.capture import commands
from tests.capture.harness import load
from tests.gpu import cases as gpu
from tests.models import architectures, idioms, published  # noqa: F401  Each registers its cases.
from tests.models.case import CASES
from tests.models.checking import IMPORTED

TESTS = commands.ROOT / "tests"


@dataclass
class Model:
    """`expression` makes it, and has the first of the `sources` as `module`."""

    name: str
    sources: list
    expression: str
    entries: list
    dims: dict
    options: dict = field(default_factory=dict)

    def build(self, folder, **options):
        sources = [TESTS / source for source in self.sources]
        return commands.build_expression(
            self.expression, sources, self.entries, self.dims, folder, **self.options, **options
        )


def _decorated(package, helper, **options):
    for path in sorted((TESTS / package / "models").glob("*.py")):
        for name, item in vars(load(path, rewritten=False)).items():
            if expected := getattr(item, "__dict__", {}).get("expected"):
                instance = f"__import__('tests.{package}.{helper}').{package}.{helper}.instance"
                yield Model(
                    f"{package}/{path.stem}.{name}",
                    [path, f"{package}/{helper}.py"],
                    f"{instance}(module.{name})",
                    getattr(expected, "entries", None) or [expected.entry],
                    expected.dims,
                    options,
                )


def _architectures():
    files = ("architectures", "case", "idioms", "published", "timm_library")
    for name, case in CASES.items():
        ordered = sorted(files, key=lambda file: not case.build.__module__.endswith(file))
        expression = f"module.case.__globals__['CASES']['{name}'].model()"
        sources = [f"models/{file}.py" for file in ordered]
        yield Model(
            f"models/{name}", sources, expression, case.entries, case.dims, {"modules": IMPORTED}
        )


def _workloads():
    sources = [f"benchmarks/{file}.py" for file in ("cases", "pretrained", "workloads")]
    for name, case in benchmarks.WORKLOAD_CASES.items():
        ranges = (re.split(r"=|\.\.", dim) for dim in case.dims)
        dims = {dim: (int(first), int(last)) for dim, first, last in ranges}
        yield Model(f"benchmarks/{name}", sources, f"module.{name}()", [case.entry], dims)


def _gpu_cases():
    for title, suite in gpu.SUITES.items():
        for name, case in suite.cases.items():
            dims = {dim: gpu.DIMS[dim] for dim in case.sizes[0]}
            options = {"backward": [name] * suite.trains}
            expression = f"module.SUITES['{title}'].model()"
            yield Model(
                f"gpu/{title}.{name}", ["gpu/cases.py"], expression, [case.entry], dims, options
            )


def _members(owner):
    functions = {n: f for n, f in vars(owner).items() if inspect.isfunction(f)}
    return [name for name in functions if not name.startswith("_")]


def _alike(source, expressions, arguments, dims, **options):
    """For each entry's name, or each callable whose entry is `forward`."""
    for name, expression in expressions.items():
        entry = "forward" if expression.startswith(f"module.{name}") else name
        title = f"{Path(source).parent}/{name}"
        yield Model(title, [source], expression, [f"{entry}({arguments})"], dims, options)


def _plain(source):
    return load(TESTS / source, rewritten=False)


def _functions_in(source):
    return {name: f"module.{name}" for name in _members(_plain(source))}


def without_a_verdict():
    """Those whose own tests capture them in process, and so do not verify them."""
    yield from _workloads()
    yield from _gpu_cases()
    source, sizes = "kernels/loop_models.py", {"T": (1, 4096), "B": (0, 512)}
    loops = dict.fromkeys(_members(_plain(source).Loops), "module.Loops()")
    yield from _alike(source, loops, "x: f32[T, B, 5]", sizes)
    source = "onnx/models.py"
    functions = _functions_in(source)
    del functions["determinant"]  # It takes a square.
    functions["Ramped"] = "module.Ramped()"
    yield from _alike(source, functions, "x: f32[T, 3]", {"T": (2, 40)})
    source, trains = "training/programs.py", {"backward": ["forward"]}
    modules = {name: f"module.{name}()" for name in ("TwoHeads", "Regularised")}
    yield from _alike(source, modules, "x: f32[B, 4]", {"B": (2, 64)}, **trains)
    yield from _alike(source, {"Gates": "module.Gates()"}, "x: f32[T, B, 4]", sizes, **trains)


def all_models():
    yield from _decorated("capture", "expected")
    yield from _decorated("training", "cases", backward=["forward"])
    yield from _architectures()
    source = "fallback/models.py"
    yield from _alike(source, _functions_in(source), "x: f32[B, 6]", {"B": (1, 64)}, fallback=True)
    yield from without_a_verdict()
