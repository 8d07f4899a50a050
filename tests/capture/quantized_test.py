"""Models that arrive quantized: their products, their weights, and their verification."""

import re

import pytest
import torch

import ingot
from tests.capture import commands
from tests.capture.harness import check_verdict
from tests.operators import runners

HEADER = "import torch\nfrom torch import nn\nfrom torch.ao import quantization as q\n"
DYNAMIC = (
    HEADER
    + """
def plain(seed):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 3)).eval()
def build(seed=0):
    return q.quantize_dynamic(plain(seed), {nn.Linear: q.per_channel_dynamic_qconfig})
"""
)
FAKE = (
    HEADER
    + """
def build():
    torch.manual_seed(0)
    by_channel = q.QConfig(q.default_fake_quant, q.default_per_channel_weight_fake_quant)
    model = nn.Sequential(q.QuantStub(), nn.Linear(8, 4), nn.Linear(4, 3))
    model.qconfig, model[2].qconfig = q.get_default_qat_qconfig("x86"), by_channel
    model = q.prepare_qat(model.train())
    model(torch.randn(4, 8))
    return model.apply(q.disable_observer).eval()
"""
)
# Each row's largest element lands on 127.5, where the last bit of a norm decides its level.
TIES = (
    HEADER
    + """
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.randint(-64, 64, (64, 64), dtype=torch.int8))
    def forward(self, x):
        y = nn.functional.layer_norm(x, [64])
        scale = y.abs().amax(1, keepdim=True) / 127.5
        codes = (y * (1 / scale)).round().clamp(-128, 127).to(torch.int8)
        return x + torch._int_mm(codes, self.weight.T) * scale / 512
def build():
    torch.manual_seed(0)
    return nn.Sequential(*(Block() for _ in range(8)))
"""
)
WEIGHT = "0._packed_params._packed_params.weight"


def build(source, folder, width=8, **options):
    entries = [f"forward(x: f32[T, {width}])"]
    return commands.build_source(source, entries, {"T": (1, 16)}, folder, **options)


def made(source, function="build", *arguments):
    names = {}
    exec(source, names)
    return names[function](*arguments)


@pytest.fixture(scope="module")
def dynamic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dynamic")
    built = build(DYNAMIC, folder)
    return built, runners.load(built, folder / "compiled")


def test_products_are_of_int8_weights(dynamic):
    text = dynamic[0].graph["ir"]
    nodes = dict(re.findall(r"(%\d+) = (.*)", text))
    products = re.findall(r"matmul\((%\d+), (%\d+)\) : (\w+)", text)
    assert len(products) == 2
    for *operands, dtype in products:
        sources = [nodes[re.match(r"cast\((%\d+)\)", nodes[x])[1]] for x in operands]
        assert dtype == "i32" and all(": i8[" in source for source in sources)
        assert nodes[re.match(r"permute<1, 0>\((%\d+)\)", sources[1])[1]].startswith("weight")


@pytest.mark.parametrize("size", [0, 1e-40, 1e-6, 1e-3, 1, 1e30])
def test_inputs_of_any_range_get_eagers_levels(dynamic, size):
    eager, x = made(DYNAMIC), torch.randn(16, 8) * size
    # The last has a zero point halfway between two levels.
    for each in (x, x.abs(), -x.abs(), x.sign() * size):
        torch.testing.assert_close(dynamic[1](each), eager(each))


def test_a_program_shows_its_weights_and_refuses_others(dynamic):
    program, eager = dynamic[1], made(DYNAMIC)
    assert torch.equal(program.state_dict()[WEIGHT], eager[0].weight().int_repr())
    with pytest.raises(ingot.Error, match="build it again with the new weights"):
        program.load_state_dict(eager.state_dict(), strict=False)


def with_file(state, folder):
    torch.save(state, folder / "weights.pt")
    flags = ["--external-weights", "--weights=weights.pt", "--out-state-dict=state"]
    return build(DYNAMIC, folder, export_flags=flags, verify_flags=["--state-dict=state"])


def test_a_file_of_quantized_weights_is_loaded(tmp_path):
    other = made(DYNAMIC, "build", 1)
    built, x = with_file(other.state_dict(), tmp_path), torch.randn(5, 8)
    check_verdict(built)
    torch.testing.assert_close(runners.interpreted(built)("forward", [x])[0], other(x))


def test_a_file_of_float_weights_is_refused(tmp_path):
    with pytest.raises(commands.Refused, match="cannot load --weights.*with --quantize int8"):
        with_file(made(DYNAMIC, "plain", 1).state_dict(), tmp_path)


def test_the_engine_decides_the_levels(tmp_path):
    check_verdict(build(DYNAMIC + "torch.backends.quantized.engine = 'qnnpack'", tmp_path))
    with pytest.raises(commands.Refused, match="the engine onednn.*--quantize int8"):
        build(DYNAMIC + "torch.backends.quantized.engine = 'onednn'", tmp_path)


def test_gradients_pass_through_fake_quantizers(tmp_path):
    check_verdict(build(FAKE, tmp_path, backward=["forward"]))


def test_a_fake_quantizer_cannot_be_switched_after_the_build(tmp_path):
    program = runners.load(build(FAKE, tmp_path), tmp_path / "compiled")
    eager, x = made(FAKE), torch.randn(5, 8)
    assert program.state_dict().keys() == eager.state_dict().keys()
    torch.testing.assert_close(program(x), eager(x))
    program[1].weight_fake_quant.fake_quant_enabled[0] = 0
    with pytest.raises(ingot.CheckError, match="weight_fake_quant.fake_quant_enabled was 1"):
        program(x)


def test_verification_allows_ties_but_not_a_wrong_rounding(tmp_path):
    check_verdict(build(TIES, tmp_path, 64))
    truncating = """
import sys
table = sys.modules["ingot_capture.lowering.registry"].LOWERINGS
table["aten::round"] = type(table["aten::round"])(lambda call, x: x.apply("floor"), True, None)
"""
    with pytest.raises(commands.Refused, match="differs from eager"):
        build(TIES, tmp_path, 64, prelude=truncating)
