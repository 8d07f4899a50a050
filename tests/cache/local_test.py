"""The per-user cache: sharing between processes, the daemon's life, settings and commands."""

import os
import shutil
import socket
import stat
from pathlib import Path

import pytest

from tests.cache.harness import Build, User, blob_path, kernels, read_line

FORMAT_1 = Path(__file__).parent / "testdata/format_1"


def test_entries_and_counters_outlive_the_daemon(user: User) -> None:
    many = kernels(600, size=100)
    assert user.build(many) == Build(600, 0, 0, [])
    user.succeed("stop")
    assert not (user.cache / "ingot.sock").exists()
    assert user.build([*many, "large:3000000"]) == Build(1, 600, 0, [])
    stats = user.stats()
    assert (stats["entries"], stats["compiled"], stats["local_hits"]) == (601, 601, 600)
    assert 3_060_000 < stats["bytes"] < 3_200_000
    assert "local_hits      600" in user.succeed("stats")


@pytest.mark.parametrize("name", ["alone", "batched"])
def test_16_builds_at_once_compile_each_kernel_once(user: User, name: str) -> None:
    processes = [user.start_build(kernels(60, 20000, name), threads=4) for _ in range(16)]
    builds = [Build.finish(process) for process in processes]
    assert [build.warnings for build in builds] == [[]] * 16
    assert sum(build.compiled for build in builds) == 60
    assert user.stats()["local_hits"] == 15 * 60


@pytest.mark.parametrize("holder_dies", [False, True])
def test_a_busy_kernel_is_left_for_last(user: User, holder_dies: bool) -> None:
    holder = user.start_build(["held:10"])
    assert read_line(holder) == "making held:10"
    waiter = user.start_build(["held:10", "other:10"], threads=1)
    assert read_line(waiter) == "making other:10"
    assert read_line(waiter) == "waiting"
    if holder_dies:
        holder.kill()
    holder.communicate()
    assert Build.finish(waiter) == (Build(2, 0, 0, []) if holder_dies else Build(1, 1, 0, []))


def test_a_build_replaces_a_daemon_that_dies_under_it(user: User) -> None:
    with user.daemon() as daemon:
        build = user.start_build(["held:10"])
        assert read_line(build) == "making held:10"
        daemon.kill()
    assert Build.finish(build) == Build(1, 0, 0, [])
    assert user.build(["held:10"]).local_hits == 1


def test_a_long_or_relative_folder_works(user: User) -> None:
    relative = Path("a folder/" + "x" * 200 + "/" + "é" * 100)
    assert user.build(["k:1"], directory=relative) == Build(1, 0, 0, [])
    assert user.build(["k:1"], directory=user.home / relative) == Build(0, 1, 0, [])
    assert user.stats("--dir", user.home / relative)["entries"] == 1


def test_the_daemon_keeps_none_of_its_starters_descriptors(user: User) -> None:
    reader, writer = os.pipe2(os.O_NONBLOCK)
    assert user.build(["k:1"], pass_fds=[writer]).warnings == []
    os.close(writer)
    assert os.read(reader, 1) == b""
    os.close(reader)


def test_the_daemon_exits_when_idle(user: User) -> None:
    user.succeed("daemon", "--idle-seconds", "0")
    assert user.build(["k:1"]) == Build(1, 0, 0, [])


def test_a_daemon_makes_way_for_another_release(user: User) -> None:
    with user.daemon() as daemon, socket.socket(socket.AF_UNIX) as client:
        user.build(["k:1"])
        folder = os.open(user.cache, os.O_RDONLY)
        client.connect(f"/proc/self/fd/{folder}/ingot.sock")
        os.close(folder)
        version_99_may_replace = b"\x08\x63\x10\x01"
        client.sendall((4).to_bytes(8) + version_99_may_replace)
        assert client.recv(100)[8:].startswith(b"\x08\x02\x10\x01")
        assert daemon.wait() == 0


