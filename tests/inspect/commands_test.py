"""`ingot inspect` and `ingot bench`, through the targets that the rule declares."""

import json
import os
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

HERE = Path("tests/inspect").absolute()
ODD_NAME = '<b id="odd">&amp;\\N</script>'
SIZES = ["--dim", "B=2", "--dim", "T=30", "--seconds", "0"]


def run(*command, fails=False, **variables):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails else done.stdout


def inspect(*flags, **options):
    return run(HERE / "net.inspect", *flags, **options)


def bench(*flags, **options):
    return run(HERE / "net.bench", *flags, **options)


def line_of(comment):
    lines = (HERE / "net.py").read_text().splitlines()
    number = next(i for i, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))
    return f"tests/inspect/net.py:{number}"


@pytest.fixture(scope="module")
def described():
    return json.loads(inspect("--json"))


def test_the_file_alone_has_the_module_tree_and_no_source_lines():
    text = run(os.environ["INGOT"], "inspect", HERE / "net.ingot")
    for words in ["blocks.1.down: Linear", "unused: Identity", "T in 1..100", "baseline, sm_80"]:
        assert words in text
    assert b"net.py" not in (HERE / "net.ingot").read_bytes()


def test_modules_count_their_parameters(described):
    modules = {module["name"]: module for module in described["modules"]}
    assert modules["blocks.0.up"] == {"name": "blocks.0.up", "class": "Linear", "parameters": 8320}
    assert modules["blocks"]["parameters"] == 2 * (8320 + 8256 + 128)
    assert modules[ODD_NAME]["parameters"] == 130


def test_scratch_follows_the_sizes():
    def scratch(length):
        text = inspect("--json", "--dim", "B=8", "--dim", f"T={length}")
        return json.loads(text)["entries"][0]["variants"][0]["cpu"]["most_scratch"]["bytes"]

    hidden = 8 * 50 * 128 * 4
    assert hidden <= scratch(100) - scratch(50) <= 3 * hidden


def test_the_graph_by_module_has_each_distinct_module_once():
    flat, by_module = inspect("--graph", "flat"), inspect("--graph", "modules")
    assert (flat.count("func<"), flat.count("matmul("), flat.count("call<")) == (1, 6, 0)
    assert by_module.count("matmul(") == 4
    assert by_module.count("Block, for") == 1
    assert "Block, for blocks.0, blocks.1\n" in by_module


def test_the_ir_after_each_pass():
    passes = [line.split() for line in inspect("--passes").splitlines()]
    assert passes[0] == ["0", "inline_calls"]
    assert "matmul_panels" not in inspect("--after", "inline_calls")
    assert "matmul_panels" in inspect("--after", passes[-1][0])
    assert "matmul_panels" in inspect("--after", "use_panels")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_steps_name_their_modules_and_lines(described, device):
    steps = described["entries"][0]["variants"][0][device]["steps"]
    for block in ("blocks.0", "blocks.1"):
        for name in ("up", "norm"):
            charged = [step for step in steps if step["module"] == f"{block}.{name}"]
            assert charged
            assert all(line_of(name) in step["lines"] for step in charged)
    assert any(step["module"] == "summary.cell" for step in steps)
    assert steps[0]["name"] in inspect("--steps", "--device", device)
    source = inspect("--kernel", "0", "--device", device)
    assert source == described[device]["prelude"] + described[device]["kernels"][0]["source"]


def test_each_kernel_has_the_time_that_its_work_needs():
    profile = json.loads(bench(*SIZES, "--json"))
    rates, rows = profile["limits"], 2 * 30
    (up,) = (kernel for kernel in profile["kernels"] if kernel["name"].endswith("add_max"))
    operations = up["arithmetic_seconds"] * rates["operations_per_second"]
    assert operations == pytest.approx(2 * (2 * rows * 64 * 128))
    floats = rows * 64 + 64 * 128 + 128 + rows * 128
    assert up["memory_seconds"] * rates["bytes_per_second"] == pytest.approx(2 * 4 * floats)


def test_times_add_up_and_the_trace_nests(tmp_path):
    profile = json.loads(bench(*SIZES, "--json", "--trace", tmp_path / "trace"))
    seconds = {module["name"]: module["seconds"] for module in profile["modules"]}
    assert seconds[""] == pytest.approx(sum(kernel["seconds"] for kernel in profile["kernels"]))
    assert seconds["blocks"] == pytest.approx(seconds["blocks.0"] + seconds["blocks.1"])
    assert seconds["unused"] == 0 < seconds["blocks.1.down"]

    stack, paths, last = [], [], 0
    for event in json.loads((tmp_path / "trace").read_text())["traceEvents"]:
        assert event["ts"] >= last
        last = event["ts"]
        if event["ph"] == "E":
            assert stack.pop() == event["name"]
            continue
        paths += [stack.copy()] if event["cat"] == "kernel" else []
        stack.append(event["name"])
    assert not stack
    assert len(paths) == sum(step["runs"] for step in profile["steps"])
    assert ["Net", "blocks", "blocks.1", "blocks.1.down"] in paths


def test_names_stay_text_in_the_page(tmp_path):
    stand_in = tmp_path / "dot"
    stand_in.write_text('#!/bin/sh\nshift 2\nfor file; do echo "<svg></svg>" >"$file.svg"; done\n')
    stand_in.chmod(0o755)
    bench(*SIZES, "--html", tmp_path / "page", PATH=f"{tmp_path}:{os.environ['PATH']}")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed((tmp_path / "page").read_text())
    assert ODD_NAME in texts
    assert "b" not in tags
    assert "svg" in tags


@pytest.mark.parametrize(
    ("command", "flags", "words"),
    [
        (inspect, ["--after", "polish"], "no pass 'polish'"),
        (inspect, ["--kernel", "99"], "no kernel '99'"),
        (inspect, ["--dim", "T"], "not like T=120"),
        (inspect, ["--html", HERE / "net.ingot"], "is an input"),
        (bench, ["--dim", "B=1"], "needs --dim T=SIZE"),
        (bench, ["--dim", "B=1", "--dim", "T=101"], "T in 1..100"),
    ],
)
def test_mistakes_are_explained(command, flags, words):
    assert words in command(*flags, fails=True)


def test_another_source_map_is_refused(tmp_path):
    (tmp_path / "map").write_text('{"places": [""], "node_places": [0]}')
    command = os.environ["INGOT"], "inspect", HERE / "net.ingot", "--source-map", tmp_path / "map"
    assert "of another program" in run(*command, fails=True)
