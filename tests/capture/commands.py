"""Captures and verifies a model through the commands that builds run."""

import functools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from compiler.capture.model.tensor_files import map_safetensors

ROOT = Path(__file__).absolute().parents[2]
FILES = {"graph": "graph", "weights": "captured-weights", "source-map": "source-map"}


class Refused(Exception):
    """The build failed, with this message."""


@functools.cache
def _server(command, modules):
    script = Path(__file__).absolute().with_name("fork_server.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, script, command, *modules], text=True, **pipes)


def run(command, arguments, folder, *, inside=None, modules=(), packages=(), prelude=""):
    """Returns the exit status and the output. `prelude` is Python that runs just before."""
    log, server = Path(folder).absolute() / "log", _server(command, modules)
    request = {"folder": str(inside or folder), "log": str(log), "prelude": prelude}
    request |= {"arguments": [*map(str, arguments)], "packages": [*map(str, packages)]}
    print(json.dumps(request), file=server.stdin, flush=True)
    return int(server.stdout.readline()), log.read_text()


@dataclass
class Built:
    """What capture and verification wrote in a folder."""

    folder: Path
    flags: list
    log: str

    @functools.cached_property
    def graph(self):
        return json.loads(self.graph_text())

    def graph_text(self):
        return (self.folder / "graph").read_text()

    @functools.cached_property
    def tensors(self):
        return {
            name: x.clone() for name, x in map_safetensors(str(self.folder / "weights")).items()
        }

    @property
    def verdict(self):
        return json.loads((self.folder / "verdict").read_text())

    @property
    def file_flags(self):
        return [f"--{flag}={self.folder / name}" for name, flag in FILES.items()]


def build(flags, folder, *, export_flags=(), verify_flags=(), verify=True, prelude="", **options):
    """Raises Refused. `prelude` runs only before capture; the rest are as for `run`."""
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    outputs = [f"--out-{name}={folder / name}" for name in FILES]
    status, log = run(
        "export", [*flags, *outputs, *export_flags], folder, prelude=prelude, **options
    )
    built = Built(folder, flags, log)
    if verify and not status:
        verifying = [
            *flags,
            *built.file_flags,
            *verify_flags,
            f"--out-verdict={folder / 'verdict'}",
        ]
        status, log = run("verify", verifying, folder, **options)
        built.log += log
    assert status in (0, 1) and "[bug]" not in log and "Traceback" not in log, log
    if status:
        raise Refused(log)
    return built


def declaration(entries, dims, backward=(), fallback=False):
    flags = [f"--entry={entry}" for entry in entries] + [f"--backward={name}" for name in backward]
    flags += [f"--dim={name}={first}..{last}" for name, (first, last) in dims.items()]
    return flags + ["--fallback=libtorch"] * fallback


def build_source(source, entries, dims, folder, *, backward=(), fallback=False, **options):
    """The source becomes `model.py`, and defines `build`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / "model.py").write_text(source)
    flags = ["--src=model.py", "--import-root=.", "--model=model:build"]
    return build(flags + declaration(entries, dims, backward, fallback), folder, **options)


def build_expression(
    expression, sources, entries, dims, folder, *, backward=(), fallback=False, **options
):
    """The expression makes the model. It has the first of the `sources` as `module`."""
    paths = [os.path.relpath(Path(source).absolute(), ROOT) for source in sources]
    factory = Path(folder).absolute() / "factory.py"
    factory.parent.mkdir(parents=True, exist_ok=True)
    module = paths[0].removesuffix(".py").replace("/", ".")
    factory.write_text(f"import {module} as module\ndef build():\n    return {expression}\n")
    flags = [f"--src={path}" for path in (*paths, factory)] + ["--model=factory:build"]
    flags += ["--import-root=.", f"--import-root={factory.parent}"]
    return build(
        flags + declaration(entries, dims, backward, fallback), folder, inside=ROOT, **options
    )
