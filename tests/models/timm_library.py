"""Imports timm from the environment that $INGOT_TIMM_ENV marks."""

import functools
import importlib
import importlib.abc
import importlib.machinery
import os
import sys
from pathlib import Path

_IMAGE_PACKAGES = ("torchvision", "PIL")


class _Anything(type):
    def __getattr__(cls, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return _Anything(name, (), {})


class _Absent(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Empty stand-ins for the packages with which timm loads images. Its models use neither."""

    def find_spec(self, name, path, target=None):
        is_ours = name.partition(".")[0] in _IMAGE_PACKAGES
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None

    def exec_module(self, module):
        module.__version__ = "0.0"
        module.__getattr__ = functools.partial(_Anything.__getattr__, None)


@functools.cache
def timm():
    root = Path(os.environ["INGOT_TIMM_ENV"]).resolve().parent
    folder, finder = str(next(root.glob("**/timm/version.py")).parents[1]), _Absent()
    sys.path.append(folder)
    sys.meta_path.append(finder)
    try:
        return importlib.import_module("timm")
    finally:
        # transformers must not take either for installed.
        sys.path.remove(folder)
        sys.meta_path.remove(finder)
        for name in [name for name in sys.modules if name.startswith(_IMAGE_PACKAGES)]:
            del sys.modules[name]
