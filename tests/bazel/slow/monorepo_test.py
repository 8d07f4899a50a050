"""The settings of a large workspace, each of which compiles the runtime again or adds a library."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import NewWorkspace
from release import Release
from workspace import INGOT_HOME, QUICK, UNSHARE, Workspace, require_namespaces

SCORE = 2 * (1 * 1 + 10 * 2 + 100 * 3 + 0.5)
BINARY = """
load("@rules_cc//cc:defs.bzl", "cc_binary")
cc_binary(name = "main", srcs = ["main.cc"], deps = [":model"])
"""

THREADED_MODEL = """
import torch

def build():
    return lambda x: (x.expand(512, 1024) @ torch.ones(1024, 512)).mean()
"""
# With an argument, it also makes the mistakes that the sanitizers are there to find.
THREADED_MAIN = """
#include <cstdio>
#include <thread>
#include "threaded/model.h"

int unguarded = 0;

int main(int argc, char**) {
  ingot::Options options;
  options.threads = 3;
  auto model = ingot::models::Model::Load(options).value();
  const std::vector<float> x(1024, 1);
  const auto serve = [&] {
    if (argc > 1) ++unguarded;
    auto own = model.NewInstance().value();
    float total = 0;
    for (int i = 0; i < 5; ++i) {
      total += own.forward({x, {1, 1024}}).value()[0] + model.forward({x, {1, 1024}}).value()[0];
    }
    std::printf("%g\\n", total);
  };
  std::thread first(serve), second(serve);
  first.join();
  second.join();
  if (argc > 1) std::printf("%g\\n", x.data()[x.size()]);
}
"""

FALLBACK_MODEL = """
import torch

def build():
    return lambda x: torch.linalg.det(x)
"""
FALLBACK_MAIN = """
#include <cstdio>
#include "determinant/model.h"

int main() {
  const std::vector<float> x = {2, 1, 0, 1, 3, 1, 0, 1, 4};
  std::printf("%g\\n", ingot::models::Model::Load().value().forward({x, {3, 3}}).value()[0]);
}
"""


def add_binary(workspace: Workspace, package: str, source: str) -> None:
    workspace.write(f"{package}/main.cc", source)
    with (workspace.folder / package / "BUILD.bazel").open("a") as build:
        build.write(BINARY)


@pytest.mark.parametrize(
    ("sanitizer", "report"), [("address", "heap-buffer-overflow"), ("thread", "data race")]
)
def test_sanitizers(consumer: Workspace, sanitizer: str, report: str) -> None:
    entries = ["forward(x: f32[1, 1024])"]
    consumer.declare("threaded", THREADED_MODEL, entries=entries, cpu_variants=["baseline"])
    add_binary(consumer, "threaded", THREADED_MAIN)
    flags = [f"--copt=-fsanitize={sanitizer}", f"--linkopt=-fsanitize={sanitizer}", QUICK]
    consumer.bazel("build", *flags, "//threaded:main", "//plugin:dynamic_host")

    def run(name: str, *arguments: str) -> tuple[int, list[float], str]:
        # Older sanitizers cannot live with as much address randomisation as newer kernels have.
        command = ["setarch", "--addr-no-randomize", consumer.output(name), *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        return result.returncode, [float(word) for word in result.stdout.split()], result.stderr

    assert run("threaded/main") == (0, [10240, 10240], "")
    assert run("plugin/dynamic_host") == (0, [3 * SCORE], "")
    assert report in run("threaded/main", "misbehave")[2]


def test_layering_check(new_workspace: NewWorkspace, release: Release) -> None:
    if not shutil.which("clang"):
        pytest.skip("only clang checks layering, and it is not on PATH")
    workspace = new_workspace("layered")
    workspace.depend("MODULE.bazel", release.archive_override())
    workspace.flags += ["--repo_env=CC=clang", "--features=layering_check", QUICK]
    public = ["c", "generation", "libtorch", "weights:replace", "weights:save"]
    libraries = [f"@rules_ingot//runtime/{name}" for name in public]
    workspace.bazel("build", "--keep_going", "//scorer:score", *libraries)
    assert float(subprocess.check_output([workspace.output("scorer/score")])) == SCORE

    # The check is on: to include the runtime's header, a target must depend on the runtime.
    workspace.replace("scorer/score.cc", "int main", '#include "runtime/program.h"\nint main')
    assert "does not depend on a module" in workspace.attempt("build", "//scorer:score").stderr
    direct = 'deps = [":scorer", "@rules_ingot//runtime"]'
    workspace.replace("scorer/BUILD.bazel", 'deps = [":scorer"]', direct)
    workspace.bazel("build", "//scorer:score")
    workspace.expunge()


def test_a_vendored_workspace_builds_offline(new_workspace: NewWorkspace, release: Release) -> None:
    require_namespaces()
    workspace = new_workspace("vendored")
    archive = Path(shutil.copy(release.archive, workspace.scratch))
    workspace.depend("MODULE.bazel", Release(archive, workspace.scratch).archive_override())
    workspace.flags += ["--vendor_dir=vendor", "--repository_cache="]
    workspace.bazel("vendor", "//scorer:score")
    workspace.expunge()
    archive.unlink()

    # It is committed, so it must hold nothing of this machine.
    files = list((workspace.folder / "vendor").rglob("*"))
    assert any(file.name == "ingot_compile" for file in files)
    links = [os.readlink(file) for file in files if file.is_symlink()]
    assert [link for link in links if str(INGOT_HOME) in link] == []
    assert [file for file in files if "ingot_libs" in file.name] == []

    offline = workspace.scratch / "offline"
    offline.write_text(
        f'#!/bin/sh\nexec {" ".join(UNSHARE)} --net {workspace.bazel_program} "$@"\n'
    )
    offline.chmod(0o755)
    workspace.bazel_program = offline
    # A server would need the loopback interface, which is down.
    workspace.startup.append("--batch")
    workspace.bazel("build", "//scorer:score")
    assert float(subprocess.check_output([workspace.output("scorer/score")])) == SCORE


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_a_fallback_finds_libtorch_in_its_runfiles(consumer: Workspace, linker: str) -> None:
    require_namespaces()
    entries = ["forward(x: f32[3, 3])"]
    consumer.declare("determinant", FALLBACK_MODEL, entries=entries, fallback="libtorch")
    add_binary(consumer, "determinant", FALLBACK_MAIN)
    flags = [f"--linkopt=-fuse-ld={linker}", "--features=-supports_start_end_lib"]
    consumer.bazel("build", *flags, "//determinant:main")
    binary = consumer.output("determinant/main")
    assert str(INGOT_HOME) not in subprocess.check_output(["readelf", "-d", binary], text=True)

    shipped = consumer.scratch / f"shipped-{linker}"
    shutil.copytree(consumer.output("determinant/main.runfiles"), shipped / "main.runfiles")
    shutil.copy(binary, shipped)
    hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && exec "$3"'
    hidden = [INGOT_HOME, consumer.scratch / "output"]
    command = [*UNSHARE, "--mount", "sh", "-c", hide, "sh", *hidden, shipped / "main"]
    assert float(subprocess.check_output(command, cwd="/")) == pytest.approx(18)
    shutil.rmtree(shipped)


def test_a_page_installs_graphviz_when_it_is_built(consumer: Workspace) -> None:
    consumer.bazel("build", "//scorer:scorer.html")
    assert "<svg" in consumer.output("scorer/scorer.html").read_text()
