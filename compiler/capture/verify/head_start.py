"""Lets `ingot build` make the reference model while capture still makes and traces its own."""

import itertools
import os
import resource
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.jit._script import RecursiveScriptModule

from ..base.packages import is_users

# Past this much memory, two copies of the model at once may be too many.
_MOST_BYTES = 2 << 30
_POLL_SECONDS = 0.02
_SIDE_EFFECTS = {
    *("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.system", "os.link", "os.symlink"),
    *("subprocess.Popen", "socket.bind", "socket.connect", "socket.getaddrinfo", "socket.sendto"),
}
# These write files outside Python, where no audit event shows it.
_SAVERS = (torch.save, torch.jit._serialization.save, RecursiveScriptModule.save)
_TOOL = 4


class TooLarge(BaseException):
    """The model is to be made only once capture has ended."""


class HeadStart:
    """The build writes a byte to standard input when the graph is there, or else closes that."""

    def __init__(self) -> None:
        self._signal = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._has_graph = threading.Event()

    def wait(self) -> None:
        if not self._has_graph.is_set() and not os.read(self._signal, 1):
            os._exit(1)
        self._has_graph.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Whatever could disturb capture's run of the same code first waits for that to end."""
        monitoring, has_ended = sys.monitoring, threading.Event()
        sys.addaudithook(self._audit)
        monitoring.use_tool_id(_TOOL, "ingot")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, lambda *_: self.wait())
        for saver in _SAVERS:
            monitoring.set_local_events(_TOOL, saver.__code__, monitoring.events.PY_START)
        signal.signal(signal.SIGUSR1, _raise_too_large)
        watcher = threading.Thread(target=self._watch_memory, args=(has_ended,))
        watcher.start()
        try:
            yield
        finally:
            has_ended.set()
            watcher.join()

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_write = event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY
        if (is_write or event in _SIDE_EFFECTS) and not _is_importing_a_library():
            self.wait()

    def _watch_memory(self, has_ended: threading.Event) -> None:
        while not has_ended.wait(_POLL_SECONDS):
            if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10 > _MOST_BYTES:
                os.kill(os.getpid(), signal.SIGUSR1)
                return


def _is_importing_a_library() -> bool:
    """A library must bear being imported by two processes at once."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inner = itertools.takewhile(lambda frame: not is_users(frame.f_globals), frames)
    return any(frame.f_code.co_name == "<module>" for frame in inner)


def _raise_too_large(*_: Any) -> None:
    raise TooLarge
