"""Models that arrive quantized give eager's results, or are refused by their scheme's name."""

import torch
from torch import nn
from torch.ao import quantization as q
from torch.nn.utils import rnn

from tests.capture.expected import expect

REMEDY = ".*build the unquantized model with --quantize int8"
SEQUENCES = "forward(x: f32[T, 2, 3])"
AFFINE = q.QConfig(
    q.default_dynamic_qconfig.activation, q.PerChannelMinMaxObserver.with_args(dtype=torch.qint8)
)


def layers():
    return nn.Sequential(nn.Linear(3, 10), nn.ReLU(), nn.Linear(10, 4, bias=False)).eval()


def codes(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


class Mixed(nn.Module):
    def __init__(self, *parts):
        super().__init__()
        self.parts = nn.ModuleList(parts)

    def forward(self, x):
        return [part(x) for part in self.parts]


@expect("forward(x: f32[2, T, 3])", is_factory=True, variants=1)
def dynamic_linears():
    configs = q.default_dynamic_qconfig, q.per_channel_dynamic_qconfig, q.float16_dynamic_qconfig
    fused = q.fuse_modules(layers(), ["0", "1"])
    parts = [q.quantize_dynamic(layers(), {nn.Linear: each}) for each in (*configs, AFFINE)]
    parts += [q.quantize_dynamic(fused, {"0": each}) for each in configs[::2]]
    return Mixed(*parts).eval()


@expect(is_factory=True)
def dynamic_and_scripted():
    return torch.jit.script(q.quantize_dynamic(layers()))


@expect(SEQUENCES, is_factory=True, loops=6)
def dynamic_rnns():
    lstm, gru = nn.LSTM(3, 4, 2, bidirectional=True), nn.GRU(3, 4, batch_first=True)
    halved = q.quantize_dynamic(Mixed(nn.LSTM(3, 4)), dtype=torch.float16)
    return Mixed(q.quantize_dynamic(Mixed(lstm, gru)), halved).eval()


class Cells(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTMCell(3, 4), nn.GRUCell(4, 4)
        self.plain = nn.RNNCell(4, 2, nonlinearity="relu")

    def forward(self, x):
        state = torch.zeros(2, 4), torch.zeros(2, 4)
        for row in x:
            state = self.lstm(row, state)
        return self.plain(self.gru(*state))


@expect(SEQUENCES, is_factory=True, loops=1)
def dynamic_cells():
    return q.quantize_dynamic(Cells())


class Ragged(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, bidirectional=True)

    def forward(self, x):
        lengths = torch.tensor([(len(x) + 1) // 2, len(x)])
        y, state = self.lstm(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return rnn.pad_packed_sequence(y)[0], state


@expect(SEQUENCES, is_factory=True, loops=2)
def dynamic_on_packed_sequences():
    return q.quantize_dynamic(Ragged())


@expect("forward(a: i8[T, 32] in -128..127, b: u8[T, 32] in 0..255, x: f32[T, 32])", variants=1)
class IntegerProducts(nn.Module):
    def __init__(self):
        super().__init__()
        # Held to AVX2, as in the tests, eager's products saturate on weights of eight bits.
        self.register_buffer("weight", codes(8, 32) // 2)
        self.register_buffer("scales", torch.rand(8) / 1024)

    def forward(self, a, b, x):
        products = [torch._int_mm(each, self.weight.T) for each in (a, b)]
        return products, torch._weight_int8pack_mm(x, self.weight, self.scales)


def prepared(config):
    model = nn.Sequential(q.QuantStub(), *layers(), q.DeQuantStub())
    model.qconfig = config
    model = q.prepare_qat(model.train())
    model(torch.randn(16, 3))
    return model.eval()


@expect(is_factory=True, variants=1)
def fake_quantized():
    by_channel = q.QConfig(q.default_fake_quant, q.default_per_channel_weight_fake_quant)
    configs = q.get_default_qat_qconfig("x86"), q.default_qat_qconfig, by_channel
    model = Mixed(*map(prepared, configs * 2)).apply(q.disable_observer)
    model.parts[3:5].apply(q.disable_fake_quant)
    return model


@expect(
    is_factory=True, refusal="the observer of body.0.activation_post_process is on.*disable_obs"
)
def observer_is_on():
    return Body(prepared(q.get_default_qat_qconfig("x86")))


class Body(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def forward(self, x):
        return self.body(x)


@expect(is_factory=True, refusal="body.0 starts a statically quantized model" + REMEDY)
def converted():
    return Body(q.convert(prepared(q.get_default_qat_qconfig("x86"))))


@expect(
    "forward(x: i64[T])", is_factory=True, refusal="body calls quantized.embedding_4bit" + REMEDY
)
def embedding_of_four_bits():
    return Body(torch.ao.nn.quantized.Embedding(4, 8, dtype=torch.quint4x2))


@expect("forward(x: f32[T, 32])", refusal="_weight_int4pack_mm_for_cpu.*scheme of quant" + REMEDY)
class PackedInt4(nn.Module):
    def __init__(self):
        super().__init__()
        nibbles = torch.zeros(16, 32, dtype=torch.int32)
        self.weight = torch._convert_weight_to_int4pack_for_cpu(nibbles, 2)
        self.scales = torch.ones(1, 16, 2)

    def forward(self, x):
        return torch._weight_int4pack_mm_for_cpu(x, self.weight, 32, self.scales)  # here


class Scaled(torch.Tensor):
    """A weight as quantization libraries write them, which sees only what eager shows it."""

    def __new__(cls, codes, scale):
        return torch.Tensor._make_wrapper_subclass(cls, codes.shape, dtype=scale.dtype)

    def __init__(self, codes, scale):
        self.codes, self.scale = codes, scale

    def __tensor_flatten__(self):
        return ["codes", "scale"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return Scaled(**parts)

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        if op in (torch.ops.aten.detach.default, torch.ops.aten.t.default):
            return Scaled(op(args[0].codes), op(args[0].scale))
        assert op is torch.ops.aten.addmm.default, op
        bias, x, weight = args
        return x @ weight.codes.to(x.dtype) * weight.scale + bias


@expect(is_factory=True, variants=1)
def subclass_as_a_weight():
    layer = nn.Linear(3, 4)
    layer.weight = nn.Parameter(Scaled(codes(4, 3), torch.rand(4, 1) / 128), requires_grad=False)
    return layer
