"""Keeps the user's code from the network, and from files that the build does not declare.

It prevents mistakes, so that a build does the same with Bazel's sandbox and without. It is no
defence against hostile code.
"""

import functools
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from ..base.context import current
from ..base.errors import Kind, refuse
from ..base.patching import Patch
from ..base.source_lines import user_position
from .paths import namesakes, shown

_SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/lib64", "/nonexistent", "/proc", "/sys", "/usr")
_NETWORK_EVENTS = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
_EVENTS = {"open", *_NETWORK_EVENTS}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and (audit := current().audit):
        audit(event, arguments)


@functools.cache
def _listen() -> None:
    """Only once, since an audit hook cannot be removed."""
    sys.addaudithook(_audit)


def sandbox_patches() -> list[Patch]:
    """For files that are opened outside Python: by safetensors, and by `torch.jit.load`."""
    from_file, import_module = torch.UntypedStorage.from_file, torch._C.import_ir_module

    def checked(filename: Any, *args: Any, **kwargs: Any) -> Any:
        _audit("open", (filename, "r", os.O_RDONLY))
        return from_file(filename, *args, **kwargs)

    def checked_script(unit: Any, filename: Any, *args: Any) -> Any:
        _audit("open", (filename, "r", os.O_RDONLY))
        return import_module(unit, filename, *args)

    return [
        (torch.UntypedStorage, "from_file", staticmethod(checked)),
        (torch._C, "import_ir_module", checked_script),
    ]


class Sandbox:
    """With `files` None, any file may be read."""

    def __init__(self, files: Sequence[str] | None, root: str = "") -> None:
        self.declared, self.root = files or (), root
        self.files = None if files is None else {os.path.realpath(file) for file in files}
        folders = [sys.prefix, sys.base_prefix, *filter(None, sys.path), *_SYSTEM_FOLDERS]
        folders.append(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
        # An installer may fill these with links to files elsewhere.
        spellings = (os.path.abspath, os.path.realpath)
        self.folders = tuple(spell(folder) + os.sep for folder in folders for spell in spellings)
        self.scratch = os.path.realpath(tempfile.gettempdir()) + os.sep

    @contextmanager
    def entered(self) -> Iterator[None]:
        _listen()
        current().audit = self._check
        try:
            yield
        finally:
            current().audit = None

    def _check(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.files is not None and not isinstance(arguments[0], int):
            self._check_open(os.fsdecode(arguments[0]), arguments[2], self.files)
        elif event in _NETWORK_EVENTS:
            refuse(
                "this line uses the network",
                "download the file first, and add it to {data}",
                kind=Kind.DECLARATION,
            )

    def _check_open(self, path: str, flags: int, files: set[str]) -> None:
        real = os.path.realpath(path)
        is_installed = any(name.startswith(self.folders) for name in (real, os.path.abspath(path)))
        if real in files or is_installed or user_position() is None:
            return
        if "__pycache__" in real or any(real.startswith(file + os.sep) for file in files):
            return
        if flags & os.O_ACCMODE != os.O_RDONLY:
            if real.startswith(self.scratch) and not os.path.isfile(real):
                files.add(real)
                return
            refuse(
                f"this line writes the file {shown(path, self.root)}",
                "a build may only read its inputs",
                kind=Kind.DECLARATION,
            )
        name = shown(path, self.root)
        remedy = "add it to " + ("{srcs or deps}" if path.endswith(".py") else "{data}")
        if others := namesakes(name, self.declared, self.root):
            remedy += f", or open {' or '.join(others)}"
        refuse(f"this line reads {name}, which is not declared", remedy, kind=Kind.DECLARATION)
