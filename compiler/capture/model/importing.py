"""Imports the declared sources, and no other file of their folders."""

import importlib.abc
import importlib.machinery
import os
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from ..base.context import user_files

_Spec = importlib.machinery.ModuleSpec

# Makes a module's code from its source and its path.
type Compile = Callable[[bytes, str], types.CodeType]


def compile_unchanged(source: bytes, path: str) -> types.CodeType:
    return compile(source, path, "exec", dont_inherit=True)


class _Loader(importlib.machinery.SourceFileLoader):
    compile_source: Compile

    def get_code(self, fullname: str) -> types.CodeType:
        with open(self.path, "rb") as file:
            return self.compile_source(file.read(), self.path)


class SourceFinder(importlib.abc.MetaPathFinder):
    """A declared module comes before an installed one, and a plain folder after it."""

    def __init__(
        self, sources: Sequence[str], roots: Sequence[str], compile_source: Compile, tree: str = ""
    ) -> None:
        """`tree` is a prefix of the sources that messages leave out."""
        self._compile_source = compile_source
        user_files().update(
            {
                os.path.abspath(source): os.path.normpath(source.removeprefix(tree))
                for source in sources
            }
        )
        self.roots = list(dict.fromkeys(map(os.path.abspath, roots)))
        self._real = {os.path.realpath(path): path for path in map(os.path.abspath, sources)}

    def _spec(self, name: str, path: str) -> _Spec:
        loader = _Loader(name, path)
        loader.compile_source = self._compile_source
        spec = _Spec(name, loader, origin=path)
        spec.has_location = True
        if os.path.basename(path) == "__init__.py":
            spec.submodule_search_locations = [os.path.dirname(path)]
        return spec

    def declared(self, name: str, folders: Sequence[str] | None = None) -> _Spec | None:
        for folder in self.roots if folders is None else folders:
            stem = os.path.join(folder, name.rpartition(".")[2])
            for path in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
                if path in user_files():
                    return self._spec(name, path)
        return None

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if spec := self.declared(fullname, path):
            return spec
        is_installed = path is None or not any(self._holds_sources(folder) for folder in path)
        spec = importlib.machinery.PathFinder.find_spec(fullname, path) if is_installed else None
        # The user's code may have put a folder of its own on sys.path.
        if spec and spec.origin and os.path.realpath(spec.origin) in self._real:
            return self._spec(fullname, self._real[os.path.realpath(spec.origin)])
        if spec or (path is None and fullname in sys.builtin_module_names):
            return spec
        stems = [os.path.join(folder, fullname.rpartition(".")[2]) for folder in path or self.roots]
        spec = _Spec(fullname, None, is_package=True)
        spec.submodule_search_locations = [stem for stem in stems if self._holds_sources(stem)]
        if spec.submodule_search_locations:
            return spec
        if not is_installed:
            raise ModuleNotFoundError(f"No module named {fullname!r}", name=fullname)
        return None

    @staticmethod
    def _holds_sources(folder: str) -> bool:
        return any(path.startswith(folder + os.sep) for path in user_files())

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), self)
