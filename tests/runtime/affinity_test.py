"""OMP_PROC_BIND pins the main thread, which must not pin a program's workers."""

import os
import subprocess
import sys

import pytest

import ingot

SCRIPT = """
import os, time
from pathlib import Path

allowed = os.sched_getaffinity(0)
import torch
import ingot

def load(threads=None):
    return ingot.load("tests/runtime/served.ingot", threads=threads)

def cores_of_workers():
    # They are steered when they wake, and a caller that waits lends its own core.
    time.sleep(0.01)
    program.attend(torch.ones(1, 1, 512, 32))
    tasks = Path("/proc/self/task").iterdir()
    workers = [int(t.name) for t in tasks if (t / "comm").read_text() == "ingot-worker\\n"]
    return set().union(*map(os.sched_getaffinity, workers))

torch.ones(1 << 20).sum()
pinned = os.sched_getaffinity(0)
assert pinned < allowed
assert load().describe()["threads"] == THREADS
program = load(threads=2)
while not cores_of_workers() >= allowed - pinned:
    pass
assert os.sched_getaffinity(0) == pinned

chosen = {max(allowed - pinned)}
os.sched_setaffinity(0, chosen)
assert load().describe()["threads"] == 1
while cores_of_workers() != chosen:
    pass
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one core")
def test_workers_use_every_allowed_core_until_the_caller_chooses():
    script = SCRIPT.replace(
        "THREADS", str(ingot.load("tests/runtime/served.ingot").describe()["threads"])
    )
    environment = os.environ | {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=300)
