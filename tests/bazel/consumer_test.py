"""The rules as a user meets them: in another workspace, with the system's compiler."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import NewWorkspace
from release import Release
from workspace import EXPORT_MNEMONICS, INGOT_HOME, Workspace


def run(program: Path) -> str:
    return subprocess.check_output([program], cwd="/", env={}, text=True)


def assert_programs_work(workspace: Workspace, host: str) -> None:
    workspace.bazel("build", "//examples/hello", "//scorer:score", f"//plugin:{host}")
    hello = shutil.copy(workspace.output("examples/hello/hello"), workspace.scratch / "copy")
    probabilities = [float(line) for line in run(hello).split()]
    assert len(probabilities) == 3
    assert sum(probabilities) == pytest.approx(1, abs=1e-5)
    score = 2 * (1 * 1 + 10 * 2 + 100 * 3 + 0.5)
    assert float(run(workspace.output("scorer/score"))) == score
    assert float(run(workspace.output(f"plugin/{host}"))) == 3 * score


@pytest.mark.parametrize("host", ["static_host", "dynamic_host"])
def test_a_release_archive(consumer: Workspace, host: str) -> None:
    assert_programs_work(consumer, host)


def test_a_git_repository(from_source: Workspace) -> None:
    assert_programs_work(from_source, "static_host")


def test_parity_tests(consumer: Workspace) -> None:
    tests = ["//examples/hello:classifier_test", "//scorer:scorer_test"]
    assert "2 tests pass" in consumer.bazel("test", *tests).stdout


def test_the_command_runs_from_the_workspace(consumer: Workspace) -> None:
    consumer.bazel("build", "//scorer:score")
    stats = ["cache", "stats", "--json", f"--dir={consumer.kernel_cache}"]
    run = consumer.bazel("run", "@rules_ingot//rules:ingot", "--", *stats)
    assert json.loads(run.stdout)["entries"] > 0


@pytest.mark.rebuilds
def test_a_workspace_file(
    request: pytest.FixtureRequest, new_workspace: NewWorkspace, release: Release
) -> None:
    if request.config.getoption("--bazel"):
        pytest.skip("WORKSPACE is tested with the pinned Bazel, as later ones drop it")
    workspace = new_workspace("legacy")
    for name in ("MODULE.bazel", "WORKSPACE.bzlmod"):
        (workspace.folder / name).unlink()
    workspace.depend("WORKSPACE", release.http_archive())
    workspace.flags += ["--noenable_bzlmod", "--compilation_mode=dbg"]
    workspace.flags += ["--copt=-Wextra", "--copt=-Werror"]
    # The other workspaces optimise the runtime, which takes most of their time.
    workspace.flags += ["--per_file_copt=runtime/.*@-O0,-g0,-U_FORTIFY_SOURCE"]
    # What Bazel 7 has without tools/bazel.
    workspace.env["BAZEL_CXXOPTS"] = "-std=c++14"
    assert_programs_work(workspace, "dynamic_host")
    assert "1 test passes" in workspace.bazel("test", "//scorer:scorer_test").stdout
    with (workspace.folder / "WORKSPACE").open("a") as file:
        file.write('load("@rules_ingot//rules:repositories.bzl", "hub_model")\n')
        file.write('hub_model(name = "m", repo_id = "acme/m", folder_variable = "M_DIR")\n')
    workspace.env["M_DIR"] = str(workspace.folder / "scorer")
    assert '"weights.safetensors": "' in workspace.bazel("build", "@m//:sizes.json").stderr
    workspace.expunge()


def test_our_clang_builds_only_our_tools(from_source: Workspace) -> None:
    def compilers(package: str) -> set[str]:
        return {
            Path(action.arguments[0]).name
            for action in from_source.first_build.actions
            if action.mnemonic == "CppCompile" and package in action.label
        }

    assert compilers("//runtime/python:") == {"driver"}
    assert len(compilers("//examples/hello:")) == 1
    assert "driver" not in compilers("//examples/hello:")
    assert compilers("//examples/hello:") <= compilers("//runtime:")


def test_the_users_flags_do_not_rebuild_our_tools(from_source: Workspace) -> None:
    flags = ["--compilation_mode=dbg", "--cxxopt=-DA", "--linkopt=-s", "--features=b"]
    build = from_source.bazel("build", *flags, "//scorer:scorer_test")
    assert build.mnemonics() == EXPORT_MNEMONICS


def test_every_tool_can_be_built_in_another_workspace(from_source: Workspace) -> None:
    """Short of building them: their targets resolve, and their generated headers are found."""
    pinned = "--extra_toolchains=@rules_ingot//third_party/clang:toolchain"
    tools = ["@rules_ingot//tools/cli:ingot", "@rules_ingot//cache:ingot_cache"]
    from_source.bazel("build", pinned, "--nobuild", *tools)
    from_source.bazel("build", pinned, "--copt=-E", "--copt=-w", "@rules_ingot//compiler/cpu")


def test_our_tools_hold_no_absolute_path(release: Release) -> None:
    tools = list((release.tree / "rules/prebuilt").iterdir())
    assert tools
    for tool in tools:
        assert "PATH" not in subprocess.check_output(["readelf", "--dynamic", tool], text=True)
        assert bytes(INGOT_HOME) not in tool.read_bytes()
        assert b"/execroot/" not in tool.read_bytes()


def test_environments_are_installed_only_when_used(
    new_workspace: NewWorkspace, release: Release
) -> None:
    workspace = new_workspace("without_cuda")
    workspace.depend("MODULE.bazel", release.archive_override())
    workspace.replace(
        "scorer/BUILD.bazel",
        "    dims =",
        '    cuda_archs = select({":gpu": ["sm_90"], "//conditions:default": []}),\n    dims =',
    )
    with (workspace.folder / "scorer/BUILD.bazel").open("a") as build:
        build.write('config_setting(name = "gpu", define_values = {"gpu": "1"})\n')

    def fetches_cuda(*arguments: str) -> bool:
        workspace.bazel("build", "--nobuild", *arguments)
        return any(workspace.scratch.glob("output/external/*ingot_cuda"))

    # Its own home, in which any further installation shows.
    home = workspace.scratch / "home"
    (home / "envs").mkdir(parents=True)
    for name in ("bazel", "clang", "libs", "xxhash"):
        for prefix in INGOT_HOME.glob(f"envs/{name}-*"):
            (home / "envs" / prefix.name).symlink_to(prefix)
    before = set((home / "envs").iterdir())
    flags = [f"--repo_env=INGOT_HOME={home}", *(f for f in workspace.flags if "downloader" in f)]
    # The dependencies of any test include Bazel's coverage tool, which is a download.
    queries = {"query": "deps(//scorer/... - tests(//scorer/...))", "cquery": "//scorer/..."}
    for command, expression in queries.items():
        listed = workspace.call(command, *flags, expression)
        assert listed.returncode == 0, listed.stderr
        assert "//scorer:scorer.html" in listed.stdout
    assert set((home / "envs").iterdir()) == before

    assert not fetches_cuda("//scorer:all")
    assert not any(workspace.scratch.glob("output/external/*ingot_oniguruma"))
    assert not any(workspace.scratch.glob("output/external/*ingot_aarch64"))
    assert not fetches_cuda("//examples/hello", "--@rules_ingot//rules:cuda_archs=none")
    assert fetches_cuda("//scorer:all", "--define=gpu=1")
    workspace.expunge()


def test_flags_choose_the_processors(consumer: Workspace) -> None:
    flags = ["--@rules_ingot//rules:cuda_archs=sm_89", "--@rules_ingot//rules:cpu_variants=avx2"]
    consumer.bazel("build", *flags, "//scorer:scorer.ingot", "//scorer:scorer.report.json")
    assert "sm_89" in consumer.ingot("inspect", consumer.output("scorer/scorer.ingot"))
    report = json.loads(consumer.output("scorer/scorer.report.json").read_text())
    targets = {kernel["target"] for kernel in report["provenance"]["kernels"]}
    assert targets == {"avx2", "sm_89", "compute_89"}
    assert "kernels" not in report, "counts of hits must not be an action's output"
