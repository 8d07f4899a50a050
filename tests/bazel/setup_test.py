"""Set-up, with the real installer and a lock of one small package."""

import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from workspace import ROOT

INSTALLER = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])))
MARKER = "ingot-lock-digest"


@dataclass
class Machine:
    """A copy of the set-up scripts, with a home and a package cache of its own."""

    folder: Path
    env: dict[str, str]

    @property
    def lock(self) -> Path:
        return self.folder / "third_party/locks/tiny.lock"

    def start(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.folder / "tools/setup/install", "tiny"],
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def install(self) -> tuple[int, str, str]:
        process = self.start()
        stdout, stderr = process.communicate()
        return process.returncode, stdout.strip(), stderr

    def markers(self) -> list[Path]:
        return list(self.folder.glob(f"home/envs/*/{MARKER}"))

    def pause_next_install(self) -> Path:
        """Returns a pipe. The installer, its work done, waits until that is opened and closed.

        So does one that fails, or else the test would wait for it for ever.
        """
        gate = self.folder / "gate"
        os.mkfifo(gate)
        wrapper = self.folder / "bin/micromamba"
        wrapper.parent.mkdir()
        wrapper.write_text(
            f'#!/bin/sh\n"{INSTALLER}" "$@"\nstatus=$?\n'
            f'if [ "$1" = create ] || [ $status != 0 ] && [ -p "{gate}" ]; then cat "{gate}"; fi\n'
            "exit $status\n"
        )
        wrapper.chmod(0o755)
        self.env["PATH"] = f"{wrapper.parent}:{self.env['PATH']}"
        return gate


@pytest.fixture
def machine(tmp_path: Path) -> Machine:
    shutil.copytree(ROOT / "tools/setup", tmp_path / "tools/setup")
    private = {"INGOT_HOME": str(tmp_path / "home"), "CONDA_PKGS_DIRS": str(tmp_path / "packages")}
    machine = Machine(tmp_path, os.environ | private)
    machine.lock.parent.mkdir(parents=True)
    packages = (ROOT / "third_party/locks/libs.lock").read_text().splitlines(keepends=True)
    machine.lock.write_text(next(line for line in packages if " libzlib " in line))
    return machine


def test_installs_once_and_then_is_silent(machine: Machine) -> None:
    status, prefix, progress = machine.install()
    assert status == 0, progress
    assert "installing 'tiny'" in progress
    assert Path(prefix, "lib/libz.so.1").exists()
    assert machine.install() == (0, prefix, "")


@pytest.mark.parametrize("package_is_cached", [False, True])
def test_refuses_a_package_with_another_checksum(machine: Machine, package_is_cached: bool) -> None:
    if package_is_cached:
        assert machine.install()[0] == 0
        shutil.rmtree(machine.folder / "home")
    machine.lock.write_text(machine.lock.read_text()[:-65] + "0" * 64 + "\n")
    status, prefix, message = machine.install()
    assert (status, prefix) == (1, "")
    assert "sha256" in message.lower().replace("-", "")
    assert not machine.markers()


def test_a_second_run_waits_for_the_first(machine: Machine) -> None:
    gate = machine.pause_next_install()
    first = machine.start()
    with gate.open("w"):
        second = machine.start()
        assert "waiting" in second.stderr.readline()
        gate.unlink()
    (first_prefix, _), (second_prefix, second_progress) = first.communicate(), second.communicate()
    assert (first.returncode, second.returncode) == (0, 0)
    assert first_prefix == second_prefix
    assert "installing" not in second_progress


def test_an_interrupted_install_is_redone(machine: Machine) -> None:
    gate = machine.pause_next_install()
    process = machine.start()
    with gate.open("w"):
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        gate.unlink()
    assert not machine.markers()
    (library,) = machine.folder.glob("home/envs/*/lib/libz.so.1")
    library.unlink()

    status, _, progress = machine.install()
    assert status == 0, progress
    assert library.exists()


def test_says_how_to_get_an_installer(machine: Machine) -> None:
    folder = machine.folder / "bin"
    folder.mkdir()
    for program in ["bash", "dirname", "flock", "mkdir", "realpath", "sha256sum", "uname"]:
        (folder / program).symlink_to(shutil.which(program))
    machine.env["PATH"] = str(folder)
    status, _, message = machine.install()
    assert status == 1
    assert "micromamba, mamba or conda" in message
    assert "micromamba-installation" in message
