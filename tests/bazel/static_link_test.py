"""A binary that needs nothing of the machine to which it is copied."""

import shutil
import subprocess
from pathlib import Path

from workspace import UNSHARE, Workspace, example, require_namespaces

MODEL = """
import torch

def build():
    return lambda x: (x.expand(512, 1024) @ torch.ones(1024, 512)).sin().mean()
"""
MAIN = """
#include <cstdio>
#include "sealed/model.h"

int main() {
  ingot::Options options;
  options.threads = 2;
  auto model = ingot::models::Model::Load(options).value();
  const std::vector<float> x(1024, 1.0f / 1024);
  std::printf("%.4f\\n", model.forward({x, {1, 1024}}).value()[0]);
  std::printf("%s\\n", model.forward({x, {1024, 1}}).status().ok() ? "ran" : "refused");
  try {
    model.forward({x, {1024, 1}}).value();
  } catch (const ingot::Error&) {
    std::puts("caught");
  }
}
"""


def test_a_fully_static_binary_runs_in_an_empty_root(consumer: Workspace, tmp_path: Path) -> None:
    require_namespaces()
    binary = example("rules.md", "fully_static_link")
    consumer.declare(
        "sealed", MODEL, entries=["forward(x: f32[1, 1024])"], cpu_variants=["baseline"]
    )
    consumer.write("sealed/serve.cc", MAIN)
    with (consumer.folder / "sealed/BUILD.bazel").open("a") as build:
        build.write('load("@rules_cc//cc:defs.bzl", "cc_binary")\n')
        build.write(binary.replace(":classifier", ":model"))
    consumer.bazel("build", "//sealed:serve_static", "//scorer:score")

    def run(name: str) -> subprocess.CompletedProcess[str]:
        shutil.copyfile(consumer.output(name), tmp_path / "main")
        (tmp_path / "main").chmod(0o755)
        command = [*UNSHARE, f"--root={tmp_path}", "/main"]
        return subprocess.run(command, capture_output=True, text=True)

    static = run("sealed/serve_static")
    assert (static.returncode, static.stdout.split()) == (0, ["0.8415", "refused", "caught"])
    assert "No such file" in run("scorer/score").stderr, "a default binary needs a loader"
