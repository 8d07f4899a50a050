"""What the results of `models/torchscript.py` do not show: names, lines and failing calls."""

import pytest
import torch

from tests.capture.harness import MODELS, made, runner
from tests.operators.runners import capture

PATH = MODELS / "torchscript.py"
IMAGES = ["forward(x: f32[T, 3, 6, 6])"]
DIMS = {"T": (1, 9)}


@pytest.mark.parametrize("name", ["scripted_module", "traced_module", "loaded_script"])
def test_weights_keep_their_names(name):
    model = made(PATH, name)
    weights = capture(model, IMAGES, DIMS).graph["weights"]
    assert {name for weight in weights for name in weight["names"]} == set(model.state_dict())


def test_a_written_buffer_is_state_under_its_name():
    graph = capture(made(PATH, "state_of_a_submodule"), ["forward(x: f32[T, 3])"], DIMS).graph
    assert [state["names"] for state in graph["states"]] == [["0.total"], ["0.last"]]


def test_nodes_have_the_scripts_lines_and_modules():
    captured = capture(made(PATH, "loaded_script"), IMAGES, DIMS)
    lines = PATH.read_text().splitlines()
    places = [place.partition(":") for place in captured.source_map["places"] if place]
    assert {file for file, _, _ in places} == {"torchscript.py"}
    assert any("y.softmax(-1)" in lines[int(line) - 1] for _, _, line in places)
    calls = captured.graph["entries"][0]["variants"][0]["module_calls"]
    assert [captured.graph["modules"][row[0]]["name"] for row in calls] == ["conv", "norm", "head"]


@pytest.mark.parametrize(("value", "message"), [(500, "out of range"), (-5000, "is too large")])
def test_an_assertion_about_values_fails_the_call(value, message, tmp_path):
    captured = capture(made(PATH, "assertions_and_messages"), ["forward(x: f32[T, 3])"], DIMS)
    with pytest.raises(Exception, match=message):
        runner(captured, tmp_path)("forward", {"x": torch.full((2, 3), float(value))})
