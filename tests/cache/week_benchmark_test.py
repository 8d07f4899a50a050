"""Plays week.py with Bazel's cache alone, and with Ingot's behind it. Prints the figures.

Capture, the compile action and Ingot's caches are the real ones. Bazel's part is played here, by
its rule: an action whose inputs are unchanged is skipped, or else looked up on the server.
It fails on different bytes, never on a speed.
"""

import collections
import functools
import hashlib
import http.client
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.cache import week
from tests.cache.fake_http_cache import FakeHttpCache, serve_fake_http_cache
from tests.cache.harness import User, blob_path

DELAY_SECONDS = 0.1
ERROR_RATE = 0.02
RETRIES = 5
COMPILE = os.path.abspath(os.environ["INGOT_COMPILE"])


def capture(folder: Path, model: week.Model) -> bytes:
    (folder / "model.py").write_text(model.source())
    flags = [f"--src={folder}/model.py", f"--import-root={folder}", "--model=model:Model"]
    flags += [f"--out-{name}={folder / name}" for name in ("graph", "weights", "source-map")]
    subprocess.run([sys.executable, "compiler/capture/main.py", *flags, *model.flags()], check=True)
    return (folder / "graph").read_bytes()


class Team:
    """Two machines, and a server of their own."""

    def __init__(self, server: FakeHttpCache, new_user: Callable[[], User], has_ingots: bool):
        self.server, self.has_ingots = server, has_ingots
        self.users = {machine: new_user() for machine in week.MACHINES}
        # By machine and model: the last action's key, and its output.
        self.outputs: dict[str, dict[str, tuple[str, bytes]]] = collections.defaultdict(dict)
        self.counts: collections.Counter[str] = collections.Counter()
        self.seconds = 0.0
        self._chance = random.Random(0)
        server.choose_fault = lambda _: self._delay_or_fail()

    def _delay_or_fail(self) -> str:
        time.sleep(DELAY_SECONDS)
        return "503" if self._chance.random() < ERROR_RATE else ""

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes | None:
        for attempt in range(RETRIES + 1):
            connection = http.client.HTTPConnection("127.0.0.1", self.server.server_port)
            connection.request(method, path, body)
            response = connection.getresponse()
            answer = response.read()
            connection.close()
            if response.status != 503:
                return answer if response.status == 200 else None
            time.sleep(0.1 * 2**attempt)
        return None

    def _compile(self, user: User, graph: bytes) -> bytes:
        (user.home / "graph").write_bytes(graph)
        cache = f"--remote-cache={self.server.url}" if self.has_ingots else "--cache=none"
        done = subprocess.run(
            [COMPILE, "--graph=graph", "--out-code=code", cache],
            cwd=user.home,
            env=user.environment | {"INGOT_CLANG_ENV": os.environ["INGOT_CLANG_ENV"]},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        self.counts["warnings"] += done.stderr.count("\n")
        return (user.home / "code").read_bytes()

    def build(self, event: week.Build, graph: bytes) -> bytes:
        action = "/ac/" + hashlib.sha256(event.name.encode() + graph).hexdigest()
        outputs, user = self.outputs[event.machine], self.users[event.machine]
        if event.name in outputs and outputs[event.name][0] == action:
            return outputs[event.name][1]
        start = time.perf_counter()
        result = self._request("GET", action)
        cached = self._request("GET", result.decode()) if result else None
        code = cached or self._compile(user, graph)
        self.seconds += time.perf_counter() - start
        self.counts["action hits" if cached else "action misses"] += 1
        # Uploads go on in the background, and end before anyone builds again.
        if not cached:
            self._request("PUT", blob_path(code), code)
            self._request("PUT", action, blob_path(code).encode())
            if self.has_ingots:
                self.counts["failed uploads"] += user.run("flush").returncode
        outputs[event.name] = action, code
        return code

    def evict(self) -> None:
        for path in list(self.server.entries)[: len(self.server.entries) // 2]:
            del self.server.entries[path]

    def describe(self) -> str:
        hits, misses = self.counts["action hits"], self.counts["action misses"]
        text = f"{self.seconds:.1f} s; {share(hits, hits + misses)} actions hit"
        if not self.has_ingots:
            return text
        stats = [user.stats() for user in self.users.values()]
        names = ("program_hits", "local_hits", "remote_hits", "compiled")
        programs, local, remote, compiled = (sum(each[name] for each in stats) for name in names)
        kernels = local + remote + compiled
        return (
            f"{text}; of the rest, {share(programs, misses)} programs, and "
            f"{share(local + remote, kernels)} kernels, {remote} of them from the server; "
            f"{self.counts['warnings']} warnings, {self.counts['failed uploads']} failed uploads"
        )


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})"


def test_week(
    new_user: Callable[[], User], tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    graph_of = functools.cache(functools.partial(capture, tmp_path))
    with serve_fake_http_cache() as first, serve_fake_http_cache() as second:
        teams = alone, both = Team(first, new_user, False), Team(second, new_user, True)
        for event in week.events():
            if isinstance(event, week.Build):
                graph = graph_of(event.model)
                assert alone.build(event, graph) == both.build(event, graph)
            for team in teams:
                if isinstance(event, week.Clean):
                    team.outputs[event.machine].clear()
                elif isinstance(event, week.Evict):
                    team.evict()
        with capsys.disabled():
            print(f"\nBazel's cache alone: {alone.describe()}\nWith Ingot's: {both.describe()}")
            print(f"Time saved in compile actions: {1 - both.seconds / alone.seconds:.0%}")
            print(f"Load average: {os.getloadavg()[1]:.1f}, on {os.cpu_count()} cores")
