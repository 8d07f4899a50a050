"""The runtime's own tests, built for Arm, on each kind of processor and size of page."""

import functools
import json
import os
from pathlib import Path
from typing import Any

import pytest

from . import qemu

MACHINES = [(qemu.PLAIN, 4096), (qemu.PLAIN, 16384), (qemu.WITH_EVERYTHING, 65536)]
LEFT_OUT = {
    "Cancel.StopsTheHostsLoopsOnAGpu": "only :cuda_test builds the GPU emulator for Arm",
    "ThreadPool.StartsNewWorkersAfterFork": "QEMU aborts when a fork's child starts a thread",
}
# It takes nine seconds, and uses no extension.
ON_ONE_MACHINE = "Cancel.StopsInsideAKernel"


def run(binary: str, cpu: str, page_bytes: int, *arguments: str) -> str:
    preload = f"LD_PRELOAD={qemu.BINARIES}/large_pages" if page_bytes > 4096 else "LD_PRELOAD="
    command = qemu.BINARIES / binary, *arguments
    return qemu.run(cpu, *command, PAGE_BYTES=str(page_bytes), QEMU_SET_ENV=preload)


def report(binary: str, cpu: str, page_bytes: int, flag: str) -> dict[str, dict[str, Any]]:
    """GoogleTest's record of each case."""
    path = Path(os.environ["TEST_TMPDIR"], "report.json")
    run(binary, cpu, page_bytes, flag, f"--gtest_output=json:{path}")
    suites = json.loads(path.read_text())["testsuites"]
    return {f"{each['name']}.{case['name']}": case for each in suites for case in each["testsuite"]}


@functools.cache
def results(binary: str, cpu: str, page_bytes: int) -> dict[str, dict[str, Any]]:
    left_out = [*LEFT_OUT, *[ON_ONE_MACHINE] * ((cpu, page_bytes) != MACHINES[0])]
    return report(binary, cpu, page_bytes, "--gtest_filter=-" + ":".join(left_out))


CASES = [
    (binary, case, *machine)
    for binary in ("unit_test", "thread_pool_test", "instance_test", "server_test")
    for case in report(binary, *MACHINES[0], "--gtest_list_tests")
    for machine in (MACHINES[:1] if case in (ON_ONE_MACHINE, *LEFT_OUT) else MACHINES)
]


@pytest.mark.parametrize(("binary", "case", "cpu", "page_bytes"), CASES)
def test_case(binary: str, case: str, cpu: str, page_bytes: int) -> None:
    if case in LEFT_OUT:
        pytest.skip(LEFT_OUT[case])
    result = results(binary, cpu, page_bytes)[case]
    if result["result"] == "SKIPPED":
        pytest.skip("the case skipped itself")
    assert result["result"] == "COMPLETED" and "failures" not in result


@pytest.mark.parametrize(("cpu", "page_bytes"), MACHINES)
def test_soak(cpu: str, page_bytes: int) -> None:
    assert "swaps from files" in run("soak_test", cpu, page_bytes)
