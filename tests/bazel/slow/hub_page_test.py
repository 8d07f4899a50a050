"""The examples of docs/hub.md, with the published model, in another workspace."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from workspace import ROOT, Workspace

PAGE = (ROOT / "docs/hub.md").read_text()


def arguments_after(start: str) -> list[str]:
    """Those of the page's command that starts so."""
    (rest,) = re.findall(rf"^{start} (.*)", PAGE.replace("\\\n", ""), re.MULTILINE)
    return shlex.split(rest, comments=True)


@pytest.fixture(scope="module")
def search(consumer: Workspace) -> Workspace:
    files = dict(re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
    files["MODULE.bazel"] = (consumer.folder / "MODULE.bazel").read_text() + files["MODULE.bazel"]
    for name, text in files.items():
        consumer.write(name, text)
    return consumer


def test_the_binary_runs_alone(search: Workspace, tmp_path: Path) -> None:
    texts = arguments_after("bazel run //search:score --")
    printed = search.bazel("run", "//search:score", "--", *texts).stdout
    assert f"# Prints {printed.strip()}." in PAGE
    copy = shutil.copy(search.output("search/score"), tmp_path)
    assert subprocess.check_output([copy, *texts], cwd=tmp_path, env={}, text=True) == printed
    assert "1 test passes" in search.bazel("test", *arguments_after("bazel test")).stdout


def test_what_int8_costs(search: Workspace) -> None:
    script = [sys.executable, *arguments_after("python")]
    subprocess.run(script, cwd=search.folder, env=search.env, check=True)
    target = "//search:reranker.compare"
    report = search.bazel("run", target, *arguments_after(f"bazel run {target}")).stdout
    (percent,) = re.findall(r"output_0: error (\S+)%", report)
    assert 0 < float(percent) < 2


def test_without_bazel(search: Workspace) -> None:
    search.ingot("build", *arguments_after("ingot build"), f"--cache={search.kernel_cache}")
    assert "quantized to int8" in search.ingot("inspect", "reranker.ingot")
