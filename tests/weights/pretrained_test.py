"""What `save_pretrained` writes loads into the model that wrote it."""

import pytest
import torch
from torch.testing import assert_close

from tests.weights import pretrained
from tests.weights.building import build

MODULES = ("transformers.modeling_utils",)


def saved(make, folder, seed):
    torch.manual_seed(seed)
    model = make()
    for parameter in model.parameters():
        parameter.detach().normal_()
    getattr(model, "net", model).save_pretrained(folder)
    return model, folder / "model.safetensors"


@pytest.mark.parametrize("name", ["swin", "clip", "clip_vision", "detr"])
def test_in_a_build_and_at_run_time(tmp_path, name):
    make = getattr(pretrained, name)
    model, path = saved(make, tmp_path, 1)
    program = build(make, path, modules=MODULES)
    assert_close(program.state_dict(), model.state_dict(), rtol=0, atol=0)
    model, path = saved(make, tmp_path, 2)
    program.load_weights(path)
    assert_close(program.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_it_computes_with_them(tmp_path):
    model, path = saved(pretrained.vit, tmp_path, 1)
    program = build(
        pretrained.vit, path, entry="forward(pixel_values: f32[1, 3, 8, 8])", modules=MODULES
    )
    images = torch.randn(1, 3, 8, 8)
    assert_close(program(images).logits, model(images).logits, rtol=1e-4, atol=1e-4)
