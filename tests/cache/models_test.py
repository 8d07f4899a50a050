"""What an edit to a real model compiles, and what `ingot cache explain` says of it."""

import itertools
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

MODEL = """\
import torch
from torch import nn

SHIFT = torch.tensor([1.0, 2.0, 3.0])

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = nn.Linear(8, 32), nn.Linear(32, 48), nn.Linear(48, 3)

    def forward(self, x):
        x = torch.relu(self.first(x))
        x = torch.tanh(self.second(x))
        return torch.softmax(self.third(x) - SHIFT, dim=1)
"""


def ingot(
    *arguments: str | Path,
    cwd: Path | None = None,
    stdout: int = subprocess.PIPE,
    stderr: int = subprocess.PIPE,
) -> subprocess.CompletedProcess[str]:
    paths = ("INGOT", "INGOT_CACHE_TOOL", "INGOT_CAPTURE_MAIN")
    env = os.environ | {name: os.path.abspath(os.environ[name]) for name in paths}
    command = [env["INGOT"], *arguments]
    return subprocess.run(command, cwd=cwd, env=env, stdout=stdout, stderr=stderr, text=True)


@dataclass
class Build:
    folder: Path
    messages: str

    @property
    def report(self) -> Path:
        return self.folder / "report.json"

    def counts(self) -> dict[str, int]:
        return json.loads(self.report.read_text())["kernels"]

    def sources(self) -> set[str]:
        return {path.read_text() for path in self.folder.glob("dump/*.cc")}


@pytest.fixture(scope="module")
def build(tmp_path_factory: pytest.TempPathFactory):
    cache = tmp_path_factory.mktemp("kernels")

    def run(
        source: str, *more: str, batch: str = "1..64", cpu: str = "avx2", on_terminal: bool = False
    ) -> Build:
        folder = tmp_path_factory.mktemp("build")
        (folder / "model.py").write_text(source)
        model = ["--src", "model.py", "--model", "model:Model", "--entry", "forward(x: f32[B, 8])"]
        flags = ["--dim", f"B={batch}", "--cpu-variant", cpu, "--cache", cache]
        outputs = ["--report", "report.json", "-o", "model.ingot", *more]
        reader, writer = os.openpty() if on_terminal else os.pipe()
        result = ingot("build", *model, *flags, *outputs, cwd=folder, stderr=writer)
        os.write(writer, b"\0")
        messages = b""
        while not messages.endswith(b"\0"):
            messages += os.read(reader, 65536)
        os.close(reader)
        os.close(writer)
        assert result.returncode == 0, messages
        return Build(folder, messages[:-1].decode())

    yield run
    ingot("cache", "stop", "--cache", cache)


@pytest.fixture(scope="module")
def original(build) -> Build:
    return build(MODEL, "--dump=dump", on_terminal=True)


def explain(before: Path, after: Path) -> list[str]:
    result = ingot("cache", "explain", before, after)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def headings(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.startswith(" ")]


def test_a_terminal_is_shown_the_stages_and_the_kernels(original: Build) -> None:
    total = original.counts()["total"]
    *lines, last = re.split(r"[\r\n]+", original.messages.strip())
    counts = [f"{done} of {total} kernels" for done in range(total + 1)]
    shown = ["capture...", "compile...", *counts, "verify...", "pack..."]
    assert lines == [f"ingot: {line}" for line in shown]
    assert f"program miss; kernels: {total} compiled, 0 local hits" in last


def test_a_renamed_and_moved_model_is_a_program_hit(build, original: Build) -> None:
    assert json.loads(original.report.read_text())["program_hit"] is False
    renamed = build("# This moves every line.\n" + MODEL.replace("first", "head"), "--no-verify")
    assert json.loads(renamed.report.read_text())["program_hit"] is True
    assert re.sub(r"\d+\.\d s", "T", renamed.messages) == (
        "ingot: built model.ingot in T (capture T, compile T, pack T); program hit; kernels: "
        f"0 compiled, {original.counts()['total']} local hits, 0 remote hits\n"
    )
    summary = ingot("inspect", renamed.folder / "model.ingot", "--json").stdout
    assert "head.weight" in summary and "first.weight" not in summary


def test_a_new_layer_is_explained_by_its_own_lines(build, original: Build) -> None:
    source = MODEL.replace("super().__init__()", "super().__init__(); self.new = nn.Linear(32, 32)")
    source = source.replace("x = torch.tanh(", "x = self.new(x).sin()\n        x = torch.tanh(")
    heading, *lines = explain(original.report, build(source, "--no-verify").report)
    nodes = list(itertools.takewhile(lambda line: line.startswith(" "), lines))
    assert heading == "The graph differs:" and "= sin(" in nodes[-1]
    assert all(node.startswith("  + ") and node.endswith("model.py:13") for node in nodes)


