"""Reads any Python object without running its code.

A proxy, a mock or a lazy module may raise or change when it is asked for an attribute, its class or
its length. Even `isinstance` and `vars` ask, so these functions go by `type` and C's descriptors.
"""

import contextlib
import ctypes
import functools
import gc
import sys
import threading
import types
import weakref
from typing import Any

import numpy as np

_GET_DICT = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)(
    ("PyObject_GenericGetDict", ctypes.pythonapi)
)
_GET_SLOT = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(
    ("PyType_GetSlot", ctypes.pythonapi)
)
_TP_TRAVERSE = 71
# Every class that Python code makes has this one.
_CLASS_TRAVERSE = _GET_SLOT(type("Plain", (), {}), _TP_TRAVERSE)
_WRAPPED_PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__self__", "__func__"),
    types.BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
}
WRAPPERS = tuple(_WRAPPED_PARTS)


def is_a(item: Any, kinds: Any) -> bool:
    """As `isinstance`, but whatever the object's `__class__` claims."""
    return issubclass(type(item), kinds)


def native_base(kind: type) -> type:
    """The class that a built-in method comes from, as `dict` for a subclass of it in Python."""
    bases = kind.__mro__
    return next(b for b in bases if _GET_SLOT(ctypes.py_object(b), _TP_TRAVERSE) != _CLASS_TRAVERSE)


def is_iterator(item: Any) -> bool:
    return any("__next__" in vars(base) for base in type(item).__mro__)


def instance_dict(item: Any) -> dict[str, Any] | None:
    """As `vars`, or None for an object that has no such dict."""
    attributes = None
    if is_a(item, threading.local):
        attributes = threading.local.__getattribute__(item, "__dict__")
    elif type(item).__dictoffset__:
        attributes = _GET_DICT(ctypes.py_object(item), None)
    return attributes


def slots_of(kind: type) -> dict[str, types.MemberDescriptorType]:
    """A subclass may hide a slot behind a property, but not from its descriptor."""
    members = (vars(base).items() for base in kind.__mro__[::-1] if "__slots__" in vars(base))
    return {k: v for pairs in members for k, v in pairs if type(v) is types.MemberDescriptorType}


def filled_slots(item: Any) -> dict[str, Any]:
    filled = {}
    for name, slot in slots_of(type(item)).items():
        with contextlib.suppress(AttributeError):
            filled[name] = slot.__get__(item)
    return filled


def wrapped_parts(wrapper: Any) -> list[Any]:
    """What one of the WRAPPERS calls, and with which arguments."""
    kind = next(kind for kind in WRAPPERS if is_a(wrapper, kind))
    return [vars(kind)[name].__get__(wrapper) for name in _WRAPPED_PARTS[kind]]


def referents(item: Any) -> list[Any]:
    """What a read-only view, a weak reference or an array of objects leads to."""
    if type(item) is types.MappingProxyType:
        return gc.get_referents(item)
    if is_a(item, (weakref.ref, *weakref.ProxyTypes)):
        return _weak_referents(ctypes.py_object(item))
    if is_a(item, np.ndarray) and (array := plain_array(item)).dtype == object:
        return list(array.flat)
    return []


def _weak_referents(reference: Any) -> list[Any]:
    if sys.version_info < (3, 13):
        borrow = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)
        address = borrow(("PyWeakref_GetObject", ctypes.pythonapi))(reference)
        return [] if address == id(None) else [ctypes.cast(address, ctypes.py_object).value]
    target: Any = ctypes.py_object()
    if not ctypes.pythonapi.PyWeakref_GetRef(reference, ctypes.byref(target)):
        return []
    found = [target.value]
    ctypes.pythonapi.Py_DecRef(target)
    return found


def plain_array(item: Any) -> Any:
    """An array's memory, whatever its subclass, without the repeats of a broadcast."""
    array = np.ndarray.view(item, np.ndarray)
    return array[*(slice(None if stride else 1) for stride in array.strides), ...]