def test_the_cache_is_private(user: User) -> None:
    user.build(["k:1"], umask=0)
    for path in [user.cache, *user.cache.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    user.succeed("stop")
    user.cache.chmod(0o777)
    user.build(["k:1"]).assert_warned_once("writable by everyone")


def test_a_store_of_format_1_opens(user: User) -> None:
    """The folder is a sample from the first release. Never make it anew."""
    shutil.copytree(FORMAT_1, user.cache, copy_function=shutil.copyfile)
    for folder in (user.cache, user.cache / "ingot-store"):
        folder.chmod(0o700)
    assert user.build(["in_table:100", "in_log:100", "empty:0"]) == Build(0, 3, 0, [])
    stats = user.stats()
    assert (stats["entries"], stats["compiled"], stats["max_bytes"]) == (4, 3, 2**30)
    with user.serve() as server:
        assert server.request("GET", blob_path(bytes(600_000))) == (200, bytes(600_000))
    user.succeed("verify")


def test_an_unknown_format_is_left_untouched(user: User) -> None:
    shutil.copytree(FORMAT_1, user.cache, copy_function=shutil.copyfile)
    (user.cache / "ingot-format").write_text("ingot cache 2\n")

    def snapshot() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in [user.cache, *user.cache.rglob("*")]}

    before = snapshot()
    user.build(["in_table:100"]).assert_warned_once("format")
    for command in ["stats", "gc", "verify", "clear", "serve"]:
        result = user.run(command)
        assert result.returncode == 1 and "format" in result.stderr
    assert snapshot() == before


def test_gc_sets_a_limit_that_evicts_the_least_recently_used(user: User) -> None:
    user.build(kernels(10, size=100_000), threads=1)
    user.build(["k0:100000"])
    assert "3 entries" in user.succeed("gc", "--max-size", "300K")
    assert user.stats()["disk_bytes"] < 400_000
    user.succeed("stop")
    assert user.build(["k0:100000", "k8:100000", "k9:100000", "new:100000"]).local_hits == 3
    assert user.stats()["entries"] == 3
    user.build(["huge:400000"]).assert_warned_once("size limit")


def test_clear_removes_entries_and_nothing_else(user: User) -> None:
    user.build(kernels(3))
    (user.cache / "notes.txt").write_text("mine")
    user.succeed("clear")
    assert (user.stats()["entries"], user.stats()["compiled"]) == (0, 3)
    assert user.build(kernels(3)) == Build(3, 0, 0, [])
    assert (user.cache / "notes.txt").read_text() == "mine"


def test_commands_create_no_cache(user: User) -> None:
    assert user.stats()["entries"] == 0
    for command in ["gc", "verify", "clear", "flush", "stop"]:
        user.succeed(command)
    assert list(user.home.iterdir()) == []


def test_the_cache_can_be_turned_off(user: User) -> None:
    for _ in range(2):
        assert user.build(kernels(3), directory="none") == Build(3, 0, 0, [])
    assert not list(user.home.iterdir())


def test_where_the_folder_comes_from(user: User) -> None:
    assert user.stats()["directory"] == str(user.cache)
    user.environment["XDG_CACHE_HOME"] = str(user.home / "xdg")
    assert user.stats()["directory"] == str(user.home / "xdg/ingot/kernels")
    user.environment["INGOT_HOME"] = str(user.home / "installed")
    assert user.stats()["directory"] == str(user.home / "installed/kernels")
    user.environment["INGOT_CACHE_DIR"] = str(user.home / "variable")
    assert user.stats()["directory"] == str(user.home / "variable")
    user.configure(directory="~/file")
    assert user.stats()["directory"] == str(user.home / "file")
    assert user.stats("--cache", user.home / "flag")["directory"] == str(user.home / "flag")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{\n"directory": }', "near line 2"),
        ("[]", "must be an object"),
        ('{"directroy": "x"}', "unknown setting directroy"),
        ('{"remotes": {"http://127.0.0.1": {"read_only": "yes"}}}', "true or false"),
        ('{"remotes": {"http://127.0.0.1": {"retries": -1}}}', "a whole number"),
        ('{"remotes": {"http://127.0.0.1": {"client_key_file": "k"}}}', "given together"),
        ('{"remotes": {"http://127.0.0.1": {"google_credentials": "k"}}}', "credential_helper"),
    ],
)
def test_a_malformed_settings_file_is_named(user: User, text: str, complaint: str) -> None:
    path = user.write("cache.json", text)
    user.build(kernels(3)).assert_warned_once(complaint)
    result = user.run("stats")
    assert result.returncode == 1 and str(path) in result.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Look after"),
        (["shrink"], "shrink"),
        (["gc", "--max-size", "lots"], "not a size"),
        (["stats", "--cache", "/dev/null"], "Not a directory"),
        (["serve", "--listen", "8080"], "HOST:PORT"),
        (["serve", "--listen", "127.0.0.1:70000"], "HOST:PORT"),
        (["serve", "--tls-cert", "x"], "--tls-key"),
        (["serve", "--tls-cert", "/dev/null", "--tls-key", "/dev/null"], "not a PEM"),
        (["serve", "--write-credentials", "/dev/null"], "lists no one"),
    ],
)
def test_a_mistaken_command_says_why(user: User, arguments: list[str], complaint: str) -> None:
    result = user.run(*arguments)
    assert result.returncode in (1, 2) and complaint in result.stderr
