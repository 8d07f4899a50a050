"""Installs, starts and stops other people's programs that speak Bazel's cache protocols."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.cache.harness import LIBS, running, wait_until

REPOSITORY = Path(__file__).resolve().parents[2]
BUILDGRID_VERSION = "0.9.1"

NGINX_CONFIGURATION = """
daemon off;
{user}
worker_processes auto;
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
  access_log off;
  sendfile on;
  tcp_nopush on;
  keepalive_requests 1000000;
  client_max_body_size 0;
  client_body_temp_path temporary;
  fastcgi_temp_path temporary;
  proxy_temp_path temporary;
  scgi_temp_path temporary;
  uwsgi_temp_path temporary;
  server {{
    listen 127.0.0.1:{port};
    root files;
    dav_methods PUT;
    create_full_put_path on;
  }}
}}
"""

BUILDGRID_CONFIGURATION = """
server:
  - !channel
    address: "127.0.0.1:{port}"
    insecure-mode: true
authorization:
  method: none
monitoring:
  enabled: false
thread-pool-size: 100
storages:
  - !lru-storage &storage
    size: 256M
caches:
  - !lru-action-cache &actions
    storage: *storage
    max-cached-refs: 10000
instances:
  - name: team/main
    services:
      - !cas
        storage: *storage
      - !bytestream
        storage: *storage
      - !action-cache
        cache: *actions
"""


def _installed(name: str, install: Callable[[Path], None]) -> Path:
    """A folder beside the pinned environments, which `install` fills on first need."""
    prefix = LIBS.with_name(name)
    if not (prefix / "installed").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir()
        install(prefix)
        (prefix / "installed").touch()
    return prefix


def _unpack_debian_packages(prefix: Path) -> None:
    """Needs no root and starts no service. conda-forge's nginx has no WebDAV."""
    (prefix / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={prefix}/lists", f"-oDir::Cache={prefix}"]
    subprocess.run([*apt, "update"], check=True)
    packages = ["nginx", "wrk", "libluajit-5.1-2"]
    subprocess.run([*apt, "download", *packages], cwd=prefix, check=True)
    for package in prefix.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, prefix], check=True)


def debian_program(name: str) -> list[str | Path]:
    """The command that runs nginx or wrk."""
    if found := shutil.which(name):
        return [found]
    usr = _installed("cache-peers", _unpack_debian_packages) / "usr"
    return ["env", f"LD_LIBRARY_PATH={usr}/lib/x86_64-linux-gnu", next(usr.glob(f"*bin/{name}"))]


def _install_buildgrid(prefix: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    requirement = f"buildgrid=={BUILDGRID_VERSION}"
    subprocess.run([prefix / "bin/pip", "install", "--quiet", requirement], check=True)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def _listening(command: list[str | Path], port: int) -> Iterator[None]:
    with running(command, stdout=None) as process:

        def is_up() -> bool:
            assert process.poll() is None, f"{command} exited"
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        wait_until(is_up)
        yield


@contextlib.contextmanager
def nginx(folder: Path) -> Iterator[str]:
    """A WebDAV server of `folder / "files"`. Gives its URL."""
    port = _free_port()
    (folder / "files").mkdir(parents=True)
    user = "user root;" if os.geteuid() == 0 else ""  # Or its workers could not use the folder.
    (folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port, user=user))
    flags = ["-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    with _listening([*debian_program("nginx"), *flags], port):
        yield f"http://127.0.0.1:{port}"


@contextlib.contextmanager
def buildgrid(folder: Path) -> Iterator[str]:
    """A gRPC cache in memory. Gives its URL."""
    port = _free_port()
    configuration = folder / "buildgrid.yml"
    configuration.write_text(BUILDGRID_CONFIGURATION.format(port=port))
    prefix = _installed(f"buildgrid-{BUILDGRID_VERSION}", _install_buildgrid)
    with _listening([prefix / "bin/bgd", "server", "start", configuration], port):
        yield f"grpc://127.0.0.1:{port}/team/main"


@contextlib.contextmanager
def bazel(workspace: Path) -> Iterator["Bazel"]:
    started = Bazel(workspace)
    try:
        yield started
    finally:
        started.run("clean", "--expunge")


class Bazel:
    """The pinned Bazel, with a server of its own for `workspace`."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace

    def run(self, *arguments: str) -> str:
        """Returns Bazel's messages."""
        # With it, Bazel would take itself for a test's child and move its output root.
        environment = {name: value for name, value in os.environ.items() if name != "TEST_TMPDIR"}
        result = subprocess.run(
            [REPOSITORY / "tools/bazel", *arguments],
            cwd=self.workspace,
            env=environment,
            text=True,
            capture_output=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stderr
