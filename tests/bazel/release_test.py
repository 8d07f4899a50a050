"""What the archive and the wheel hold."""

import json
import re
import sys
import zipfile
from pathlib import Path

import pytest
from release import Release
from workspace import ROOT

sys.path.append(str(ROOT))
from tools.package.wheel import write_wheel


@pytest.fixture(scope="module")
def wheel(release: Release, tmp_path_factory: pytest.TempPathFactory) -> zipfile.Path:
    return zipfile.Path(write_wheel(release.tree, tmp_path_factory.mktemp("wheel")))


def included_packages(tree: Path) -> set[str]:
    """The packages of the pinned Python's environment whose headers the release's C++ includes."""
    sources = [
        path
        for folder in ("cache", "compiler", "runtime", "tools")
        for path in (tree / folder).rglob("*")
    ]
    text = "".join(path.read_text() for path in sources if path.suffix in (".cc", ".h"))
    headers = {f"include/{name}" for name in re.findall(r"#include <(.*)>", text)}
    records = [json.loads(path.read_text()) for path in Path(sys.prefix).glob("conda-meta/*.json")]
    return {record["name"] for record in records if headers & set(record["files"])}


def test_the_notices_name_every_library_that_the_tools_include(release: Release) -> None:
    notices = (release.tree / "NOTICES").read_text()
    sections = {text.split()[0]: text for text in notices.split("=" * 80 + "\n")[1:]}
    included = included_packages(release.tree)
    assert {"cli11", "nlohmann_json"} <= included <= set(sections)
    assert "Yann Collet" in sections["xxhash"]
    assert "Niels Lohmann" in sections["nlohmann_json"]


def test_the_wheel_has_the_notices(release: Release, wheel: zipfile.Path) -> None:
    for name in ("LICENSE", "NOTICES"):
        (licence,) = wheel.glob(f"*.dist-info/licenses/{name}")
        assert licence.read_bytes() == (release.tree / name).read_bytes()


def test_neither_has_tests(release: Release, wheel: zipfile.Path) -> None:
    for tree in (release.tree, wheel):
        code = [path for path in tree.rglob("*") if path.suffix in (".cc", ".h", ".py")]
        framework = re.compile(r"^(import pytest|#include <gtest)", re.MULTILINE)
        assert len(code) > 100
        assert [str(path) for path in code if framework.search(path.read_text())] == []
        assert [str(path) for path in code if path.stem.endswith("_test")] == []
        assert not (tree / "tests").exists()
