"""Runs CI's stages and totals their results. .ci/run starts this."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

from tools.setup import lint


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


def build_events(path: Path, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the label and payload of each event of one kind in Bazel's event log."""
    for line in path.read_text().splitlines() if path.exists() else []:
        event = json.loads(line)
        if kind in event["id"]:
            yield event["id"][kind]["label"], event.get(kind, {})


def run_bazel_tests(tally: Tally, scratch: Path) -> None:
    events = scratch / "events.json"
    command = ["tools/bazel", "test", "//...", "--keep_going", "--show_progress_rate_limit=30"]
    status = subprocess.call([*command, f"--build_event_json_file={events}"])
    failures_before = len(tally.failed)
    for label, result in build_events(events, "testResult"):
        outputs = result.get("testActionOutput", [])
        uris = [output["uri"] for output in outputs if output["name"] == "test.xml"]
        reports = [Path(unquote(urlparse(uri).path)) for uri in uris]
        tally.add_run(label, result.get("status") == "PASSED", reports)
    if status != 0 and len(tally.failed) == failures_before:
        tally.failed.append("tools/bazel test //...")


def run_linters(tally: Tally, _scratch: Path) -> None:
    files = lint.list_files([])
    for name in lint.LINTERS:
        if lint.run_linter(name, files):
            tally.passed += 1
        else:
            tally.failed.append(name)


def run_workspace_tests(tally: Tally, scratch: Path) -> None:
    """These start Bazel themselves, so they cannot be Bazel tests."""
    report = scratch / "workspace.xml"
    command = [sys.executable, "-m", "pytest", "tests/bazel", "-v", "-p", "no:cacheprovider"]
    status = subprocess.call([*command, f"--junitxml={report}"])
    tally.add_run("tests/bazel", status == 0, [report])


# clang-tidy reads generated headers, so the build comes first.
STAGES = {"test": run_bazel_tests, "lint": run_linters, "workspace": run_workspace_tests}


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/run", description="Runs CI's stages.")
    parser.add_argument("stages", nargs="*", choices=list(STAGES), help="default: all")
    stages = parser.parse_args().stages or list(STAGES)
    # These were only for starting this script.
    for name in ("INGOT_LIBRARY", "INGOT_NO_BUILD", "PYTHONPATH"):
        os.environ.pop(name, None)

    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        for stage in stages:
            start = time.monotonic()
            STAGES[stage](tally, Path(scratch))
            print(f"== {stage} took {time.monotonic() - start:.0f} s", flush=True)
    for name in tally.skipped:
        print(f"SKIPPED {name}")
    for name in tally.failed:
        print(f"FAILED {name}")
    print(f"{len(tally.skipped)} skipped")
    print(f"{tally.passed} passed, {len(tally.failed)} failed")
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
