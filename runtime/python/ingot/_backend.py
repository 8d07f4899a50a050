"""`torch.compile(model, backend="ingot")`: each of Dynamo's graphs goes through `ingot build`."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import fx

from ._dynamo_graphs import Signature, source_of, split_off_aliases, unwrap_floats
from ._errors import CheckError, Error, GuardError
from ._loading import load
from ._program import Program

_OPTIONS = ("cache", "remote_cache", "fallback", "report", "threads")


def backend(
    graph: fx.GraphModule, inputs: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """Parameters are among the inputs, so a program never holds a stale copy of one."""
    settings = dict(options or {})
    if unknown := sorted(settings.keys() - _OPTIONS):
        raise Error(f"there is no option {unknown[0]!r}; the options are {', '.join(_OPTIONS)}")
    compiled, finish = split_off_aliases(graph)
    floats = unwrap_floats(compiled)

    def plain(values: Sequence[Any]) -> list[Any]:
        return [x.item() if i in floats else x for i, x in enumerate(values)]

    builder = _Builder(compiled, plain(inputs), settings)
    # From the first choice on. The last resort is a program for one call's sizes and numbers,
    # since Dynamo's guards may rule out what the graph fails on, and a signature cannot say so.
    general = [Signature.of_graph(graph, {i: inputs[i].item() for i in floats})]
    general += [Signature.of_graph(graph, dict.fromkeys(floats, float))] if floats else []
    programs: list[Program] = []

    def add_program(arguments: Sequence[Any]) -> None:
        exact = Signature.of_values(arguments)
        signature = general.pop(0) if general else exact
        try:
            programs.append(builder.build(signature))
        except Error:
            if signature == exact:
                raise

    def run(*given: Any) -> Any:
        arguments, tried = plain(given), 0
        while True:
            while tried == len(programs):
                add_program(arguments)
            program, tried = programs[tried], tried + 1
            try:
                return finish(given, program.forward(*arguments))
            except GuardError as error:
                is_last = program is programs[-1]
                is_exact = is_last and builder.last == Signature.of_values(arguments)
                if isinstance(error, CheckError) or is_exact:
                    raise

    return run


def _command() -> str:
    package = Path(__file__).parent
    named = os.environ.get("INGOT_COMMAND")
    for path in (named, package / "_release/tools/ingot", package / "../../../tools/ingot"):
        if path and os.path.isfile(path):
            return str(path)
    found = shutil.which("ingot")
    if found is None:
        raise Error("the ingot command is not on PATH; name it in INGOT_COMMAND")
    return found


class _Builder:
    def __init__(self, graph: fx.GraphModule, inputs: Sequence[Any], settings: dict[str, Any]):
        tensors = {i: x for i, x in enumerate(inputs) if isinstance(x, torch.Tensor)}
        self.trains = torch.is_grad_enabled() and any(x.requires_grad for x in tensors.values())
        fixed = [i for i, x in tensors.items() if self.trains and not x.requires_grad]
        self.source = source_of(graph, len(inputs), detached=fixed)
        self.fallback = settings.get("fallback")
        self.device = next((x.device for x in tensors.values() if x.is_cuda), torch.device("cpu"))
        self.last: Signature | None = None
        self.threads = settings.pop("threads", None) or torch.get_num_threads()
        self.flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        if self.device.type == "cuda":
            self.flags.append(
                "--cuda-arch=sm_{}{}".format(*torch.cuda.get_device_capability(self.device))
            )

    def build(self, signature: Signature) -> Program:
        with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
            source, program = Path(folder, "dynamo_graph.py"), Path(folder, "graph.ingot")
            source.write_text(self.source.text, encoding="utf-8")
            model = ["--model=dynamo_graph:build", f"--entry={signature.entry}"]
            model += [f"--dim={name}={a}..{b}" for name, (a, b) in sorted(signature.dims.items())]

            def run(trains: bool) -> str:
                captured = model + ["--backward=forward"] * trains
                command = [_command(), "build", f"--src={source}", *captured, *self.flags]
                return _run([*command, *self._capture_key(captured), "-o", str(program)])

            failure = run(self.trains)
            # Only a program that trains has batch statistics.
            if failure and not self.trains:
                as_trainer = run(trains=True)
                failure = as_trainer and "\n".join(dict.fromkeys((failure, as_trainer)))
            if failure:
                raise Error(self._at_users_lines(failure))
            self.last = signature
            return load(program, self.device, self.threads)

    def _capture_key(self, flags: list[str]) -> list[str]:
        """The flag that lets the command skip Python, if this process knows all that it reads."""
        python = Path(os.environ.get("INGOT_PYTHON", sys.executable))
        if not self.source.is_pytorch_alone or not _is_this_python(python):
            return []
        versions = sys.version, str(torch.__version__), torch.version.git_version, sympy.__version__
        described = repr((self.source.text, flags, self.fallback, versions))
        return [f"--capture-key={hashlib.sha256(described.encode()).hexdigest()}"]

    def _at_users_lines(self, message: str) -> str:
        def origin(place: re.Match[str]) -> str:
            return self.source.origins.get(int(place[1]), place[0])

        return re.sub(r"\S*dynamo_graph\.py:(\d+)", origin, message)


def _is_this_python(python: Path) -> bool:
    """Virtual environments link to one program, so the folder counts too."""
    ours = Path(sys.executable)
    return python.resolve() == ours.resolve() and python.parent.resolve() == ours.parent.resolve()


def _run(command: list[str]) -> str:
    """What the command says if it fails; else nothing."""
    if sys.version_info < (3, 12) and "INGOT_PYTHON" not in os.environ:
        return "capture needs Python 3.12 or later; name one that has PyTorch in INGOT_PYTHON"
    environment = {"INGOT_PYTHON": sys.executable} | dict(os.environ)
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    return (done.stderr.strip() or f"{command[0]} failed") if done.returncode else ""
