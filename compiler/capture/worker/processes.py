"""Runs a function in a fork, as if that were a program of its own."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Callable

from ..base.openmp import remove_registration
from .namespaces import end_with_parent


def status_of_fork(main: Callable[[], int]) -> int:
    """The exit status as a shell gives it. No process of the fork's group outlasts the call."""
    if child := os.fork():
        # Until it is reaped, no other group can have its number.
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return code if code >= 0 else 128 - code
    status = 1
    try:
        remove_registration()
        os.setsid()
        end_with_parent()
        status = _status_of(main)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _status_of(main: Callable[[], int]) -> int:
    try:
        return main()
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    return 1
