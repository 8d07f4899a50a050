"""Extends snapshots to the state of installed libraries, just before running code can reach it.

All of a library is too much to remember. Code reaches a global or a class attribute by its name, so
snapshots follow only the names that occur in the functions that have started.
"""

import ctypes
import functools
import importlib._bootstrap
import sys
import threading
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, Protocol

from ..base.callers import is_agent
from ..base.introspection import native_base
from ..base.packages import is_library_name, is_model_code
from .referrers import Variable
from .snapshots import Snapshot

_MONITORING = sys.monitoring
# Python keeps the lower numbers for debuggers, coverage and profilers.
_TOOL = 4
# How the full names of clocks, sources of randomness and global settings start.
_UNREPEATABLE = (
    *("time.", "datetime.", "random.", "_random.", "secrets.", "uuid.", "posix.urandom"),
    *("numpy.random.", "torch.set_default_"),
)


# Hears of each exception that reaches a handler, a `with` or a `finally` of the model's.
type OnHandler = Callable[[FrameType, BaseException], object]


class Listener(Protocol):
    """Hears what running code asks. See adapters/source/questions.py."""

    def on_call(self, frame: FrameType, function: Any, first: Any) -> None: ...

    def identity_tests(self, code: CodeType) -> Container[int | None]: ...

    def on_identity_test(self, frame: FrameType, line: int) -> None: ...


class LibraryWatch:
    def __init__(self) -> None:
        # Whether code ran whose state no snapshot can hold, such as a C extension's or a clock's.
        self.saw_hidden_state = False
        self._names: set[str] = set()
        self._modules: dict[int, dict[str, Any]] = {}
        # Equal code objects may belong to different modules, so these go by their ids.
        self._started: dict[int, CodeType] = {}
        # The standard library's code, and generated code, that may ask for a type or an id.
        self._agents: dict[int, CodeType] = {}
        self._listener: Listener | None = None
        self._tell_handler: OnHandler | None = None
        self._snapshots: weakref.WeakSet[Snapshot] = weakref.WeakSet()
        self._thread: int | None = None

    def started(self) -> list[CodeType]:
        """The code of the user's and of libraries that has run."""
        return list(self._started.values())

    def snapshot(
        self, roots: Iterable[tuple[str, Any]], variables: Iterable[Variable] = ()
    ) -> Snapshot:
        """One that grows as more code runs."""
        modules = [("", module) for module in self._modules.values()]
        snapshot = Snapshot([*roots, *modules], variables, self._names)
        self._snapshots.add(snapshot)
        return snapshot

    @contextmanager
    def watching(
        self, listener: Listener | None = None, on_handler: OnHandler | None = None
    ) -> Iterator[None]:
        self._listener, self._tell_handler = listener, on_handler
        events, bootstrap = _MONITORING.events, vars(importlib._bootstrap)
        load = bootstrap["_find_and_load"]
        _MONITORING.use_tool_id(_TOOL, "ingot")
        _MONITORING.register_callback(_TOOL, events.PY_START, self._on_start)
        _MONITORING.register_callback(_TOOL, events.CALL, self._on_call)
        _MONITORING.register_callback(_TOOL, events.LINE, self._on_line)
        _MONITORING.register_callback(_TOOL, events.EXCEPTION_HANDLED, self._on_handler)
        bootstrap["_find_and_load"] = lambda name, *rest: self._import(load, name, *rest)
        self._thread = threading.get_ident()
        for code in (*self._started.values(), *self._agents.values()):
            _MONITORING.set_local_events(_TOOL, code, events.CALL | events.LINE)
        _MONITORING.set_events(_TOOL, events.PY_START | events.EXCEPTION_HANDLED)
        try:
            yield
        finally:
            _MONITORING.set_events(_TOOL, events.NO_EVENTS)
            for code in (*self._started.values(), *self._agents.values()):
                _MONITORING.set_local_events(_TOOL, code, events.NO_EVENTS)
            _MONITORING.free_tool_id(_TOOL)
            bootstrap["_find_and_load"] = load

    def _import(self, load: Any, name: str, *rest: Any) -> Any:
        """A module is imported only once, so what that does must never be undone."""
        if name in sys.modules or self._thread != threading.get_ident():
            return load(name, *rest)
        before = [(snapshot, snapshot.changes()) for snapshot in self._snapshots]
        thread, self._thread = self._thread, None
        try:
            return load(name, *rest)
        finally:
            for snapshot, changes in before:
                snapshot.accept_all_but(changes)
            self._thread = thread

    def _on_start(self, code: CodeType, offset: int) -> Any:
        if id(code) in self._started or id(code) in self._agents:
            return None
        frame = sys._getframe(1)
        module, events = frame.f_globals, _MONITORING.events.CALL | _MONITORING.events.LINE
        is_model = is_model_code(module)
        if not is_model or code.co_filename.startswith("<"):
            if not (is_model or is_agent(frame)) or {"type", "id"}.isdisjoint(code.co_names):
                return _MONITORING.DISABLE
            self._agents[id(code)] = code
            _MONITORING.set_local_events(_TOOL, code, events)
            return None
        if self._thread != threading.get_ident():
            return None
        self._started[id(code)] = code
        _MONITORING.set_local_events(_TOOL, code, events)
        texts = (constant for constant in code.co_consts if isinstance(constant, str))
        names = {code.co_name, *code.co_names, *texts} - self._names
        self._names |= names
        self._modules[id(module)] = module
        for snapshot in self._snapshots:
            snapshot.extend(module, names)
        return None

    def _on_call(self, code: CodeType, offset: int, function: Any, first: Any) -> None:
        if self._thread != threading.get_ident():
            return
        if self._listener is not None:
            self._listener.on_call(sys._getframe(1), function, first)
        if not self.saw_hidden_state and id(code) in self._started:
            self.saw_hidden_state = _may_hide_state(function)

    def _on_handler(self, code: CodeType, offset: int, error: BaseException) -> None:
        if (
            self._tell_handler
            and id(code) in self._started
            and self._thread == threading.get_ident()
        ):
            self._tell_handler(sys._getframe(1), error)

    def _on_line(self, code: CodeType, line: int) -> Any:
        if self._listener is None or self._thread != threading.get_ident():
            return None
        if id(code) in self._agents or line not in self._listener.identity_tests(code):
            return _MONITORING.DISABLE
        return self._listener.on_identity_test(sys._getframe(1), line)


def _may_hide_state(function: Any) -> bool:
    kind = type(function)
    if kind is MethodType:
        return _may_hide_state(function.__func__)
    if issubclass(kind, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return True
    if kind is functools.partial:
        return _may_hide_state(function.func)
    if kind is functools._lru_cache_wrapper:
        return False
    if kind is FunctionType or issubclass(kind, type):
        return f"{function.__module__}.{function.__name__}".startswith(_UNREPEATABLE)
    if isinstance(kind.__call__, FunctionType):
        return False
    # What is left is machine code: a function, a method, or an object that can be called.
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    owner = owner if isinstance(owner, type) else type(owner)
    module = getattr(function, "__module__", None) or native_base(owner).__module__
    name = f"{module}.{getattr(function, '__name__', '')}"
    return is_library_name(module) or name.startswith(_UNREPEATABLE)
