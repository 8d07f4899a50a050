"""Builds programs for the emulator, which needs only their PTX."""

from tests.capture.harness import load
from tests.operators import runners

from . import cases


def build(captured, folder, *flags, archs=("compute_80",)):
    """Returns the program's path. Its kernels' sources land in `folder / "dump"`."""
    targets = [word for arch in archs for word in ("--cuda-arch", arch)]
    return runners.build(
        captured, folder, "baseline", [*targets, "--dump", folder / "dump", *flags]
    )


def build_cases(title, names, folder, *flags, **options):
    """As `build`, for some cases of a suite."""
    suite = traceable(cases).SUITES[title]
    chosen = [suite.cases[name] for name in names]
    dims = {dim: cases.DIMS[dim] for case in chosen for dim in case.sizes[0]}
    entries = [case.entry for case in chosen]
    captured = runners.capture(
        suite.model(), entries, dims, backward=list(names) if suite.trains else []
    )
    if suite.tiles:
        flags = (*flags, flag_for_tiles(suite.tiles, folder))
    return build(captured, folder, *suite.flags, *flags, **options)


def flag_for_tiles(lines, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tiles").write_text(lines)
    return f"--cuda-tiles={folder / 'tiles'}"


def sources(folder):
    """Each CUDA kernel's source, by its number and name."""
    return {path.stem: path.read_text() for path in sorted((folder / "dump").glob("*.cu"))}


def traceable(module):
    """The module again, loaded as capture loads a user's, so that its loops stay loops."""
    return load(module.__file__)
