"""Faults of the local cache. Each build here has checked that its bytes are right."""

import fcntl
import random
import shutil
import socket
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.cache.harness import Build, User, kernels, read_line, wait_until

WithMount = Callable[[str, Path], list[str]]
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,bind,ro'


def test_kill_9_during_writes_loses_nothing_that_was_stored(user: User) -> None:
    generator = random.Random(1)
    user.succeed("gc", "--max-size", "20M")
    user.succeed("stop")
    del user.environment["INGOT_CACHE_TOOL"]  # Or the builds would start daemons of their own.
    stored: list[str] = []
    cut_off: list[str] = []
    for attempt in range(100):
        with user.daemon() as daemon:
            assert user.build(stored) == Build(0, len(stored), 0, [])
            assert user.build(cut_off).warnings == []
            names = [f"{attempt}.{i}:{generator.choice([100, 900_000])}" for i in range(12)]
            build = user.start_build([*names, f"held{attempt}:1"], threads=1)
            count = generator.randrange(3)
            for _ in range(count + 1):
                read_line(build)
            time.sleep(generator.uniform(0, 0.003))  # Only to vary where the write is cut.
            daemon.kill()
        Build.finish(build).assert_warned_once("daemon")
        stored, cut_off = names[:count], names[count : count + 3]
    user.succeed("verify")
    user.succeed("gc")
    stats = user.stats()
    assert stats["damaged"] == 0 and stats["evictions"] > 0
    assert stats["disk_bytes"] < 1.02 * stats["bytes"], "cut-off writes left chunks behind"


@pytest.mark.parametrize("pattern", ["*.sst", "*.log", "MANIFEST-*", "CURRENT", "OPTIONS-*"])
@pytest.mark.parametrize("position", [0.01, 0.5, 0.999])
def test_a_flipped_byte_is_at_worst_a_miss(user: User, pattern: str, position: float) -> None:
    names = kernels(30, size=5000)
    with user.daemon() as daemon:
        user.build(names[:15])
        user.succeed("gc")
        user.build(names[15:])
        daemon.kill()  # One that stops in good order leaves nothing in the log.
    flip_a_byte(user, pattern, position)
    assert len(user.build(names).warnings) <= 1
    user.run("verify")
    user.build(names)
    assert user.build(names) == Build(0, 30, 0, [])


def flip_a_byte(user: User, pattern: str, position: float) -> None:
    path = max(user.cache.glob(f"ingot-store/{pattern}"), key=lambda path: path.stat().st_size)
    contents = bytearray(path.read_bytes())
    contents[int(position * len(contents))] ^= 0x55
    path.write_bytes(contents)


@pytest.mark.parametrize(
    ("pattern", "position", "lost"),
    [
        ("*.sst", 0.001, 1),
        ("*.sst", 0.2, 1),
        ("*.sst", 0.8, 1),
        ("CURRENT", 0.5, 0),
        ("MANIFEST-*", 0.01, 0),
    ],
)
def test_verify_removes_only_what_a_flipped_byte_has_damaged(
    user: User, pattern: str, position: float, lost: int
) -> None:
    names = [*kernels(60, size=5000), "in_chunks:300000"]
    user.build(names)
    user.succeed("stop")
    flip_a_byte(user, pattern, position)
    result = user.run("verify")
    assert result.returncode == 1
    assert f"Checked 61 entries, and removed {lost} " in result.stdout
    user.succeed("verify")
    assert user.build(names) == Build(lost, 61 - lost, 0, [])


def test_a_build_that_meets_damage_keeps_the_rest(user: User) -> None:
    names = kernels(60, size=5000)
    user.build(names)
    user.succeed("stop")
    flip_a_byte(user, "*.sst", 0.5)
    assert user.build(names) == Build(1, 59, 0, [])
    assert user.build(names) == Build(0, 60, 0, [])


