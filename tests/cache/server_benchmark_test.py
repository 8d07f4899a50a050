"""Our server's throughput beside nginx's, with 64 clients. Prints the figures.

It fails on a wrong answer or an error, never on a speed.
"""

import re
import statistics
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests.cache import peers
from tests.cache.harness import FAKE_COMPILER, User, blob_path

ROUNDS = 3
BLOBS = 200

ROTATE_PATHS = """
local requests, position = {{}}, 0
function init()
  for path in io.lines("{paths}") do table.insert(requests, wrk.format("GET", path)) end
end
function request()
  position = position % #requests + 1
  return requests[position]
end
"""


def requests_per_second(url: str, script: Path) -> float:
    command = [*peers.debian_program("wrk"), "-t1", "-c64", "-d3s", "--timeout=10s"]
    report = subprocess.check_output([*command, "-s", str(script), url], text=True)
    assert "errors" not in report and "Non-2xx" not in report, report
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


@pytest.mark.parametrize("size", [1 << 10, 16 << 10, 1 << 20])
def test_downloads(
    user: User, tmp_path: Path, size: int, capsys: pytest.CaptureFixture[str]
) -> None:
    # Machine code, so that it compresses as real entries do.
    code = Path(FAKE_COMPILER).read_bytes()[200_000:] * 8
    blobs = [code[index * 1000 :][:size] for index in range(BLOBS)]
    assert len(blobs[-1]) == size
    (tmp_path / "paths").write_text("\n".join(map(blob_path, blobs)))
    script = tmp_path / "rotate.lua"
    script.write_text(ROTATE_PATHS.format(paths=tmp_path / "paths"))

    with user.serve() as server, peers.nginx(tmp_path) as nginx:
        urls = [server.url, nginx]
        for address, blob in [(url + blob_path(blob), blob) for url in urls for blob in blobs]:
            urllib.request.urlopen(urllib.request.Request(address, blob, method="PUT")).close()
            with urllib.request.urlopen(address) as response:
                assert response.read() == blob
        rounds = [[requests_per_second(url, script) for url in urls] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    with capsys.disabled():
        print(f"\nGET {size:>8} B: ours {ours:.0f}/s, nginx {theirs:.0f}/s, {ours / theirs:.2f}x")
