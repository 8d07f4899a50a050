"""A working folder that holds one action's declared inputs and nothing else.

Bazel runs a worker in the execution root, where every file of the workspace can be reached.
"""

import functools
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..launch import flag_values

_OUTPUT_FLAGS = ("--out-graph", "--out-weights", "--out-source-map", "--out-verdict")


class ActionFolder:
    def __init__(self, arguments: list[str], inputs: Sequence[str]) -> None:
        self._outputs = [path for flag in _OUTPUT_FLAGS for path in flag_values(arguments, flag)]
        # Beside an output, so that the action's next run removes what a killed worker left.
        self.scratch = os.path.abspath(self._outputs[0] + ".sandbox")
        self.working = os.path.join(self.scratch, "working")
        self.log = os.path.join(self.scratch, "log")
        self.arguments_file = os.path.join(self.scratch, "arguments")
        self.remove()
        links = {path: _resolved(path) for path in map(_on_disk, inputs)}
        for folder in {os.path.dirname(path) for path in (*links, *self._outputs)}:
            os.makedirs(os.path.join(self.working, folder), exist_ok=True)
        for path, target in links.items():
            os.symlink(target, os.path.join(self.working, path))
        self.targets = list(links.values())
        Path(self.arguments_file).write_bytes(os.fsencode("\n".join(arguments)))

    def deliver_outputs(self) -> None:
        for path in self._outputs:
            if os.path.exists(made := os.path.join(self.working, path)):
                # By its whole path, since the sandbox may have mounted the current folder anew.
                os.replace(made, os.path.abspath(path))

    def remove(self) -> None:
        # A model may have taken away the right to write to a folder, as copying one does.
        for parent, folders, _ in os.walk(self.scratch):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    os.chmod(folder, 0o700)
        if os.path.exists(self.scratch):
            shutil.rmtree(self.scratch)


def _on_disk(path: str) -> str:
    """Bazel 7 sends each byte of a name as a character."""
    return path if path.isascii() or os.path.lexists(path) else os.fsdecode(path.encode("latin-1"))


_real_folder = functools.cache(os.path.realpath)


def _resolved(path: str) -> str:
    """As `realpath`, but quick for a package's thousands of files."""
    folder, name = os.path.split(path)
    path = os.path.join(_real_folder(folder), name)
    return os.path.realpath(path) if os.path.islink(path) else path