def test_a_changed_activation_compiles_only_its_kernel(build, original: Build) -> None:
    changed = build(MODEL.replace("torch.tanh", "torch.erf"), "--dump=dump", "--no-verify")
    (new_source,) = changed.sources() - original.sources()
    assert all(new_source.count("erf") > source.count("erf") for source in original.sources())
    total = original.counts()["total"]
    assert total > 3
    assert changed.counts() == {
        "total": total,
        "compiled": 1,
        "local_hits": total - 1,
        "remote_hits": 0,
    }

    graph, removed, added, kernels, kernel = explain(original.report, changed.report)
    assert graph == "The graph differs:"
    assert removed.startswith("  - ") and "= tanh(" in removed
    assert added.startswith("  + ") and "= erf(" in added and added.endswith("model.py:13")
    assert kernels == f"1 of {total} kernels are new:"
    assert kernel.endswith(" for avx2")


def test_guards_constants_and_flags_are_named(build, original: Build) -> None:
    source = "# This moves every line.\n" + MODEL.replace("3.0]", "4.0]")
    lines = explain(
        original.report, build(source, "--no-verify", batch="1..65", cpu="baseline").report
    )
    assert {"Constants differ:", "Guards differ:", "Flags differ:"} <= set(headings(lines))
    assert {"  - forward: B in 1..64", "  + forward: B in 1..65"} <= set(lines)
    assert {"  - --cpu-variant avx2", "  + --cpu-variant baseline"} <= set(lines)
    assert not [line for line in lines if "model.py" in line]


def edited(build: Build, name: str, edit) -> Path:
    """The report, with one of its lists changed."""
    report = json.loads(build.report.read_text())
    report["provenance"][name] = edit(report["provenance"][name])
    report["provenance"]["places"] = []
    path = build.folder / "edited.json"
    path.write_text(json.dumps(report))
    return path


def test_a_tool_is_named(original: Build) -> None:
    older = edited(original, "tools", lambda tools: [*tools[:-1], "torch 1.0"])
    heading, removed, added, _ = explain(older, original.report)
    assert (heading, removed) == ("Tools differ:", "  - torch 1.0")
    assert added.startswith("  + torch 2.")


def test_one_more_node_is_one_line(original: Build) -> None:
    before = edited(original, "graph", lambda _: ["%1 = neg(%0)", "%2 = exp(%1)", "%3 = log(%2)"])
    before = before.rename(original.folder / "before.json")
    graph = ["%1 = abs(%0)", "%2 = neg(%1)", "%3 = exp(%2)", "%4 = sin(%3)"]
    lines = explain(before, edited(original, "graph", lambda _: graph))
    assert lines[1:4] == ["  - %3 = log(%2)", "  + %1 = abs(%0)", "  + %4 = sin(%3)"]


def test_swapped_operands_are_named(original: Build) -> None:
    before = edited(original, "graph", lambda _: ["%2 = sub(%0, %1)"])
    before = before.rename(original.folder / "before.json")
    after = edited(original, "graph", lambda _: ["%2 = sub(%1, %0)"])
    assert explain(before, after)[1:3] == ["  - %2 = sub(%0, %1)", "  + %2 = sub(%1, %0)"]


def test_other_operands_are_named_among_renumbered_and_repeated_nodes(original: Build) -> None:
    def graph(*nodes: str) -> Path:
        return edited(original, "graph", lambda _: ["func(%0, %1) {", *nodes])

    before = graph("%2 = loop(%0) body<s1>", "%3 = weight<0>()", "%4 = sub(%2, %3)", "return(%4)")
    before = before.rename(original.folder / "before.json")
    after = ["%2 = weight<0>() new", "%3 = weight<1>() new", "%4 = loop(%0) body<s2>"]
    after += ["%5 = weight<2>()", "%6 = sub(%5, %4)", "return(%6)"]
    assert explain(before, graph(*after))[1:-1] == [
        "  - %4 = sub(%2, %3)",
        "  + %2 = weight<0>() new (2 times)",
        "  + %6 = sub(%5, %4)",
    ]


def test_no_difference_points_at_the_cache_or_at_ingot(original: Build) -> None:
    assert "evicted" in explain(original.report, original.report)[-1]
    fewer = edited(original, "kernels", lambda kernels: kernels[1:])
    assert "two versions" in explain(fewer, original.report)[-1]


def test_an_explanation_that_cannot_be_written_is_an_error(original: Build) -> None:
    with open("/dev/full", "w") as full:
        result = ingot("cache", "explain", original.report, original.report, stdout=full.fileno())
    assert result.returncode == 1 and "cannot write to standard output" in result.stderr


@pytest.mark.parametrize("name", ["model.ingot", "model.py", "absent.json"])
def test_another_file_is_refused(original: Build, name: str) -> None:
    result = ingot("cache", "explain", original.report, original.folder / name)
    assert result.returncode == 1
    assert name in result.stderr and len(result.stderr.splitlines()) == 1
