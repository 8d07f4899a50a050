"""`ingot build`, ended by a signal at each of its stages."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from tests.operators import runners

ENTRY = "forward(x: f32[3])"
EARLIER = b"an earlier program"
# It stands in for capture, so that each case need not import PyTorch twice.
STALLS = """
import subprocess, sys, time
for argument in sys.argv:
    if argument.startswith("--out-weights="):
        open(argument.partition("=")[2], "w").write("weights")
        subprocess.Popen(["sleep", "600"])
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        open("reached", "w").close()
time.sleep(600)
"""
COPIES = """
import shutil, sys
for flag, _, path in (argument.partition("=") for argument in sys.argv):
    if flag.startswith("--out-"):
        shutil.copy("{folder}/" + ("weights" if flag == "--out-weights" else "graph.json"), path)
"""
STALLS_IN_EAGER = """
import time, torch

class Model(torch.nn.Module):
    def forward(self, x):
        if "verify_main" in open("/proc/self/cmdline").read():
            open("reached", "w").close()
            time.sleep(600)
        return x + 1
"""


def script(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable} -IS\n{source}")
    path.chmod(0o755)
    return str(path)


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").samefile(folder):
                found.append(int(process.name))
    return found


class Build:
    def __init__(self, root):
        self.root, self.folder, self.temporary = root, root / "work", root / "tmp"
        self.output = self.folder / "model.ingot"
        self.folder.mkdir()
        self.temporary.mkdir()
        self.output.write_bytes(EARLIER)
        (self.folder / "model.py").write_text(STALLS_IN_EAGER)

    def start(self, *flags, ignored=(), **variables):
        def set_signals():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

        command = [os.path.abspath(os.environ["INGOT"]), "build", "-o", self.output, *flags]
        command += ["--src=model.py", "--model=model:Model", f"--entry={ENTRY}"]
        self.process = subprocess.Popen(
            [*command, "--cpu-variant=baseline", f"--cache={self.root / 'cache'}"],
            cwd=self.folder,
            env=runners.command_environment() | {"TMPDIR": str(self.temporary)} | variables,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            preexec_fn=set_signals,
        )

    def wait_for(self, pattern):
        while not any(self.folder.glob(pattern)):
            assert self.process.poll() is None, self.process.stderr.read()
            time.sleep(0.01)

    def end(self, send, number):
        send(self.process.pid, number)
        assert self.process.wait() == -number
        if number == signal.SIGKILL:
            # The process that clears up has the stream open until it is done.
            assert self.process.stderr.read() == ""
        assert not processes_in(self.folder)
        assert not list(self.temporary.iterdir())
        assert not list(self.folder.glob("*partial*"))
        assert self.output.read_bytes() == EARLIER
        assert self.process.stderr.read() == ""

    def cache(self, command):
        tool = [os.environ["INGOT"], "cache", command, "--cache", self.root / "cache"]
        return subprocess.run(tool, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def build(tmp_path):
    build = Build(tmp_path)
    yield build
    for process in processes_in(build.folder):
        os.kill(process, signal.SIGKILL)
    build.cache("stop")


@pytest.fixture(scope="module")
def instant_capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captured")
    runners.write_capture(runners.capture(torch.nn.ReLU(), ["forward(input: f32[3])"], {}), folder)
    return script(folder / "python", COPIES.format(folder=folder))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_during_capture(build, send, number):
    build.start(INGOT_PYTHON=script(build.root / "python", STALLS))
    build.wait_for("reached")
    build.end(send, number)


def test_ctrl_c_during_verification(build):
    build.start()
    build.wait_for("reached")
    build.end(os.killpg, signal.SIGINT)


def test_while_clang_runs(build, instant_capture):
    marker = build.root / "clang" / Path(os.environ["INGOT_CLANG_ENV"]).name
    script(marker.parent / "bin/clang", "import time\nopen('reached', 'w')\ntime.sleep(600)")
    marker.write_bytes(Path(os.environ["INGOT_CLANG_ENV"]).read_bytes())
    build.start("--no-verify", INGOT_PYTHON=instant_capture, INGOT_CLANG_ENV=str(marker))
    build.wait_for("reached")
    build.end(os.kill, signal.SIGTERM)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_while_the_outputs_are_written(build, instant_capture, number):
    # Nothing reads it, so the build gets no further.
    os.mkfifo(build.folder / "pipe")
    build.start("--no-verify", "--source-map=pipe", INGOT_PYTHON=instant_capture)
    build.wait_for("*partial*")
    build.end(os.killpg, number)
    assert processes_with(build.root / "cache"), "the cache's daemon should stay"


def processes_with(argument):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [process] * (bytes(argument) in (process / "cmdline").read_bytes())
    return found


def test_under_nohup_a_hang_up_ends_nothing(build, instant_capture):
    os.mkfifo(build.folder / "pipe")
    flags = "--no-verify", "--source-map=pipe"
    build.start(*flags, ignored=[signal.SIGHUP], INGOT_PYTHON=instant_capture)
    build.wait_for("*partial*")
    os.killpg(build.process.pid, signal.SIGHUP)
    (build.folder / "pipe").read_bytes()
    assert build.process.wait() == 0
    assert build.output.read_bytes() != EARLIER
    assert not list(build.temporary.iterdir())
