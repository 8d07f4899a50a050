"""Functions of the IR whose sizes depend on tensor values, each beside the same in PyTorch."""

import json
import re
from types import SimpleNamespace

import pytest
import torch

import ingot

ANY = f"0..{2**40}"
WEIGHT = torch.arange(15.0).reshape(3, 5).cos()

HALVE = f"""
func<s0 in 1..64, late s1 in 0..64, late s2 in {ANY}, late s3 in 0..64>(%0: f32[s0]) {{
  %1 = fill() "1" : bool[]
  %2 = fill() "0" : f32[0]
  %3, %4 = while(%1, %0, %2) : f32[s1], f32[s2] {{
    body(%5: f32[s1], %6: f32[s2])
    %7 = slice<0, 0, 1>(%5) : f32[1]
    %8 = concat<0>(%6, %7) : f32[s2 + 1]
    %9 = size<floordiv(s1, 2)>() : i64[]
    %10 = extent(%9) : bool[s3, 0]
    %11 = slice<0, s1 - s3, 1>(%5) : f32[s3]
    %12 = size<lt(0, s3)>() : i64[]
    %13 = cast(%12) : bool[]
    return(%13, %11, %8)
  }}
  return(%4)
}}"""


def halve(x):
    firsts = []
    while len(x):
        firsts.append(x[0])
        x = x[len(x) - len(x) // 2 :]
    return [torch.stack(firsts)]


# A list that grows inside a branch and an inner loop, which has a late count.
REPEAT = f"""
func<s0 in 0..9999, late s1 in {ANY}, late s2 in {ANY}, late s3 in {ANY}, late s4 in {ANY}>\
(%0: i64[s0]) {{
  %1 = fill() "0" : i64[0, 2]
  %2 = loop<s0>(%1) : i64[s1, 2] {{
    body<s5>(%3: i64[s1, 2])
    %4 = slice<0, s5, 1>(%0) : i64[1]
    %5 = reshape(%4) : i64[]
    %6 = fill() "0" : i64[]
    %7 = le(%6, %5) : bool[]
    %8 = if(%7) : i64[s2, 2] {{
      body()
      %9 = extent(%5) : bool[s3, 0]
      %10 = loop<s3>(%3) : i64[s4, 2] {{
        body<s6>(%11: i64[s4, 2])
        %12 = size<s4 * s3 + s6>() : i64[]
        %13 = reshape(%12) : i64[1, 1]
        %14 = broadcast(%13) : i64[1, 2]
        %15 = concat<0>(%11, %14) : i64[s4 + 1, 2]
        return(%15)
      }}
      return(%10)
    }} {{
      body()
      return(%3)
    }}
    return(%8)
  }}
  return(%2)
}}"""


def repeat(counts):
    rows = []
    for count in counts.tolist():
        for i in range(count):
            rows.append(len(rows) * count + i)
    return [torch.tensor(rows, dtype=torch.int64)[:, None].expand(-1, 2)]


# The tensors change places, and one is still read after it has been appended to.
SWAP = f"""
func<s0 in 0..12, late s1 in {ANY}, late s2 in {ANY}, late s3 in {ANY}>(%0: f32[s0]) {{
  %1 = fill() "1" : bool[]
  %2 = fill() "0" : bool[0, 0]
  %3 = fill() "2" : f32[1]
  %4, %5, %6 = while(%1, %2, %0, %3) : bool[s1, 0], f32[s2], f32[s3] {{
    body(%7: bool[s1, 0], %8: f32[s2], %9: f32[s3])
    %10 = neg(%8) : f32[s2]
    %11 = concat<0>(%8, %9, %10) : f32[2 * s2 + s3]
    %12 = fill() "0" : bool[s1 + 1, 0]
    %13 = size<s1>() : i64[]
    %14 = cast(%13) : f32[]
    %15 = slice<0, s2 + s3 - 1, 1>(%11) : f32[1]
    %16 = reshape(%15) : f32[]
    %17 = abs(%16) : f32[]
    %18 = lt(%14, %17) : bool[]
    return(%18, %12, %11, %8)
  }}
  %19 = size<s1>() : i64[]
  return(%5, %6, %19)
}}"""


def swap(x):
    y, turns = torch.tensor([2.0]), 0
    while True:
        last = torch.cat([x, y])[-1]
        x, y, turns = torch.cat([x, y, -x]), x, turns + 1
        if turns - 1 >= last.abs():
            return [x, y, torch.tensor(turns)]


# The state is written before the size that may be out of range.
ROWS = """
func<late s0 in 0..6, late s1 in 0..12>(%0: f32[6, 3], %1: i64[]) {
  %2 = state<0>() : f32[2]
  %3 = fill() "1" : f32[1]
  %4 = slice<0, 0, 1>(%2) : f32[1]
  %5 = add(%4, %3) : f32[1]
  %6 = update<0, 0, 1>(%2, %5) : f32[2]
  %7 = extent(%1) : bool[s0, 0]
  %8 = slice<0, 0, 1>(%0) : f32[s0, 3]
  %9 = weight<0>() : f32[3, 5]
  %10, %11 = if<lt(s0, 3)>() : f32[s1, 5], i64[s1 + 1] {
    body()
    %12 = matmul(%8, %9) : f32[s0, 5]
    %13 = iota() : i64[s0 + 1]
    return(%12, %13)
  } {
    body()
    %14 = fill() "3" : f32[2 * s0, 5]
    %15 = fill() "7" : i64[2 * s0 + 1]
    return(%14, %15)
  }
  %16 = sum<0>(%10) : f32[1, 5]
  set_state<0>(%6)
  return(%16, %11)
}"""


def rows(x, count):
    n = int(count)
    if n < 3:
        return [(x[:n] @ WEIGHT).sum(0, keepdim=True), torch.arange(n + 1)]
    return [torch.full((1, 5), 6.0 * n), torch.full((2 * n + 1,), 7)]


# It writes the state, and never ends unless its input is empty.
SPIN = f"""
func<s0 in 0..1, late s1 in {ANY}>(%0: f32[s0]) {{
  %1 = fill() "1" : bool[]
  %2 = fill() "0" : bool[0, 0]
  %3 = state<0>() : f32[2]
  %4, %5 = while(%1, %2, %3) : bool[s1, 0], f32[2] {{
    body(%6: bool[s1, 0], %7: f32[2])
    %8 = fill() "9" : f32[1]
    %9 = update<0, 0, 1>(%7, %8) : f32[2]
    %10 = fill() "0" : bool[s1 + 1, 0]
    %11 = size<s0>() : i64[]
    %12 = cast(%11) : bool[]
    return(%12, %10, %9)
  }}
  set_state<0>(%5)
  return(%0)
}}"""

# What it carries has a size that is a formula of its count of iterations.
WIDEN = f"""
func<s0 in 1..64, late s1 in {ANY}>(%0: f32[2, s0]) {{
  %1 = fill() "1" : bool[]
  %2 = fill() "0" : bool[0, 0]
  %3, %4 = while(%1, %2, %0) : bool[s1, 0], f32[2, s0 + s1] {{
    body(%5: bool[s1, 0], %6: f32[2, s0 + s1])
    %7 = sum<1>(%6) : f32[2, 1]
    %8 = concat<1>(%6, %7) : f32[2, s0 + s1 + 1]
    %9 = amax<0>(%7) : f32[1, 1]
    %10 = reshape(%9) : f32[]
    %11 = fill() "1000" : f32[]
    %12 = lt(%10, %11) : bool[]
    %13 = fill() "0" : bool[s1 + 1, 0]
    return(%12, %13, %8)
  }}
  return(%4)
}}"""


def widen(x):
    while True:
        x = torch.cat([x, x.sum(1, keepdim=True)], 1)
        if x[:, -1].max() >= 1000:
            return [x]


# Each has its text, the same in PyTorch, and the inputs of some calls.
CASES = {
    "halve": (HALVE, halve, [[torch.arange(float(n))] for n in (1, 20, 64, 2)]),
    "widen": (WIDEN, widen, [[torch.arange(2.0 * n).view(2, n)] for n in (1, 64, 5)]),
    "repeat": (
        REPEAT,
        repeat,
        [[torch.tensor(x, dtype=torch.int64)] for x in ([], [0], [2, -1, 0, 40, 1], [-1], [1])],
    ),
    "swap": (SWAP, swap, [[torch.tensor(x)] for x in ([], [1.0, 5.0], [0.0], [3.0, 1.0, -4.0])]),
    "rows": (
        ROWS,
        rows,
        [[torch.arange(18.0).reshape(6, 3).sin(), torch.tensor(n)] for n in (0, 1, 6, 2, 3)],
    ),
}


def graph_of(functions):
    """Stands for what capture gives, with an entry for each function's text."""

    def variant(number, text):
        header, *_, results = re.findall(r"(?m)^(?:func|  return).*", text)
        inputs = [f"x{i}" for i in range(header.count("%"))]
        return {
            "function": number,
            "signature": f"({', '.join(inputs)})",
            "dims": re.findall(r"s\d+(?= in)", header.partition("late")[0]),
            "inputs": [{"name": name} for name in inputs],
            "written_inputs": [],
            "module_calls": [],
            "guards": [],
            "structure": {
                "arguments": [[name, {"tensor": i}] for i, name in enumerate(inputs)],
                "result": {"list": [{"tensor": i} for i in range(results.count("%"))]},
            },
        }

    graph = {
        "ir": "weight f32[3, 5]\nstate f32[2]\n" + "".join(functions.values()),
        "modules": [{"name": "", "class": "Model"}],
        "weights": [{"kind": "parameter", "names": ["weight"]}],
        "states": [{"kind": "buffer", "names": ["calls"]}],
        "entries": [
            {"name": name, "variants": [variant(number, text)]}
            for number, (name, text) in enumerate(functions.items())
        ],
    }
    tensors = {"weight.0": WEIGHT, "state.0": torch.zeros(2)}
    nodes = len(re.findall(" = |set_state", graph["ir"]))
    source_map = {"places": [""], "node_places": [0] * nodes}
    return SimpleNamespace(
        graph=graph, graph_text=lambda: json.dumps(graph), tensors=tensors, source_map=source_map
    )


def captured():
    return graph_of({name: text for name, (text, _, _) in CASES.items()} | {"spin": SPIN})


def assert_agrees(name, run):
    """`run(entry, inputs)` gives the flat results."""
    _, eager, calls = CASES[name]
    for inputs in calls:
        torch.testing.assert_close(list(run(name, inputs)), eager(*inputs))


def assert_failed_calls_leave_the_state(program):
    x = CASES["rows"][2][0][0]
    program.reset_state()
    program.rows(x, torch.tensor(2))
    for size in (-1, 7, 2**62):
        words = f"a size that depends on tensor values is {size}, outside 0..6"
        with pytest.raises(ingot.CheckError, match=words):
            program.rows(x, torch.tensor(size))
    with pytest.raises(ingot.Cancelled), program.deadline(0.05):
        program.spin(torch.ones(1))
    assert program.state_dict()["calls"].tolist() == [1, 0]
