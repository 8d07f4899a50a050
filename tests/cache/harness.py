"""Runs the cache's programs as a user would, in private folders and on loopback."""

import contextlib
import hashlib
import http.client
import json
import os
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

TOOL = str(Path(os.environ["INGOT_CACHE_TOOL"]).absolute())
FAKE_COMPILER = str(Path(os.environ["FAKE_COMPILER"]).absolute())
LIBS = Path(os.environ["INGOT_LIBS_ENV"]).resolve().parent
# Turns a hang into a failure. No test measures time.
PATIENCE_SECONDS = 120


def listener_of(path: Path) -> int | None:
    """The process that accepts on a socket, whose path may be too long to use."""
    if not path.exists():
        return None
    folder = os.open(path.parent, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(f"/proc/self/fd/{folder}/{path.name}") != 0:
                return None
            peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return int(struct.unpack("iII", peer)[0])
    finally:
        os.close(folder)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def read_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout is not None
    return str(process.stdout.readline()).strip()


@contextlib.contextmanager
def running(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[str]]:
    options.setdefault("stdout", subprocess.PIPE)
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def kernels(count: int, size: int = 1000, name: str = "k") -> list[str]:
    return [f"{name}{index}:{size}" for index in range(count)]


@dataclass
class Build:
    """What fake_compiler reported, having checked that every kernel had the right bytes."""

    compiled: int
    local_hits: int
    remote_hits: int
    warnings: list[str]

    @staticmethod
    def finish(process: subprocess.Popen[str]) -> "Build":
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == 0, errors
        return Build(**json.loads(output.splitlines()[-1]), warnings=errors.splitlines())

    def assert_warned_once(self, words: str) -> None:
        assert len(self.warnings) == 1 and words in self.warnings[0], self.warnings


@dataclass
class Certificate:
    path: Path
    key: Path

    @staticmethod
    def create(folder: Path) -> "Certificate":
        made = Certificate(folder / "certificate.pem", folder / "key.pem")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        subprocess.run(
            [LIBS / "bin/openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
            + ["-out", made.path, "-keyout", made.key],
            check=True,
            capture_output=True,
        )
        return made


def blob_path(body: bytes) -> str:
    return "/cas/" + hashlib.sha256(body).hexdigest()


@dataclass
class Server:
    url: str
    process: subprocess.Popen[str]

    def connect(self) -> http.client.HTTPConnection:
        address = urlsplit(self.url).netloc
        return http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)

    def request(
        self, method: str, path: str, body: bytes | Iterable[bytes] | None = None, **headers: str
    ) -> tuple[int, bytes]:
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()


class User:
    """A home folder of its own, and so its own settings and cache."""

    def __init__(self, home: Path) -> None:
        home.mkdir(parents=True)
        self.home = home
        self.cache = home / ".cache/ingot/kernels"
        self._settings: dict[str, Any] = {}
        self.environment = {
            "HOME": str(home),
            "PATH": os.defpath,
            "INGOT_CACHE_TOOL": TOOL,
            "INGOT_LIBS_ENV": str(LIBS),
        }

    @property
    def tool_environment(self) -> dict[str, str]:
        return self.environment | {"LD_LIBRARY_PATH": str(LIBS / "lib")}

    def write(self, name: str, text: str) -> Path:
        """Writes a file beside the settings file."""
        path = self.home / ".config/ingot" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def configure(self, **settings: object) -> None:
        self._settings = settings
        self.write("cache.json", json.dumps(settings, default=str))

    def _be_patient_with(self, url: str) -> None:
        """A busy machine may need longer than the defaults, and a retry sleeps.

        A test's own settings stay.
        """
        listed = url.partition("?")[0].rstrip("/")
        remotes = self._settings.get("remotes", {})
        fields = dict.fromkeys(["timeout_seconds", "upload_wait_seconds"], PATIENCE_SECONDS / 2)
        fields |= {"retries": 0} | remotes.get(listed, {})
        self.configure(**self._settings | {"remotes": remotes | {listed: fields}})

    def start_build(
        self,
        names: Sequence[str],
        remote: str = "",
        *,
        directory: str | Path = "",
        threads: int = 2,
        wrapper: Sequence[str | Path] = (),
        **options: Any,
    ) -> subprocess.Popen[str]:
        if url := remote or self._settings.get("remote_url"):
            self._be_patient_with(url)
        return subprocess.Popen(
            [*wrapper, FAKE_COMPILER, directory, remote, str(threads), *names],
            env=self.environment,
            cwd=self.home,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **options,
        )

    def build(self, names: Sequence[str], remote: str = "", **options: Any) -> Build:
        return Build.finish(self.start_build(names, remote, **options))

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [TOOL, *arguments],
            env=self.tool_environment,
            text=True,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
        )

    def succeed(self, *arguments: str | Path) -> str:
        result = self.run(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def stats(self, *arguments: str | Path) -> dict[str, Any]:
        return dict(json.loads(self.succeed("stats", "--json", *arguments)))

    @contextlib.contextmanager
    def daemon(
        self, *flags: str, wrapper: Sequence[str | Path] = ()
    ) -> Iterator[subprocess.Popen[str]]:
        """The daemon as a child of the test, which can then signal it and see it exit."""
        path = self.cache / "ingot.sock"
        path.unlink(missing_ok=True)
        command = [*wrapper, TOOL, "daemon", *flags]
        with running(command, env=self.tool_environment) as process:
            wait_until(lambda: listener_of(path) or process.poll() is not None)
            yield process

    @contextlib.contextmanager
    def serve(self, *flags: str | Path, wrapper: Sequence[str] = ()) -> Iterator[Server]:
        command = [*wrapper, TOOL, "serve", "--dir", self.cache, "--listen", "127.0.0.1:0", *flags]
        with running(command, env=self.tool_environment) as process:
            yield Server(read_line(process).split()[-1], process)

    def stop_daemons(self) -> None:
        """Kills those that this user's builds have started, which is quicker than `stop`."""
        for path in list(self.home.rglob("ingot.sock")):
            if daemon := listener_of(path):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(daemon, signal.SIGKILL)
