"""Models of the Hub, and other repositories' files, from MODULE.bazel to a passing parity test."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from workspace import Workspace

from tests.hub.mock_hub import COMMIT, NAME, TOKEN, serving

FILES = {"config.json": b"2", 'a "b"/$(c).json': b"3", "model.safetensors": b"5"}
DECLARATIONS = f"""
hub = use_extension("@rules_ingot//rules:extensions.bzl", "hub")
hub.model(name = "mine", repo_id = "acme/mine", folder = "models/mine")
hub.model(
    name = "tiny",
    repo_id = "{NAME}",
)
use_repo(hub, "mine", "tiny")
"""
MODEL = f"""
from pathlib import Path
from huggingface_hub import hf_hub_download

here = Path(__file__).resolve().parent
paths = [hf_hub_download("{NAME}", name) for name in {list(FILES)}]
paths += [hf_hub_download("acme/mine", "config.json"), "from_hub/own.txt"]
paths += [here / name for name in ("model.safetensors", "tiny/config.json", "mine/config.json")]
assert "".join(Path(path).read_text() for path in paths) == "23579527"

def build():
    return lambda x: x + 1
"""


@pytest.fixture(scope="module")
def hub(consumer: Workspace) -> Iterator[Any]:
    module, env = (consumer.folder / "MODULE.bazel").read_text(), consumer.env
    consumer.write("MODULE.bazel", module + DECLARATIONS)
    consumer.write("models/mine/config.json", "7")
    with serving(FILES | {"pytorch_model.bin": b""}, consumer.scratch / "hf") as server:
        consumer.env = env | server.env
        yield server
    consumer.write("MODULE.bazel", module)
    consumer.env = env


def holders_of_the_token(*paths: Path) -> str:
    command = ["grep", "-rlsF", "--", TOKEN, *paths]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_from_a_name_to_a_tested_program(consumer: Workspace, hub: Any) -> None:
    first = consumer.bazel("build", "@tiny//:model.safetensors")
    (pins,) = re.findall(r"@tiny is not pinned.*?\n(.*?    },\n)", first.stderr, re.DOTALL)
    assert COMMIT in pins and "pytorch_model.bin" not in pins
    consumer.replace("MODULE.bazel", f'"{NAME}",\n', f'"{NAME}",\n{pins}')
    hub.requests.clear()

    consumer.write("from_hub/own.txt", "9")
    data = ["@tiny", "@mine//:config.json", "own.txt"]
    consumer.declare("from_hub", MODEL, data=data, cpu_variants=["baseline"])
    consumer.replace(
        "from_hub/BUILD.bazel", '"torch_export"', '"torch_export", "torch_parity_test"'
    )
    with (consumer.folder / "from_hub/BUILD.bazel").open("a") as build:
        build.write('torch_parity_test(name = "test", export = ":model")\n')
    second = consumer.bazel("test", "//from_hub:test")
    assert "1 test passes" in second.stdout
    assert "@tiny is not pinned" not in second.stderr and "not verified" not in second.stderr
    assert hub.requests == []

    assert TOKEN not in f"{first} {second}"
    output = consumer.scratch / "output"
    logs = [path for path in output.iterdir() if path.is_file()]
    assert holders_of_the_token(consumer.folder, *logs, *output.glob("external/*~hub~*")) == ""


def test_an_error_names_the_users_own_files(consumer: Workspace, hub: Any) -> None:
    source = "import pathlib\n(pathlib.Path(__file__).parent / 'config.json').read_text()\n"
    consumer.declare("namesakes", source, data=["@tiny", "@mine"])
    assert consumer.attempt("build", "//namesakes:model.ingot").messages() == [
        "//namesakes:model: namesakes/model.py:2: this line reads namesakes/config.json, which is"
        " not declared; add it to `data`, or open namesakes/mine/config.json or"
        " namesakes/tiny/config.json [declaration]"
    ]


def test_an_unpinned_folder_is_followed(consumer: Workspace, hub: Any) -> None:
    before = consumer.bazel("build", "@mine").stderr
    consumer.write("models/mine/vocab.txt", "")
    assert "vocab.txt" not in before and "vocab.txt" in consumer.bazel("build", "@mine").stderr
