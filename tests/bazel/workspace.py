"""A scratch copy of tests/consumer, and what Bazel does in it."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Action:
    mnemonic: str
    label: str
    program: str
    runner: str
    cache_hit: bool
    key: str


@dataclass(frozen=True)
class Invocation:
    status: int
    stdout: str
    stderr: str
    actions: list[Action]  # Those that Bazel ran or took from its disk cache.

    def mnemonics(self) -> set[str]:
        return {action.mnemonic for action in self.actions}


def read_execution_log(path: Path) -> list[Action]:
    """The log is a run of JSON objects with nothing between them."""
    text = path.read_text() if path.exists() else ""
    actions, decoder, position = [], json.JSONDecoder(), 0
    while (position := text.find("{", position)) >= 0:
        spawn, position = decoder.raw_decode(text, position)
        actions.append(
            Action(
                mnemonic=spawn["mnemonic"],
                label=spawn.get("targetLabel", ""),
                program=spawn["commandArgs"][0],
                runner=spawn["runner"],
                cache_hit=spawn.get("cacheHit", False),
                key=spawn.get("digest", {}).get("hash", ""),
            )
        )
    return actions


class Workspace:
    """All workspaces share a disk cache, so that Ingot's tools are built once.

    Ingot's own actions stay out of it unless `share_exports` is set: most tests
    are about what happens when they run.
    """

    def __init__(self, folder: Path, disk_cache: Path, kernel_cache: Path, rules: Path = ROOT):
        self.folder = folder / "workspace"
        self.disk_cache = disk_cache
        self.kernel_cache = kernel_cache
        self.rules = rules
        self.share_exports = False
        self.flags: list[str] = []
        self.env = dict(os.environ)
        self._scratch = folder
        leftovers = shutil.ignore_patterns("bazel-*", "MODULE.bazel.lock")
        shutil.copytree(ROOT / "tests/consumer", self.folder, ignore=leftovers)
        for name in ("MODULE.bazel", "WORKSPACE"):
            self.replace(name, '"../.."', json.dumps(str(rules)))
        (folder / "downloader.cfg").write_text("block *\n")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def replace(self, name: str, old: str, new: str) -> None:
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def output(self, name: str) -> Path:
        return self.folder / "bazel-bin" / name

    def _call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        startup = ["--nohome_rc", f"--output_base={self._scratch}/output", "--max_idle_secs=900"]
        return subprocess.run(
            [self.rules / "tools/bazel", *startup, *arguments],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
        )

    def attempt(self, command: str, *arguments: str) -> Invocation:
        log = self._scratch / "execution.json"
        log.unlink(missing_ok=True)
        flags = [
            f"--disk_cache={self.disk_cache}",
            f"--execution_log_json_file={log}",
            f"--experimental_downloader_config={self._scratch}/downloader.cfg",
            f"--worker_extra_flag=IngotCompile=--cache={self.kernel_cache}",
            "--noshow_progress",
            *self.flags,
        ]
        if not self.share_exports:
            flags.append("--modify_execution_info=Ingot.*=+no-cache")
        result = self._call(command, *flags, *arguments)
        return Invocation(result.returncode, result.stdout, result.stderr, read_execution_log(log))

    def bazel(self, command: str, *arguments: str) -> Invocation:
        invocation = self.attempt(command, *arguments)
        assert invocation.status == 0, invocation.stdout + invocation.stderr
        return invocation

    def expunge(self) -> None:
        """Deletes every output and stops the server."""
        assert self._call("clean", "--expunge").returncode == 0

    def kernel_stats(self) -> dict[str, int]:
        command = [ROOT / "tools/ingot", "cache", "stats", "--json", "--dir", self.kernel_cache]
        return json.loads(subprocess.check_output(command))


def action_output(invocation: Invocation) -> list[str]:
    """Returns the lines of a failed build that did not come from Bazel itself."""
    from_bazel = re.compile(r"(ERROR|INFO|WARNING|FAILED):|Target //|Use --|Starting local|$")
    return [line for line in invocation.stderr.splitlines() if not from_bazel.match(line)]
