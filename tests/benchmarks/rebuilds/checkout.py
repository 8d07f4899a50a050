"""A checkout of Ingot, of any commit, with a package of the benchmark's own inside it."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Inside the checkout, so that Bazel uses the tools that it has built there.
PACKAGE = "rebuilds_benchmark"


@dataclass(frozen=True)
class Checkout:
    root: Path
    scratch: Path

    @property
    def package(self) -> Path:
        return self.root / PACKAGE

    @property
    def cache_flag(self) -> str:
        return f"--cache={self.scratch / 'cache'}"

    def write(self, name: str, text: str) -> None:
        (self.package / name).parent.mkdir(parents=True, exist_ok=True)
        (self.package / name).write_text(text)

    def run(self, tool: str, *arguments: str) -> tuple[float, str]:
        """The seconds that one of `tools/` takes, and what it prints."""
        ours = ("INGOT_LIB", "PYTHON")
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        command, start = [str(self.root / "tools" / tool), *arguments], time.perf_counter()
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        return time.perf_counter() - start, done.stdout + done.stderr

    def bazel_build(self, target: str, *flags: str) -> float:
        caches = ["--disk_cache=", f"--worker_extra_flag=IngotCompile={self.cache_flag}"]
        return self.run("bazel", "build", *caches, *flags, f"//{PACKAGE}/{target}")[0]


@contextmanager
def opened(root: Path, scratch: Path) -> Iterator[Checkout]:
    checkout = Checkout(root, scratch)
    scratch.mkdir()
    # A server that has built the whole checkout checks thousands of files before each build.
    checkout.run("bazel", "shutdown")
    checkout.package.mkdir()
    try:
        yield checkout
    finally:
        shutil.rmtree(checkout.package)
        checkout.run("ingot", "cache", "stop", checkout.cache_flag)
