"""What a quantised program holds, and what it does with new values."""

import pytest
import torch
from safetensors.torch import save_file
from torch.testing import assert_close

import ingot
from tests.quantization import building, models
from tests.quantization.building import FORMS, built, eager_with

IDS = torch.arange(0, 100, 9)
# The error's length over the weight's, for normal or uniform values.
MOST_ERROR = {"int8": 0.011, "int8-dynamic": 0.011, "int4": 0.1}
EVERY_TYPE = [
    (f"language_model{suffix}", form) for suffix in ("", "_bf16", "_f16") for form in FORMS[:2]
]


def copied(state):
    return {name: x.clone() for name, x in state.items()}


@pytest.mark.parametrize(("name", "form"), EVERY_TYPE)
def test_the_state_dict_is_near_the_model_and_loads_unchanged(name, form):
    program, model = ingot.load(built(name, form)), getattr(models, name)()
    state, result = copied(program.state_dict()), program(IDS)
    for key, original in model.state_dict().items():
        error = (state[key].float() - original.float()).norm()
        assert state[key].dtype == original.dtype
        assert 0 < error < MOST_ERROR[form] * original.norm() if original.dim() > 1 else error == 0
    expected = eager_with(program, name)(IDS)
    step = max(torch.finfo(expected.dtype).eps, 1e-6) * float(expected.abs().max())
    assert_close(result, expected, rtol=0, atol=step)
    program.load_state_dict(state)
    assert_close(copied(program.state_dict()), state, rtol=0, atol=0)


@pytest.mark.parametrize(("name", "form"), EVERY_TYPE)
def test_zeros_and_the_ends_of_the_type(name, form):
    program = ingot.load(built(name, form))
    state = copied(program.state_dict())
    weight, info = state["up.weight"], torch.finfo(state["up.weight"].dtype)
    weight[0], weight[1, 0], weight[2, 0] = 0, info.max, info.min
    weight[3] *= info.tiny
    weight[4] = info.tiny * info.eps
    program.load_state_dict(state)
    stored = program.state_dict()["up.weight"].clone()
    reach = weight.double().abs().amax(1, keepdim=True) / (4 if form == "int4" else 32)
    assert ((stored.double() - weight.double()).abs() <= reach + info.tiny).all()
    assert not stored[0].any()
    program.load_state_dict(copied(program.state_dict()))
    assert torch.equal(program.state_dict()["up.weight"], stored)


@pytest.mark.parametrize("form", FORMS)
def test_new_weights_are_quantized_as_in_a_build(form, tmp_path):
    program = ingot.load(built("language_model", form))
    first, original = program(IDS), copied(models.language_model().state_dict())
    program.load_state_dict({name: x * 0.5 + 0.1 for name, x in original.items()})
    assert not torch.allclose(program(IDS), first)
    save_file(original, tmp_path / "weights")
    program.load_weights(tmp_path / "weights")
    assert torch.equal(program(IDS), first)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_weight_that_is_not_finite_is_refused_and_nothing_changes(bad):
    program = ingot.load(built("language_model", "int8"))
    first, state = program(IDS), {name: x + 1 for name, x in program.state_dict().items()}
    state["down.weight"][3, 3] = bad
    with pytest.raises(ingot.Error, match=r"'down\.weight' holds a NaN .* quantize_except"):
        program.load_state_dict(state)
    assert torch.equal(program(IDS), first)


@pytest.mark.parametrize("way", ["copy", "data", "attribute"])
def test_what_python_writes_shows_as_it_was_rounded(way):
    program, mine = ingot.load(built("language_model", "int4")), torch.randn(80, 48)
    before = mine.clone()
    if way == "copy":
        program.up.weight.data.copy_(mine)
    elif way == "data":
        program.up.weight.data = mine
    else:
        program.up.weight = torch.nn.Parameter(mine, requires_grad=False)
    model = eager_with(program, "language_model")
    assert 0 < (model.up.weight - mine).norm() < 0.1 * mine.norm()
    assert_close(program(IDS), model(IDS), rtol=1e-5, atol=1e-4)
    assert torch.equal(mine, before)


def test_int4_gives_a_tied_table_eight_bits():
    weights = building.inspected(built("language_model", "int4"))["weights"]
    forms = {each["names"][0]: each["quantization"] for each in weights if each["quantization"]}
    assert forms == {"tokens.weight": "int8", "up.weight": "int4", "down.weight": "int4"}


def test_an_exempt_weight_goes_by_any_of_its_names():
    path = built("language_model", "int4", "--quantize-except=head", "--quantize-except=u?.w*")
    weights = building.inspected(path)["weights"]
    assert [each["names"] for each in weights if each["quantization"]] == [["down.weight"]]
