"""The ways in which a workspace can depend on one release archive."""

import base64
import functools
import hashlib
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Release:
    archive: Path
    scratch: Path

    @property
    def name(self) -> str:
        return self.archive.name.removesuffix(".tar.gz")

    def unpack(self, folder: Path) -> Path:
        with tarfile.open(self.archive) as archive:
            archive.extractall(folder, filter="data")
        return folder / self.name

    @functools.cached_property
    def tree(self) -> Path:
        return self.unpack(self.scratch / "unpacked")

    def _archive_arguments(self) -> str:
        digest = base64.b64encode(hashlib.sha256(self.archive.read_bytes()).digest()).decode()
        return (
            f'urls = ["{self.archive.as_uri()}"], strip_prefix = "{self.name}", '
            f'integrity = "sha256-{digest}"'
        )

    def archive_override(self) -> str:
        return f'archive_override(module_name = "rules_ingot", {self._archive_arguments()})\n'

    def http_archive(self) -> str:
        return (
            'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\n'
            f'http_archive(name = "rules_ingot", {self._archive_arguments()})\n'
        )

    def git_override(self, folder: Path, unbuilt: str) -> str:
        """Makes a repository in which the workspace must build the tools that match `unbuilt`."""
        repository = self.unpack(folder)
        for tool in repository.glob(f"rules/prebuilt/{unbuilt}"):
            tool.unlink()
        git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@invalid"]
        for command in ("init --quiet", "add --all", "commit --quiet --no-gpg-sign -m Release"):
            subprocess.run([*git, *command.split()], check=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        return (
            'git_override(module_name = "rules_ingot", '
            f'remote = "{repository.as_uri()}", commit = "{commit}")\n'
        )
