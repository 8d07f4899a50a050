"""Notices changes in the Python objects whose contents cannot be put back."""

import array
import contextvars
import functools
import gc
import itertools
import mmap
import operator
import random
import types
import weakref
import zlib
from typing import Any

import numpy as np

from ..base.introspection import is_a, is_iterator, plain_array
from ..base.variables import variables_of
from .referrers import UNBOUND

_WEAK_DICTS = (weakref.WeakKeyDictionary, weakref.WeakValueDictionary)


def fingerprint(item: Any) -> Any:
    """Changes when an array, a random generator or an iterator does. None for other objects."""
    if is_a(item, np.ndarray):
        return _of_array(item)
    if is_a(item, bytearray | array.array | memoryview):
        return _of_buffer(item)
    if is_a(item, random.Random):
        return None if is_a(item, random.SystemRandom) else hash(random.Random.getstate(item))
    if str(type(item).__module__).startswith("numpy.random"):
        source = getattr(item, "bit_generator", None) or getattr(item, "_bit_generator", item)
        return str(getattr(source, "state", ""))
    if is_a(item, types.GeneratorType):
        frame = item.gi_frame
        return frame is not None and (frame.f_lasti, *map(id, variables_of(frame).values()))
    return _of_iterator(item) if is_iterator(item) else None


def _of_array(item: Any) -> int | None:
    owner = item
    while is_a(owner, np.ndarray):
        owner = np.ndarray.base.__get__(owner)
    contents = plain_array(item)
    # A mapped file may be a whole data set.
    if is_a(owner, mmap.mmap) and not contents.flags.writeable:
        return None
    return zlib.crc32(contents.tobytes())


def _of_buffer(item: Any) -> int | None:
    try:
        with memoryview(item) as view:
            return zlib.crc32(view if view.c_contiguous else view.tobytes())
    except ValueError:  # It has been released.
        return None


def _of_iterator(item: Any) -> Any:
    """One that is written in Python has its position in its attributes."""
    if type(item) is itertools.count:
        return repr(item)
    hint = next(filter(None, (vars(b).get("__length_hint__") for b in type(item).__mro__)), None)
    if not is_a(hint, types.MethodDescriptorType):
        return None
    try:
        return operator.length_hint(item)
    except Exception:  # It asked the sequence that it runs over.
        return None


def sealed_contents(item: Any) -> list[Any] | None:
    """What a context variable, a weak dict or a function's cache holds. None for other objects."""
    if is_a(item, contextvars.ContextVar):
        return [item.get(UNBOUND)]
    # These are abstract classes, whose own test would hash the object's class.
    if any(type.__subclasscheck__(kind, type(item)) for kind in _WEAK_DICTS):
        return list(item.values())
    if not is_a(item, functools._lru_cache_wrapper):
        return None
    # It refers to a bounded cache's keys and results, then to its table, then to the function.
    referents = gc.get_referents(item)
    *parts, table = itertools.takewhile(lambda part: part is not item.__wrapped__, referents)
    if item.cache_parameters()["maxsize"] is None:
        return list(table.values()) if isinstance(table, dict) else []
    return parts
