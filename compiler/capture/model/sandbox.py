"""Keeps the user's code from the network, and from files that the build does not declare.

It prevents mistakes, so that a build does the same with Bazel's sandbox and without. It is no
defence against hostile code.
"""

import os
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

import torch

from ..base.errors import Kind, refuse, user_position

_SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/lib64", "/nonexistent", "/proc", "/sys", "/usr")
_NETWORK_EVENTS = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}


class Sandbox:
    """With `files` None, any file may be read."""

    def __init__(self, files: Iterable[str] | None) -> None:
        self.files = None if files is None else {os.path.realpath(file) for file in files}
        folders = [sys.prefix, sys.base_prefix, *filter(None, sys.path), *_SYSTEM_FOLDERS]
        folders.append(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
        # An installer may fill these with links to files elsewhere.
        spellings = (os.path.abspath, os.path.realpath)
        self.folders = tuple(spell(folder) + os.sep for folder in folders for spell in spellings)
        self.scratch = os.path.realpath(tempfile.gettempdir()) + os.sep
        self.is_on = False

    def install(self) -> None:
        sys.addaudithook(self._audit)
        from_file = torch.UntypedStorage.from_file

        # This is how safetensors reaches a file, which it opens outside Python.
        def checked(filename: Any, *args: Any, **kwargs: Any) -> Any:
            self._audit("open", (filename, "r", os.O_RDONLY))
            return from_file(filename, *args, **kwargs)

        torch.UntypedStorage.from_file = staticmethod(checked)  # type: ignore[method-assign]
        import_module = torch._C.import_ir_module

        # So does `torch.jit.load`.
        def checked_script(unit: Any, filename: Any, *args: Any) -> Any:
            self._audit("open", (filename, "r", os.O_RDONLY))
            return import_module(unit, filename, *args)

        setattr(torch._C, "import_ir_module", checked_script)  # noqa: B010

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.is_on:
            return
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
                f"this line writes the file {shown(path)}",
                "a build may only read its inputs",
                kind=Kind.DECLARATION,
            )
        attribute = "{srcs or deps}" if path.endswith(".py") else "{data}"
        refuse(
            f"this line reads {shown(path)}, which is not declared",
            f"add it to {attribute}",
            kind=Kind.DECLARATION,
        )


def shown(path: str) -> str:
    """Relative to the workspace, if it is inside."""
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative
