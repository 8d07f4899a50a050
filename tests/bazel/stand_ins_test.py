"""When tools/bazel takes its stand-ins. The registries here are on loopback, or are folders."""

import json
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from workspace import INGOT_HOME, QUICK_JIT, ROOT, users_environment

NOTICE = "ingot: using stand-ins"
MODULE = 'bazel_dep(name = "platforms", version = "1")\n'


@dataclass
class Project:
    """A workspace, and a home in which the wrapper remembers nothing yet."""

    folder: Path
    home: Path

    def bazel(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
        startup = ["--nohome_rc", "--output_base", str(self.folder.parent / "output"), QUICK_JIT]
        return subprocess.run(
            [ROOT / "tools/bazel", *startup, *arguments],
            cwd=self.folder,
            env=users_environment() | {"INGOT_HOME": str(self.home)} | variables,
            capture_output=True,
            text=True,
        )

    def use_registry(self, url: str) -> None:
        (self.folder / ".bazelrc").write_text(f"common --lockfile_mode=off --registry={url}\n")

    def uses_stand_ins(self, *flags: str) -> bool:
        result = self.bazel("query", *flags, "@platforms//:all")
        assert result.returncode == 0, result.stderr
        uses = "//:from_the_registry" not in result.stdout
        assert result.stderr.count(NOTICE) == int(uses)
        return uses


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Project]:
    scratch = tmp_path_factory.mktemp("stand_ins")
    project = Project(scratch / "workspace", scratch / "home")
    project.folder.mkdir()
    project.home.mkdir()
    (project.home / "envs").symlink_to(INGOT_HOME / "envs")
    (project.folder / "MODULE.bazel").write_text(MODULE)
    (project.folder / "WORKSPACE.bzlmod").touch()
    yield project
    assert NOTICE not in project.bazel("shutdown").stderr


@pytest.fixture
def project(shared_project: Project) -> Project:
    shutil.rmtree(shared_project.home / "registry", ignore_errors=True)
    return shared_project


@pytest.fixture
def dead_registry() -> Iterator[str]:
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{port.getsockname()[1]}"


@pytest.fixture(scope="module")
def live_registry(tmp_path_factory: pytest.TempPathFactory) -> str:
    """Has an empty module for each that Bazel's own rules ask for."""
    registry = tmp_path_factory.mktemp("registry")
    (registry / "bazel_registry.json").write_text("{}")
    built_in = next(INGOT_HOME.glob("envs/bazel-*/share/bazel/install/*/embedded_tools"))
    text = (built_in / "MODULE.bazel").read_text() + MODULE
    text += 'bazel_dep(name = "platforms", version = "0.0.7")'  # For @local_config_platform.
    for name, version in re.findall(r'bazel_dep\(name = "(\w+)", version = "(.*?)"', text):
        folder = registry / "modules" / name / version
        folder.mkdir(parents=True)
        (folder / "MODULE.bazel").write_text(f'module(name = "{name}", version = "{version}")')
        (folder / "BUILD").write_text('filegroup(name = "from_the_registry")')
        (folder / "source.json").write_text(json.dumps({"type": "local_path", "path": str(folder)}))
    return registry.as_uri()


def test_a_registry_that_answers_is_used(project: Project, live_registry: str) -> None:
    project.use_registry(live_registry)
    assert not project.uses_stand_ins()


def test_an_unreachable_registry_is_asked_again_later(
    project: Project, dead_registry: str, live_registry: str
) -> None:
    project.use_registry(dead_registry)
    assert project.uses_stand_ins()
    project.use_registry(live_registry)
    assert project.uses_stand_ins()
    (record,) = project.home.glob("registry/*")
    os.utime(record, (0, 0))
    assert not project.uses_stand_ins()


def test_a_registry_on_the_command_line_counts(project: Project, dead_registry: str) -> None:
    project.use_registry((project.folder / "empty").as_uri())
    (project.folder / "empty").mkdir(exist_ok=True)
    # A registry that lacks a module has still been reached.
    lacking = project.bazel("query", "@platforms//:all")
    assert "not found in registries" in lacking.stderr and NOTICE not in lacking.stderr
    assert project.uses_stand_ins("--registry", dead_registry)


def test_the_user_can_refuse_them(project: Project, dead_registry: str) -> None:
    project.use_registry(dead_registry)
    once = "--http_connector_attempts=1"
    result = project.bazel("query", once, "@platforms//:all", INGOT_STAND_INS="0")
    assert "Error accessing registry" in result.stderr and NOTICE not in result.stderr


def test_later_bazels_never_get_them(project: Project, tmp_path: Path) -> None:
    """Bazel is played by a script that prints its arguments, and reaches no registry."""
    bazel = tmp_path / "bazel"
    bazel.write_text('#!/bin/sh\necho bazel 8.7.0\nprintf "%s\\n" "$@"\nexit 32\n')
    bazel.chmod(0o755)
    result = project.bazel("run", "two words", BAZEL_REAL=str(bazel))
    assert result.stdout.splitlines()[-2:] == ["run", "two words"]
    assert "--bazelrc" not in result.stdout and not result.stderr
