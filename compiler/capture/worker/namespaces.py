"""What Bazel's linux-sandbox does for a new process, done for a fork.

The fork sees no network and no other process, has an empty /tmp, and can write only there and
in its working folder. Every process that it starts ends with it.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import re
import signal
import socket
import struct
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

_LIBC = ctypes.CDLL(None, use_errno=True)
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
# A remount fails unless it repeats these.
_OPTIONS = {b"nosuid": 2, b"nodev": 4, b"noexec": 8}
# A mount that is hidden, or out of this user's reach, cannot be written to either.
_UNREACHABLE = (errno.EACCES, errno.EPERM, errno.EINVAL, errno.ENOENT, errno.ESTALE, errno.ENODEV)
_SET_PARENT_DEATH_SIGNAL, _SET_INTERFACE_FLAGS, _INTERFACE_UP = 1, 0x8914, 1
_TEMPORARY, _SHARED_MEMORY = os.path.realpath("/tmp"), os.path.realpath("/dev/shm")


def end_with_parent() -> None:
    _LIBC.prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))


@contextlib.contextmanager
def isolating_children(needed: Iterable[str]) -> Iterator[None]:
    """A process can do this once. Its children, and theirs, are killed as the block ends.

    Here and below, the `needed` paths stay visible even in a folder that is replaced.
    """
    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWPID | os.CLONE_NEWNET | os.CLONE_NEWIPC)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    os.unshare(os.CLONE_NEWNS)
    _mount("none", "/", _RECURSIVE | _PRIVATE)
    # Children of all workers get the same id, under which OpenMP registers there during the fork.
    with _keeping(needed, _SHARED_MEMORY):
        _mount("tmpfs", _SHARED_MEMORY, 0, kind="tmpfs")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _INTERFACE_UP))
    # A namespace lasts as long as its first process, and this one as long as its input is open.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as first:
        assert first.stdin is not None
        os.register_at_fork(after_in_child=first.stdin.close)
        yield


def restrict_files(working: str, temporary: str, needed: Iterable[str]) -> None:
    """For a child of `isolating_children`. The folder `temporary` becomes its /tmp."""
    os.unshare(os.CLONE_NEWNS)
    with _keeping(needed, _TEMPORARY):
        _mount(temporary, _TEMPORARY, _BIND)
    _mount(working, working, _BIND)
    _mount("proc", "/proc", sum(_OPTIONS.values()), kind="proc")
    writable = (os.path.realpath(working), _TEMPORARY, _SHARED_MEMORY)
    for point, options in _mounts():
        if point not in writable:
            try:
                _mount("none", point, _REMOUNT | _BIND | _READ_ONLY | options)
            except OSError as error:
                if error.errno not in _UNREACHABLE:
                    raise


@contextlib.contextmanager
def _keeping(needed: Iterable[str], folder: str) -> Iterator[None]:
    """Around a mount over the folder. Brings back each of its entries that holds a needed path."""
    inside = (path.removeprefix(f"{folder}/") for path in needed if path.startswith(f"{folder}/"))
    entries = {Path(folder, path.partition("/")[0]) for path in inside}
    handles = {entry: os.open(entry, os.O_PATH) for entry in entries if entry.exists()}
    yield
    for entry, handle in handles.items():
        original = f"/proc/self/fd/{handle}"
        entry.mkdir() if os.path.isdir(original) else entry.touch()
        _mount(original, str(entry), _BIND | _RECURSIVE)
        os.close(handle)


def _mounts() -> Iterator[tuple[str, int]]:
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        escaped, options = line.split(b" ")[4:6]
        point = re.sub(rb"\\([0-7]{3})", lambda digits: bytes([int(digits[1], 8)]), escaped)
        yield os.fsdecode(point), sum(_OPTIONS.get(option, 0) for option in options.split(b","))


def _mount(source: str, target: str, flags: int, kind: str = "") -> None:
    if _LIBC.mount(*map(os.fsencode, (source, target, kind)), ctypes.c_ulong(flags), None):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), target)
