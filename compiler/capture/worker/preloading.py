"""A command that has been imported once, for each fork to start from."""

import os
import sys
from collections.abc import Callable
from typing import Any

from ..launch import PYTHON_FLAGS, Main, package_roots


class _Lookups:
    """Notes each top-level module that is asked for, whether or not it is installed."""

    def __init__(self) -> None:
        self.names = {name.partition(".")[0].lower() for name in sys.modules}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self.names.add(name.partition(".")[0].lower())


class Preloaded:
    """It imports what every run of the command does, and never a library of the model's."""

    def __init__(self, load: Callable[[], Main]) -> None:
        self._script = os.path.abspath(sys.argv[0])
        self._lookups = _Lookups()
        self._main: Main | None = None
        sys.meta_path.insert(0, self._lookups)
        try:
            self._main = load()
        except (SystemExit, Exception):
            # Each request then meets the same failure in a new Python, and reports it as its own.
            pass
        finally:
            sys.meta_path.remove(self._lookups)

    def run(self, arguments: list[str], arguments_file: str) -> int:
        """Call it in a fork, in the action's working folder."""
        roots = package_roots(arguments)
        if self._main is None or any(map(self._would_change_imports, roots)):
            command = [sys.executable, *PYTHON_FLAGS, self._script, f"@{arguments_file}"]
            os.execv(sys.executable, command)
        sys.path[:0], sys.argv[1:] = roots, arguments
        return self._main(arguments)

    def _would_change_imports(self, root: str) -> bool:
        """As a target's own PyTorch or NumPy does, or a package that PyTorch uses if it can."""
        names = (entry.partition(".")[0].partition("-")[0].lower() for entry in os.listdir(root))
        return not self._lookups.names.isdisjoint(names)
