"""Builds programs for the emulator, which needs only their PTX."""

import functools
import sys
import types
from pathlib import Path

from compiler.capture.capture import capture
from compiler.capture.errors import USER_FILES
from compiler.capture.source.rewriting import compile_source
from tests.operators import runners

from . import cases


def build(captured, folder, *flags, archs=("compute_80",)):
    """Returns the program's path. Its kernels' sources land in `folder / "dump"`."""
    targets = [word for arch in archs for word in ("--cuda-arch", arch)]
    return runners.build(
        captured, folder, "baseline", [*targets, "--dump", folder / "dump", *flags]
    )


def build_cases(title, names, folder, **options):
    """As `build`, for some cases of a suite."""
    suite = traceable(cases).SUITES[title]
    chosen = [suite.cases[name] for name in names]
    dims = {dim: cases.DIMS[dim] for case in chosen for dim in case.sizes[0]}
    entries = [case.entry for case in chosen]
    captured = capture(suite.model(), entries, dims, backward=list(names) if suite.trains else [])
    return build(captured, folder, *suite.flags, **options)


def sources(folder):
    """Each CUDA kernel's source, by its number and name."""
    return {path.stem: path.read_text() for path in sorted((folder / "dump").glob("*.cu"))}


@functools.cache
def traceable(module):
    """The module again, loaded as capture loads a user's, so that its loops stay loops."""
    copy = sys.modules[f"{module.__name__}_traced"] = types.ModuleType(f"{module.__name__}_traced")
    copy.__file__ = path = module.__file__
    USER_FILES[path] = Path(path).name
    exec(compile_source(Path(path).read_text(), path), vars(copy))
    return copy
