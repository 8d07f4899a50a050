"""Answers Bazel's requests, one line of JSON each.

The worker only imports, reads a line and forks. That fork, the request's supervisor, makes the
sandbox and forks again to run the command. So every command starts from the same state.
"""

import contextlib
import functools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..launch import Main
from .action_folder import ActionFolder
from .namespaces import isolating_children, restrict_files
from .preloading import Preloaded
from .processes import status_of_fork


def serve(load: Callable[[], Main]) -> int:
    # Nothing that a library prints or reads may reach Bazel's pipes.
    requests, responses = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    server = _Server(load, requests, responses)
    with open(requests, "rb") as lines:
        for line in lines:
            sys.stdout.flush()
            if status := status_of_fork(functools.partial(server.answer, line)):
                return status
    return 0


def _has_namespaces() -> bool:
    """A container or the system may forbid them, and Bazel then does without them too."""

    def restrict(scratch: str) -> int:
        restrict_files(scratch, tempfile.mkdtemp(dir=scratch), [scratch])
        return 0

    def isolate(scratch: str) -> int:
        with isolating_children([scratch]):
            return status_of_fork(lambda: restrict(scratch))

    with tempfile.TemporaryDirectory() as scratch:
        return status_of_fork(lambda: isolate(os.path.realpath(scratch))) == 0


class _Server:
    def __init__(self, load: Callable[[], Main], requests: int, responses: int) -> None:
        self._requests, self._responses = requests, responses
        self._is_isolated = _has_namespaces()
        self._command = Preloaded(load)
        installed = [__file__, os.getcwd(), sys.executable, sys.prefix, sys.base_prefix, *sys.path]
        self._installed = [*installed, *map(os.path.realpath, installed)]

    def answer(self, line: bytes) -> int:
        request = json.loads(line)
        arguments = request["arguments"]
        folder = ActionFolder(arguments, [file["path"] for file in request.get("inputs", [])])
        try:
            with (
                open(folder.log, "wb") as log,
                isolating_children(self._needed(folder))
                if self._is_isolated
                else contextlib.nullcontext(),
            ):
                status = status_of_fork(lambda: self._run(arguments, folder, log.fileno()))
            output = Path(folder.log).read_text(encoding="utf-8", errors="replace")
            if status == 0:
                folder.deliver_outputs()
        finally:
            folder.remove()
        with open(self._responses, "w", encoding="utf-8") as responses:
            print(json.dumps({"exitCode": status, "output": output}), file=responses)
        return 0

    def _needed(self, folder: ActionFolder) -> list[str]:
        return [*self._installed, os.path.realpath(folder.scratch), *folder.targets]

    def _run(self, arguments: list[str], folder: ActionFolder, log: int) -> int:
        os.close(self._requests)
        os.close(self._responses)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.mkdir(temporary := os.path.join(folder.scratch, "tmp"))
        if self._is_isolated:
            restrict_files(folder.working, temporary, self._needed(folder))
            temporary = "/tmp"
        os.environ["TMPDIR"] = tempfile.tempdir = temporary
        os.chdir(folder.working)
        return self._command.run(arguments, folder.arguments_file)
