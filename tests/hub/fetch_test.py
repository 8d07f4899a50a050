"""The download, as the repository rule runs it."""

import hashlib
import json
import subprocess
import sys

import pytest

from tests.capture.commands import ROOT
from tests.hub.mock_hub import COMMIT, NAME, TOKEN, serving

WANTED = {"config.json": b"{}", "model.safetensors": b"new", "a b/c's.json": b"[]"}
FILES = WANTED | {"pytorch_model.bin": b"old", "a:b.json": b"", "docs/BUILD": b""}
PINS = {name: hashlib.sha256(content).hexdigest() for name, content in WANTED.items()}


@pytest.fixture
def hub(tmp_path):
    with serving(FILES, tmp_path / "home") as server:
        yield server


@pytest.fixture
def fetch(hub, tmp_path_factory):
    """Returns what it reported and the folder of the files, or else its message."""

    def run(env=None, **attributes):
        out = tmp_path_factory.mktemp("repository")
        request = {"repo_id": NAME, "revision": "main", "folder": "", "files": [], "sha256": {}}
        (out / "request").write_text(json.dumps(request | attributes))
        command = [sys.executable, "-I", "-B", ROOT / "compiler/capture/fetch_main.py"]
        command += ["--out=.", "--request=request"]
        env = hub.env | (env or {})
        result = subprocess.run(command, cwd=out, env=env, capture_output=True, text=True)
        assert TOKEN not in result.stdout + result.stderr
        if result.returncode:
            (message,) = result.stderr.splitlines()
            return message
        fetched = json.loads(result.stdout)
        return fetched, out / fetched["snapshot"]

    return run


def test_it_pins_one_format_and_then_needs_no_hub(hub, fetch):
    fetched, folder = fetch()
    assert (fetched["commit"], fetched["sha256"]) == (COMMIT, PINS)
    assert {name: (folder / name).read_bytes() for name in WANTED} == WANTED
    assert not [path for path in hub.requests if "pytorch_model" in path]
    hub.requests.clear()
    assert fetch(revision=COMMIT, sha256=PINS, files=["*.json"])[0] == fetched
    assert fetch({"HF_HUB_OFFLINE": "1"})[0] == fetched
    assert hub.requests == []


def test_a_pattern_adds_to_the_pinned_files(fetch):
    fetched, folder = fetch(revision="v1", sha256={"config.json": ""}, files=["*.bin"])
    assert list(fetched["sha256"]) == ["config.json", "pytorch_model.bin"]
    assert (folder.parents[1] / "refs/v1").read_text() == COMMIT


def test_other_bytes_are_refused(hub, fetch):
    hub.files["model.safetensors"] = b"changed"
    message = fetch(revision=COMMIT, sha256=PINS)
    assert message.startswith("model.safetensors of") and PINS["model.safetensors"] in message
    assert hashlib.sha256(b"changed").hexdigest() in message


def test_a_folder_is_copied_and_checked(hub, fetch, tmp_path):
    (tmp_path / "config.json").write_bytes(b"{}")
    pinned = {"folder": str(tmp_path), "sha256": {"config.json": PINS["config.json"]}}
    fetched, folder = fetch(revision=COMMIT, **pinned)
    (tmp_path / "config.json").write_bytes(b"edited")
    assert (fetched["commit"], (folder / "config.json").read_bytes()) == (COMMIT, b"{}")
    assert "is pinned to" in fetch(**pinned)
    assert "has no a b/c's.json, model.safetensors" in fetch(folder=str(tmp_path), sha256=PINS)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"env": {"HF_TOKEN": ""}}, "if it is private, set HF_TOKEN"),
        ({"env": {"HF_HUB_OFFLINE": "1"}}, "unset HF_HUB_OFFLINE"),
        ({"revision": "v2"}, "has no revision 'v2'"),
        ({"revision": "../v1"}, "is not a commit, a tag or a branch"),
        ({"repo_id": "acme/tiny/main"}, "write it as org/name"),
        ({"files": ["*.gguf"]}, "has no file like '*.gguf'"),
        ({"files": ["docs/*"]}, "cannot use a file named 'docs/BUILD'"),
        ({"sha256": {"../x": ""}}, "cannot use a file named '../x'"),
        ({"sha256": {"vocab.txt": ""}}, "has no vocab.txt at main"),
        ({"folder": "absent"}, "there is no folder absent"),
    ],
    ids=str,
)
def test_a_mistake_gets_one_line(fetch, attributes, words):
    assert words in fetch(**attributes)


def test_an_error_that_quotes_a_secret_is_shown_without_it(hub, fetch):
    hub.is_broken = True
    assert "*** in Bearer *** at http://cdn/f)" in fetch({"HF_DEBUG": "1"})
