"""With environments as archives, each action runs from its declared inputs alone."""

import filecmp
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from release import Release
from workspace import EXPORT_MNEMONICS, INGOT_HOME, QUICK_JIT, Action, Workspace

TARGETS = ["//examples/hello:classifier", "//examples/hello:classifier.ingot"]
FEW_KERNELS = ["--@rules_ingot//rules:cpu_variants=avx2", "--@rules_ingot//rules:cuda_archs=sm_90"]
LARGE_BYTES = 50 << 20


@pytest.fixture(scope="module")
def workspace(new_workspace, release: Release) -> Workspace:
    workspace = new_workspace("remote")
    workspace.depend("MODULE.bazel", release.archive_override())
    workspace.startup.remove(QUICK_JIT)  # Hashing gigabytes needs the optimising one.
    # With no cache every action is run, and so logged with its inputs on disk.
    workspace.caching = []
    workspace.flags += ["--repo_env=INGOT_REMOTE_EXECUTION=1", "--materialize_param_files"]
    # Each sandbox would unpack the archives anew.
    workspace.flags.append("--spawn_strategy=local")
    workspace.env["TMPDIR"] = str(workspace.scratch)
    return workspace


def set_up(script: Path, name: str, **variables: str) -> Path:
    return Path(subprocess.check_output([script, name], env=os.environ | variables, text=True)[:-1])


class Executor:
    """Plays a remote machine: no network, no home folder, no installed environment."""

    def __init__(self, workspace: Workspace):
        self.execution_root = (workspace.folder / "bazel-out").resolve().parent
        self.folder = workspace.scratch / "executor"
        (self.folder / "tmp").mkdir(parents=True, exist_ok=True)
        self.hidden = [INGOT_HOME, Path.home(), workspace.scratch / "output", workspace.rules]

    def stage(self, action: Action) -> Path:
        root = self.folder / "root"
        shutil.rmtree(root, ignore_errors=True)
        for name in action.inputs + action.outputs:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
        for name in action.inputs:
            source = (self.execution_root / name).resolve()
            kept = self.folder / str(source.stat().st_ino)
            if source.stat().st_size < LARGE_BYTES:
                shutil.copy(source, root / name)
            else:
                os.link(kept if kept.exists() else shutil.copy(source, kept), root / name)
        return root

    def run(self, action: Action) -> Path:
        root = self.stage(action)
        hide = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift'
        isolated = ["unshare", "--user", "--map-root-user", "--mount", "--net"]
        isolated += ["sh", "-c", f'{hide}; exec "$@"', "sh", *self.hidden, "--", "env", "-i"]
        variables = action.environment | {"TMPDIR": str(self.folder / "tmp")}
        assignments = [f"{name}={value}" for name, value in variables.items()]
        subprocess.run([*isolated, *assignments, *action.arguments], cwd=root, check=True)
        return root

    def assert_reproduces(self, action: Action) -> None:
        root = self.run(action)
        assert action.outputs
        for name in action.outputs:
            assert filecmp.cmp(root / name, self.execution_root / name, shallow=False), name


def test_exports(workspace: Workspace, consumer: Workspace) -> None:
    # Only a model with a weights file has the action that loads one.
    actions = workspace.bazel("build", *FEW_KERNELS, *TARGETS, "//scorer:scorer.ingot").exports()
    assert {action.mnemonic for action in actions} == EXPORT_MNEMONICS
    for action in actions:
        Executor(workspace).assert_reproduces(action)

    consumer.bazel("build", *FEW_KERNELS, *TARGETS)
    program = "examples/hello/classifier.ingot"
    assert workspace.output(program).read_bytes() == consumer.output(program).read_bytes()


def test_the_executor_has_no_installed_environment(consumer: Workspace) -> None:
    consumer.bazel("build", *FEW_KERNELS, *TARGETS)
    consumer.forget_exports()
    capture, *_ = consumer.bazel("build", *FEW_KERNELS, *TARGETS).exports()
    with pytest.raises(subprocess.CalledProcessError):
        Executor(consumer).run(capture)


def test_parity_tests(workspace: Workspace) -> None:
    actions = workspace.bazel("test", *FEW_KERNELS, "//scorer:scorer_test").actions
    test = next(action for action in actions if action.mnemonic == "TestRunner")
    Executor(workspace).run(test)


def test_the_compiler_of_our_tools(workspace: Workspace) -> None:
    workspace.write("tool/tool.cc", "#include <iostream>\nint main() { std::cout << 1; }\n")
    workspace.write(
        "tool/BUILD.bazel",
        'load("@rules_cc//cc:defs.bzl", "cc_binary")\n'
        'cc_binary(name = "tool", srcs = ["tool.cc"])\n',
    )
    pinned = "--extra_toolchains=@rules_ingot//third_party/clang:toolchain"
    build = workspace.bazel("build", pinned, "--experimental_inmemory_dotd_files=false", "//tool")
    assert build.mnemonics() == {"CppCompile", "CppLink"}
    for action in build.actions:
        Executor(workspace).assert_reproduces(action)


@pytest.mark.parametrize("name", ["clang", "cuda", "libs"])
def test_archives_do_not_depend_on_the_prefix(release: Release, name: str) -> None:
    script = release.tree / "tools/setup/archive"
    elsewhere = release.scratch / ("a-longer-prefix-" * 8)
    theirs = set_up(script, name, INGOT_HOME=str(elsewhere))
    assert filecmp.cmp(set_up(script, name), theirs, shallow=False)
    theirs.unlink()
