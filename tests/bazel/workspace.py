"""A scratch copy of tests/consumer, and what Bazel does in it."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INGOT_HOME = Path(sys.prefix).parents[1]  # This is the pinned Python.
EXPORT_MNEMONICS = {"IngotCapture", "IngotCompile", "IngotLoad", "IngotPack", "IngotVerify"}
# These servers live too briefly to repay the optimising JIT.
QUICK_JIT = "--host_jvm_args=-XX:TieredStopAtLevel=1"
# Optimising the runtime would take most of the time of a build in a new configuration.
QUICK = "--per_file_copt=runtime/.*@-O0,-U_FORTIFY_SOURCE"
UNSHARE = ["unshare", "--user", "--map-root-user"]


def require_namespaces() -> None:
    if subprocess.call([*UNSHARE, "true"]) != 0:
        pytest.skip("this machine has no user namespaces")


def example(page: str, words: str) -> str:
    """The one example on a page of the manual that has these words."""
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (found,) = [block for block in blocks if words in block]
    return str(found)


def users_environment() -> dict[str, str]:
    """Without what tools/python sets, or the developer's own choice of Python, cache and Bazel."""
    chosen = ("BAZEL_", "INGOT_", "PYTHON")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(chosen)}
    return kept | {"INGOT_HOME": str(INGOT_HOME)}


@dataclass(frozen=True)
class Action:
    mnemonic: str
    label: str
    arguments: list[str]
    environment: dict[str, str]
    inputs: list[str]
    outputs: list[str]
    runner: str
    cache_hit: bool
    key: str


@dataclass(frozen=True)
class Invocation:
    status: int
    stdout: str
    stderr: str
    actions: list[Action]  # Those that Bazel ran, or took from a disk cache or a remote one.

    def mnemonics(self) -> set[str]:
        return {action.mnemonic for action in self.actions}

    def exports(self) -> list[Action]:
        return [action for action in self.actions if action.mnemonic in EXPORT_MNEMONICS]

    def messages(self) -> list[str]:
        """What a failed action printed. Before that, a slow server reports how it is starting."""
        lines = self.stderr.partition("ERROR:")[2].splitlines()[1:]
        from_bazel = re.compile(r"(ERROR|INFO|WARNING|FAILED):|Target //|Use --|$")
        return [line for line in lines if not from_bazel.match(line)]


def read_execution_log(path: Path) -> list[Action]:
    """The log is a run of JSON objects with nothing between them."""
    text = path.read_text() if path.exists() else ""
    actions, decoder, position = [], json.JSONDecoder(), 0
    while (position := text.find("{", position)) >= 0:
        spawn, position = decoder.raw_decode(text, position)
        variables = spawn.get("environmentVariables", [])
        actions.append(
            Action(
                mnemonic=spawn["mnemonic"],
                label=spawn.get("targetLabel", ""),
                arguments=spawn["commandArgs"],
                environment={item["name"]: item.get("value", "") for item in variables},
                inputs=[file["path"] for file in spawn.get("inputs", [])],
                outputs=spawn.get("listedOutputs", []),
                runner=spawn["runner"],
                cache_hit=spawn.get("cacheHit", False),
                key=spawn.get("digest", {}).get("hash", ""),
            )
        )
    return actions


class Workspace:
    """It has no .bazelrc: `flags` only observe Bazel, and keep the test to itself.

    All workspaces share a disk cache, so that C++ is compiled once. Ingot's own
    actions stay out of it: most tests are about what happens when they run.
    """

    def __init__(self, scratch: Path, rules: Path, disk_cache: Path):
        self.scratch = scratch
        self.folder = scratch / "workspace"
        self.rules = rules
        self.bazel_program = rules / "tools/bazel"
        self.kernel_cache: Path | None = scratch / "kernels"  # None for the user's own.
        self.caching = [f"--disk_cache={disk_cache}", "--modify_execution_info=Ingot.*=+no-cache"]
        self.startup = ["--nohome_rc", f"--output_base={scratch}/output", "--max_idle_secs=900"]
        self.startup.append(QUICK_JIT)
        self.flags = ["--noshow_progress", "--test_output=errors"]
        self.env = users_environment()
        leftovers = shutil.ignore_patterns("bazel-*", "MODULE.bazel.lock")
        shutil.copytree(ROOT / "tests/consumer", self.folder, ignore=leftovers)

    def depend(self, file: str, declaration: str) -> None:
        """Puts `declaration` in the place of the local path in MODULE.bazel or WORKSPACE."""
        local = re.search(r"local_\w+\([^)]*\)\n", (self.folder / file).read_text())
        self.replace(file, local[0], declaration)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def replace(self, name: str, old: str, new: str) -> None:
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def declare(self, package: str, source: str, **attributes: object) -> None:
        """Writes a package whose one target, `model`, exports `build` of the Python `source`."""
        attributes = {
            "name": "model",
            "srcs": ["model.py"],
            "model": "model:build",
            "entries": ["forward(x: f32[1, 3])"],
            **attributes,
        }
        arguments = "".join(f"    {name} = {value!r},\n" for name, value in attributes.items())
        self.write(f"{package}/model.py", source)
        self.write(
            f"{package}/BUILD.bazel",
            f'load("@rules_ingot//rules:defs.bzl", "torch_export")\ntorch_export(\n{arguments})\n',
        )

    def output(self, name: str) -> Path:
        return self.folder / "bazel-bin" / name

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self.bazel_program, *self.startup, *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True
        )

    def attempt(self, command: str, *arguments: str) -> Invocation:
        log = self.scratch / "execution.json"
        log.unlink(missing_ok=True)
        flags = [f"--execution_log_json_file={log}", *self.caching, *self.flags]
        if self.kernel_cache:
            flags.append(f"--worker_extra_flag=IngotCompile=--cache={self.kernel_cache}")
        result = self.call(command, *flags, *arguments)
        return Invocation(result.returncode, result.stdout, result.stderr, read_execution_log(log))

    def bazel(self, command: str, *arguments: str) -> Invocation:
        invocation = self.attempt(command, *arguments)
        assert invocation.status == 0, invocation.stdout + invocation.stderr
        return invocation

    def forget_exports(self) -> None:
        """Makes the next build run Ingot's actions again."""
        for folder in list(self.folder.glob("bazel-bin/**/_ingot")):
            shutil.rmtree(folder)

    def expunge(self) -> None:
        """Deletes every output and stops the server."""
        assert self.call("clean", "--expunge").returncode == 0

    def ingot(self, *arguments: str | Path) -> str:
        command = [self.rules / "tools/ingot", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=self.env, text=True)

    def kernel_stats(self) -> dict[str, int]:
        choice = ["--dir", self.kernel_cache] if self.kernel_cache else []
        return json.loads(self.ingot("cache", "stats", "--json", *choice))

    @contextlib.contextmanager
    def cache_server(self, name: str) -> Iterator[str]:
        """Runs `ingot cache serve` on loopback, and gives its URL."""
        serve = ["cache", "serve", "--dir", self.scratch / name, "--listen", "127.0.0.1:0"]
        command = [self.rules / "tools/ingot", *serve]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server.stdout.readline().split()[-1]
            finally:
                server.terminate()
