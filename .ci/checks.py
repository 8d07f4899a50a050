"""Runs CI's stages and totals their results. .ci/run starts this."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

from tools.linters import lint
from tools.linters.clang_tidy import MANUAL_HEADERS


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add_junit(self, suite: str, report: Path) -> None:
        for case in ElementTree.parse(report).iter("testcase"):
            name = f"{suite} {case.get('classname', '')}.{case.get('name')}"
            if case.find("failure") is not None or case.find("error") is not None:
                self.failed.append(name)
            elif case.find("skipped") is not None or case.get("status") == "notrun":
                self.skipped.append(name)
            else:
                self.passed += 1

    def add_run(self, suite: str, succeeded: bool, reports: list[Path]) -> None:
        """Counts a run's cases. A failure that no case accounts for counts once."""
        failures_before = len(self.failed)
        for report in reports:
            try:
                self.add_junit(suite, report)
            except (OSError, ElementTree.ParseError):
                succeeded = False
        if not succeeded and len(self.failed) == failures_before:
            self.failed.append(suite)


def build_events(path: Path, kind: str, payload: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the label and payload of each event of one kind in Bazel's event log."""
    for line in path.read_text().splitlines() if path.exists() else []:
        event = json.loads(line)
        if kind in event["id"]:
            yield event["id"][kind]["label"], event.get(payload or kind, {})


def incompatible_targets(path: Path) -> set[str]:
    events = build_events(path, "targetCompleted", "aborted")
    return {label for label, aborted in events if aborted.get("reason") == "SKIPPED"}


def run_bazel_tests(tally: Tally, scratch: Path) -> None:
    events = scratch / "events.json"
    command = ["tools/bazel", "test", "//...", "--keep_going", "--show_progress_rate_limit=30"]
    for headers in MANUAL_HEADERS.values():
        command += ["//" + ":".join(header.rsplit("/", 1)) for header in headers]
    status = subprocess.call([*command, f"--build_event_json_file={events}"])
    for label, result in build_events(events, "testResult"):
        outputs = result.get("testActionOutput", [])
        uris = [output["uri"] for output in outputs if output["name"] == "test.xml"]
        reports = [Path(unquote(urlparse(uri).path)) for uri in uris]
        tally.add_run(label, result.get("status") == "PASSED", reports)
    tally.skipped += incompatible_targets(events)
    if status != 0 and not tally.failed:
        tally.failed.append("tools/bazel test //...")


def run_linters(tally: Tally, _scratch: Path) -> None:
    files = lint.list_files([])
    for name in lint.LINTERS:
        if output := lint.run_linter(name, files):
            # Repeated in the summary, as another stage prints over it.
            tally.failed.append("\n".join([name, *output.splitlines()[:20]]))
        else:
            tally.passed += 1


def run_pytest(tally: Tally, scratch: Path, path: str, *flags: str) -> None:
    """These tests start Bazel or install packages, so they cannot be Bazel's tests."""
    report = scratch / "junit.xml"
    command = [sys.executable, "-m", "pytest", path, *flags, "-v", "-p", "no:cacheprovider"]
    status = subprocess.call([*command, "--durations=5", f"--junitxml={report}"])
    tally.add_run(path, status == 0, [report])


def run_peer_tests(tally: Tally, _scratch: Path) -> None:
    if subprocess.call(["tools/bazel", "run", "//tests/cache:peers_test"]) == 0:
        tally.passed += 1
    else:
        tally.failed.append("//tests/cache:peers_test")


Stage = Callable[[Tally, Path], None]


def pytest_stage(path: str, *flags: str) -> Stage:
    return lambda tally, scratch: run_pytest(tally, scratch, path, *flags)


PACKAGE_TESTS = "tests/old_python/package_test.py"
WHEEL_TESTS = "tests/old_python/wheel_test.py"
FOLDER_TESTS = "tests/old_python/folder_test.py"
DEFAULT_STAGES: dict[str, Stage] = {
    "test": run_bazel_tests,
    "lint": run_linters,
    "workspace": pytest_stage("tests/bazel", "--ignore=tests/bazel/slow", "-m", "not rebuilds"),
    "old-python": pytest_stage(PACKAGE_TESTS, WHEEL_TESTS, "-k", "not pinned_python_captures"),
}
SLOW_STAGES: dict[str, Stage] = {
    "cache-peers": run_peer_tests,
    "capture-pythons": pytest_stage("tests/old_python/capture_test.py", WHEEL_TESTS),
    "emulated-folder": pytest_stage(FOLDER_TESTS, "-k", "not inductor"),
    "from-source": pytest_stage("tests/bazel", "--ignore=tests/bazel/slow", "--build-all-tools"),
    "generation": pytest_stage("tests/bazel/slow/generation_test.py"),
    "gpu-folder": pytest_stage(FOLDER_TESTS, PACKAGE_TESTS, "--pip-torch=2.11.0"),
    "hub": pytest_stage("tests/bazel/slow/hub_page_test.py"),
    "monorepo": pytest_stage("tests/bazel/slow/monorepo_test.py"),
    "other-builds": pytest_stage("tests/bazel", "--ignore=tests/bazel/slow", "-m", "rebuilds"),
    "own-python": pytest_stage("tests/bazel/slow/own_python_test.py"),
    "remote-execution": pytest_stage("tests/bazel/slow/remote_execution_test.py"),
    "tokenizer": pytest_stage("tests/bazel/slow/tokenizer_test.py"),
}
STAGES = DEFAULT_STAGES | SLOW_STAGES


def run_stage(name: str) -> Tally:
    tally, start = Tally(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        STAGES[name](tally, Path(scratch))
    print(f"== {name} took {time.monotonic() - start:.0f} s", flush=True)
    return tally


def run_stages(names: list[str]) -> list[Tally]:
    """Two stages reuse what the tests built, and fill the core that the others leave idle."""
    tallies = [run_stage("test")] if "test" in names else []
    aside = [name for name in names if name in ("lint", "old-python")]
    with ThreadPoolExecutor(max_workers=1) as background:
        others = background.map(run_stage, aside)
        tallies += [run_stage(name) for name in names if name not in ("test", *aside)]
        return [*tallies, *others]


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/run", description="Runs CI's stages.")
    default = list(DEFAULT_STAGES)
    parser.add_argument("stages", nargs="*", choices=STAGES, help=f"default: {' '.join(default)}")
    names = parser.parse_args().stages or default
    # These were only for starting this script.
    for name in ("INGOT_LIBRARY", "INGOT_NO_BUILD", "PYTHONPATH"):
        os.environ.pop(name, None)

    tallies = run_stages(names)
    skipped = [name for tally in tallies for name in tally.skipped]
    failed = [name for tally in tallies for name in tally.failed]
    for name in skipped:
        print(f"SKIPPED {name}")
    for name in failed:
        print(f"FAILED {name}")
    print(f"{len(skipped)} skipped")
    print(f"{sum(tally.passed for tally in tallies)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
