"""The worker on machines with and without namespaces. tests/bazel runs it under Bazel."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.capture import commands

MAIN = commands.ROOT / "compiler/capture/main.py"
ARGUMENTS = [
    *("--label=//p:m", "--src=model.py", "--data=pipe", "--import-root=.", "--model=model:build"),
    *("--entry=forward(x: f32[3])", "--out-graph=out/graph", "--out-weights=out/weights"),
    "--out-source-map=out/map",
]
LOOKS_AROUND = """
import os, tempfile
def build():
    left = [name for name in os.listdir(tempfile.gettempdir()) if name.startswith("left")]
    print(sorted(os.listdir()), left)
    tempfile.mkstemp(prefix="left")
    return lambda x: x + 1
"""
NEVER_ENDS = """
import signal
def build():
    with open("pipe", "w"):
        signal.pause()
"""


def as_a_user(allows_namespaces):
    """For a new process, in a user namespace of its own."""
    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"1000 {user} 1")
    Path("/proc/self/gid_map").write_text(f"1000 {group} 1")
    if not allows_namespaces:
        Path("/proc/sys/user/max_user_namespaces").write_text("0")


@pytest.fixture(params=[True, False], ids=["namespaces", "no namespaces"])
def worker(request, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "undeclared.txt").touch()
    os.mkfifo(tmp_path / "pipe")
    try:
        process = subprocess.Popen(
            [sys.executable, MAIN, "--persistent_worker"],
            cwd=tmp_path,
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: as_a_user(request.param),
        )
    except subprocess.SubprocessError:
        pytest.skip("this machine allows no user namespace")
    with process:
        yield process
        process.kill()


def send(worker, folder, source):
    (folder / "model.py").write_text(source)
    request = {"arguments": ARGUMENTS, "inputs": [{"path": "model.py"}, {"path": "pipe"}]}
    print(json.dumps(request), file=worker.stdin, flush=True)


def test_an_action_has_only_its_own_files_and_ends_with_the_worker(worker, tmp_path):
    for _ in range(2):
        send(worker, tmp_path, LOOKS_AROUND)
        response = json.loads(worker.stdout.readline())
        assert response == {"exitCode": 0, "output": "['model.py', 'out', 'pipe'] []\n"}
        assert sorted(os.listdir(tmp_path / "out")) == ["graph", "map", "weights"]

    send(worker, tmp_path, NEVER_ENDS)
    with open(tmp_path / "pipe") as pipe:
        worker.kill()
        # This returns only once the model's process has gone.
        assert pipe.read() == ""