def test_a_folder_that_another_host_has_open(user: User) -> None:
    """From here, that is a lock whose holder has a socket that refuses connections."""
    with user.daemon() as daemon:
        user.build(["theirs:1"])
        daemon.kill()
    with (user.cache / "ingot.lock").open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert user.build(kernels(3)) == Build(3, 0, 0, [])
        assert user.build(kernels(3)) == Build(0, 3, 0, [])
        own = user.cache / "hosts" / socket.gethostname()
        assert user.stats()["directory"] == str(own)
    assert user.build(["theirs:1"]) == Build(0, 1, 0, [])
    user.succeed("stop")
    assert not list(user.cache.rglob("ingot.sock"))


def test_a_full_disk_still_gives_hits_and_recovers(user: User, with_mount: WithMount) -> None:
    store = user.cache / "ingot-store"
    store.mkdir(parents=True)
    with user.daemon(
        wrapper=with_mount("mount -t tmpfs -o size=8m,mode=700 none", store)
    ) as daemon:
        assert user.build(kernels(5)) == Build(5, 0, 0, [])
        filler = Path(f"/proc/{daemon.pid}/root{store}/filler")
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(8 << 20))

        later = kernels(5, size=300_000, name="later")
        user.build(later).assert_warned_once("disk is full")
        assert user.build(kernels(5)) == Build(0, 5, 0, [])
        filler.unlink()
        wait_until(lambda: user.build(later).local_hits == 5)
        assert user.build(kernels(5)) == Build(0, 5, 0, [])
        user.succeed("verify")


def test_a_store_that_cannot_be_written_opens_for_reading(user: User) -> None:
    user.build(kernels(5))
    user.succeed("stop")
    with user.daemon(wrapper=["prlimit", "--fsize=0"]):
        build = user.build(kernels(6))
    assert (build.compiled, build.local_hits) == (1, 5)
    build.assert_warned_once("cannot write")
    assert user.build(kernels(5)) == Build(0, 5, 0, [])


def test_a_read_only_folder_needs_a_running_daemon(user: User, with_mount: WithMount) -> None:
    """This is the view from Bazel's sandbox."""
    user.build(kernels(2))
    sandbox = with_mount(READ_ONLY, user.cache)
    assert user.build(kernels(3), wrapper=sandbox) == Build(1, 2, 0, [])
    user.succeed("stop")
    build = user.build(kernels(3), wrapper=sandbox)
    assert build.compiled == 3
    build.assert_warned_once("read-only")


def test_a_deleted_folder_ends_its_daemon_and_starts_afresh(user: User) -> None:
    with user.daemon() as daemon:
        user.build(kernels(3))
        shutil.rmtree(user.cache)
        assert user.build(kernels(3)) == Build(3, 0, 0, [])
        assert daemon.wait() == 0
    assert user.build(kernels(3)) == Build(0, 3, 0, [])
    user.succeed("verify")


def test_a_folder_deleted_during_a_build_is_made_again(user: User) -> None:
    with user.daemon() as daemon:
        build = user.start_build(["held:10", *kernels(3)], threads=1)
        read_line(build)
        shutil.rmtree(user.cache)
        daemon.wait()
    assert Build.finish(build) == Build(4, 0, 0, [])
    assert user.stats()["entries"] == 4


@pytest.mark.parametrize(
    ("tool", "complaint"),
    [("", "INGOT_CACHE_TOOL"), ("/no/such/tool", "cannot run"), ("/bin/false", "did not start")],
)
def test_a_daemon_that_cannot_start_costs_a_warning(user: User, tool: str, complaint: str) -> None:
    user.environment["INGOT_CACHE_TOOL"] = tool
    build = user.build(kernels(5))
    assert build.compiled == 5
    build.assert_warned_once(complaint)


def test_a_kernel_over_the_limit_is_made_but_not_kept(user: User) -> None:
    user.build([f"huge:{2**26 + 1}", "small:1"], threads=1).assert_warned_once("64 MiB")
    assert user.stats()["entries"] == 1
