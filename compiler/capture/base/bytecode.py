"""Keeps capture's bytecode, which takes a fifth of a small build to compile.

The Python that captures writes none, so as to leave the user's folders alone.
"""

import contextlib
import importlib.util
import os
import py_compile
from pathlib import Path

from .packages import PACKAGE_FOLDER
from .private_api import our_modules

# Checked against the source's hash, since a release gives every file the same time.
_MODE = py_compile.PycInvalidationMode.CHECKED_HASH
_HASH = slice(8, 16)


def save_bytecode() -> None:
    """Writes that of each imported module of capture, if it is missing or stale."""
    for module in our_modules() if os.access(PACKAGE_FOLDER, os.W_OK) else ():
        source, saved = str(module.__file__), Path(module.__cached__)
        with contextlib.suppress(OSError):
            wanted = importlib.util.source_hash(Path(source).read_bytes())
            if not saved.exists() or saved.read_bytes()[_HASH] != wanted:
                py_compile.compile(source, str(saved), invalidation_mode=_MODE)
