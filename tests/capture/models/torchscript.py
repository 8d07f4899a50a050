"""Scripted, traced, frozen and loaded code computes what TorchScript does, at every size."""

import enum
import io
import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.capture.expected import expect

IMAGES = "forward(x: f32[T, 3, 6, 6])"
SEQUENCES = "forward(x: f32[2, T, 8])"
SHORT = {"dims": {"T": (1, 64)}, "at": (1, 2, 5, 17)}


def reloaded(script):
    file = io.BytesIO()
    torch.jit.save(script, file)
    file.seek(0)
    return torch.jit.load(file)


def scripted(*entries, **fields):
    """The model is the scripted function."""

    def decorate(function):
        return expect(*entries, is_factory=True, **fields)(lambda: torch.jit.script(function))

    return decorate


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Linear(16, 2)
        self.norm.running_mean.normal_()

    def forward(self, x):
        y = F.max_pool2d(self.norm(self.conv(x)).relu(), 2)
        y = self.head(y.view(y.size(0), -1)) / len(x)
        return y.softmax(-1) if torch.jit.is_scripting() or torch.jit.is_tracing() else y


def traced_classifier():
    return torch.jit.trace(Classifier().eval(), torch.zeros(2, 3, 6, 6), check_trace=False)


@expect(IMAGES, is_factory=True, variants=1)
def scripted_module():
    return nn.Sequential(torch.jit.script(Classifier().eval()), nn.Tanh())


@expect(IMAGES, is_factory=True, variants=1)
def traced_module():
    return traced_classifier()


@expect(IMAGES, is_factory=True, variants=1)
def loaded_trace():
    return reloaded(traced_classifier())


@expect(IMAGES, is_factory=True, variants=1)
def loaded_script():
    return reloaded(torch.jit.script(Classifier().eval()))


@expect(IMAGES, is_factory=True, variants=1)
def frozen_module():
    return torch.jit.freeze(torch.jit.script(Classifier().eval()))


@expect(IMAGES, is_factory=True)
def method_alone():
    return reloaded(traced_classifier()).forward


@expect(is_factory=True, variants=1)
def traced_size_arithmetic():
    def model(x):
        rows, width = x.shape
        y = torch.empty(rows * width + 1).fill_(2)
        y[1:] = x.reshape(rows * width)
        half = x[: (rows + 1) // 2] * rows**0.5
        return y, half, torch.arange(rows) % 3, x.new_ones(2 * rows - 1), 1 - x / rows

    return torch.jit.trace(model, torch.zeros(4, 3))


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(context, x, gain):
        return x * gain


@expect(is_factory=True)
def traced_autograd_function():
    return torch.jit.trace(lambda x: Doubling.apply(x, 3) + 1, torch.zeros(4, 3))


@scripted()
def numbers_mean_something_else(x, n: int = 3, r: float = 2.5, pair: tuple[float, float] = (2, 3)):
    k = 1 - 2 * x.size(0)
    k %= 4
    whole = x.long()
    sized = [whole * k, whole * x.size(0) ** 2, whole * min(x.size(0), 2.5), whole * (k // 2)]
    fixed = [whole * 2**n, whole * round(r), whole * pair[0], whole * (n * 2**40 // 7)]
    return sized, fixed, x * (x.shape == [2, 3]), torch.tensor(0.1, dtype=torch.float64) * 1e9


@scripted(variants=1)
def size_arithmetic(x):
    n = len(x)
    rounded = [n // 2, -n // 3, -n % 5, math.ceil(n / 4), int(n * 0.8), max(n, 4), abs(2 - n)]
    return x / math.sqrt(n), torch.tensor(rounded), torch.zeros(n << 1), n, n / 2


@scripted(variants=2)
def negative_operands(x):
    m = 3 - len(x)
    k = m
    k %= 2
    return torch.tensor([m**3, (m * 0.5) % 2, k, m * 0.5 // 2])


@scripted()
def assignments_that_make_new_tensors(x):
    y = x + 1
    z = y
    y **= 2
    w = x - 7
    w %= 2
    return y, z, w


@expect()
def arguments_take_their_declared_types(x):
    kept = [x]
    return gained(x, 2, True, kept), len(kept)


@torch.jit.script
def gained(x, gain: float, n: int, items: list[Tensor]):
    items.append(x)
    return x.long() * gain, torch.tensor(n) + torch.tensor(n), len(items)


class Pair(NamedTuple):
    low: Tensor
    high: Tensor | None


class Mode(enum.Enum):
    ADD = 1
    MULTIPLY = 2


@torch.jit.script
class Total:
    def __init__(self, start: Tensor):
        self.value = start

    def add(self, x: Tensor):
        self.value = self.value + x


def rank_of(item: Any) -> int:
    if isinstance(item, Tensor):
        return item.dim()
    return len(item) if torch.jit.isinstance(item, list[Tensor]) else -1


@scripted()
def containers(x, mode: str = "a,b", bias: Tensor | None = None):
    table = {name.upper(): x * (i + 1) for i, name in enumerate(mode.split(","))}
    table[f"C{x.dim()}"] = x if bias is None else x + bias
    table.update({"A": -x, "D": x.to(torch.float64).to(x.dtype)})
    last = table.popitem()
    items = list(table.values())[::-1]
    items.insert(1, items.pop())
    total = Total(x)
    for item in items:
        total.add(item)
    gain = rank_of(x) + rank_of(items) + rank_of("") + Mode.MULTIPLY.value
    return Pair(total.value * gain, None), table, last[1], torch.stack(items)


@scripted(variants=2)
def branch_on_a_size(x):
    if x.size(0) > 4:
        return x[:4] * 2
    return x.flip(0)


@scripted(variants=1)
def many_branches_share_a_variant(x):
    for width in (2, 3, 5, 7, 11):
        if x.size(0) % width != 0:
            x = torch.tanh(x * 2) + width
    return x


@scripted(loops=1, variants=1)
def loop_over_a_size(x):
    h, outputs = torch.zeros(3), []
    for t in range(x.size(0)):
        if t % 3 == 2:
            h = h * 0.5
        h = torch.tanh(h + x[t])
        outputs.append(h)
    return torch.stack(outputs), h


@scripted(loops=2)
def loops_over_rows_and_backwards(x):
    y, total = torch.zeros_like(x), x[0]
    for row in x:
        total = total * 0.5 + row
    for t in range(len(x) - 1, -1, -1):
        total = total * 0.5 + x[t]
        y[t] = total
    return y


@scripted(loops=1)
def counting_while(x):
    t, total = 0, torch.zeros(3)
    while t < x.shape[0]:
        total = total * 0.5 + x[t]
        t += 2
    return total, t


@scripted(loops=2, variants=2)
def while_with_a_break(x):
    t, total = 0, torch.zeros(3)
    while t < x.size(0):
        total = total * 0.5 + x[t]
        if t == 20:
            break
        t += 1
    return total, t


@scripted(loops=2, variants=2)
def loop_with_break_and_continue(x):
    total = torch.zeros(3)
    for t in range(x.size(0)):
        if t == 10:
            break
        if t % 2 == 1:
            continue
        total = total + x[t]
    return total


class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.driven, self.recurred = nn.Linear(8, 16), nn.Linear(4, 16)

    def forward(self, x, state: tuple[Tensor, Tensor]):
        write, keep, value, read = (self.driven(x) + self.recurred(state[0])).chunk(4, 1)
        memory = keep.sigmoid() * state[1] + write.sigmoid() * value.tanh()
        hidden = read.sigmoid() * memory.tanh()
        return hidden, (hidden, memory)


class Layer(nn.Module):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def forward(self, x):
        inputs = x.unbind(1)
        state = (x.new_zeros(x.size(0), 4), x.new_zeros(x.size(0), 4))
        outputs = torch.jit.annotate(list[Tensor], [])
        for t in range(len(inputs)):
            y, state = self.cell(inputs[t], state)
            outputs += [y]
        return torch.stack(outputs, 1), state


@expect(SEQUENCES, is_factory=True, loops=1, variants=1)
def scripted_recurrence():
    return reloaded(torch.jit.script(Layer(Cell())))


@expect("forward(x: f32[2, 40, 8])", is_factory=True, loops=1, at=(1,))
def scripted_recurrence_of_a_fixed_length():
    return torch.jit.script(Layer(Cell()))


@expect(SEQUENCES, is_factory=True, loops=1, variants=1)
def scripted_cell_in_a_python_loop():
    return Layer(torch.jit.script(Cell()))


class Standard(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.LSTM(8, 4, batch_first=True, bidirectional=True)
        self.attend = nn.MultiheadAttention(8, 2, batch_first=True)
        self.encode = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2
        )

    def forward(self, x):
        n = x.size(1)
        causal = torch.full((n, n), -math.inf).triu(1)
        y, weights = self.attend(self.rnn(x)[0], x, x)
        z, _ = self.attend(y, y, y, attn_mask=causal < 0)
        wide = F.interpolate(z.transpose(1, 2), scale_factor=2.0, mode="linear")
        return self.encode(z), self.encode(z, causal), weights, wide


@expect(SEQUENCES, is_factory=True, **SHORT)
def scripted_standard_modules():
    return torch.jit.script(Standard().eval())


@expect(SEQUENCES, is_factory=True, **SHORT)
def traced_standard_modules():
    return torch.jit.trace(Standard().eval(), torch.zeros(2, 5, 8), check_trace=False)


class Ragged(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.LSTM(8, 4, batch_first=True, bidirectional=True)
        self.encode = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2
        )

    def forward(self, x):
        lengths = (x[:, :, 0] > 0).sum(1).clamp(min=1)
        lengths[1] = x.size(1)
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        packed, (last, _) = self.rnn(packed)
        y = pad_packed_sequence(packed, batch_first=True)[0]
        at_ends = torch.arange(x.size(1)) >= lengths[:, None]
        return y, last, self.encode(x, src_key_padding_mask=at_ends)


@expect(SEQUENCES, is_factory=True, **SHORT)
def scripted_padding():
    return torch.jit.script(Ragged().eval())


@expect(SEQUENCES, is_factory=True, **SHORT)
def traced_padding():
    with torch.no_grad():
        return torch.jit.trace(Ragged().eval(), torch.randn(2, 5, 8), check_trace=False)


@scripted()
def updates_through_a_mask(x):
    y, mask = x.clone(), x > 0
    y[mask] *= 2
    z = -x
    z[mask] = y[mask]
    z[x < -1] = 0
    return z


@expect(IMAGES, is_factory=True)
def optimised_for_inference():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU6(), nn.Conv2d(4, 2, 1), nn.Hardswish()
    return torch.jit.optimize_for_inference(torch.jit.script(nn.Sequential(*layers).eval()))


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.register_buffer("last", torch.ones(3))

    def forward(self, x):
        self.total += x.mean(0)
        for row in x:
            self.last = self.last * 0.5 + row
        return x * self.total + self.last

    @torch.jit.export
    def reset(self, x):
        self.total = x.clone()


@expect("forward(x: f32[T, 3])", "reset(x: f32[3])", is_factory=True, loops=1)
def buffers_become_state():
    return reloaded(torch.jit.script(Streaming()))


@expect(is_factory=True)
def state_of_a_submodule():
    return torch.jit.script(nn.Sequential(Streaming(), nn.Tanh()))


@expect(is_factory=True, refusal="changes the Python value self.calls")
def counter_of_calls():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.calls = 0

        def forward(self, x):
            self.calls += 1
            return x * self.calls

    return torch.jit.script(Counting())


@expect(is_factory=True, refusal="changes the inside of the attribute seen")
def growing_attribute():
    class Remembering(nn.Module):
        def __init__(self):
            super().__init__()
            self.seen = [1]

        def forward(self, x):
            self.seen.append(1)  # here
            return x * len(self.seen)

    return torch.jit.script(Remembering())


@scripted(variants=1)
def assertions_and_messages(x):
    assert x.dim() == 2, f"expected a matrix, not {x.shape}"
    assert bool((x < 100).all()) and not bool(x.isnan().any()), "out of range"
    if x.max() > 1000 or float(x.min()) < -1000:
        raise ValueError(f"{x} is too large for {x.size(0)} rows")
    if x.sum() > 1e9:
        print("large", x.size(0), x)
    with torch.no_grad():
        return torch.jit.wait(torch.jit.fork(torch.neg, x))


@scripted(refusal=r"too long.*leave these sizes out")
def raises_for_some_sizes(x):
    if x.size(0) > 512:  # here
        raise ValueError("too long")
    return x


@scripted(variants=1)
def branch_on_a_value(x):
    if x.sum() > 0:
        x = -x
    return x


@scripted(refusal="the TorchScript operator aten::manual_seed is not supported")
def unknown_operator(x):
    torch.manual_seed(1)  # here
    return x


@scripted(refusal="needs T as a plain Python number")
def text_of_a_size(x):
    return x * (f"len {x.size(0)}" == "len 900")  # here


class Partly(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)
        self.fc.register_forward_hook(halved)

    @torch.jit.ignore
    def in_python(self, x: Tensor) -> Tensor:
        return self.fc.bias - x if torch.jit.is_scripting() else x + self.fc.bias

    def forward(self, x):
        return self.in_python(self.fc(x))


def halved(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output / 2


@expect(is_factory=True)
def hooks_and_ignored_methods():
    return torch.jit.script(Partly())


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)

    def forward(self, x):
        y = self.fc(x)
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return y, y.exp(), self.fc(x), self.fc(x).exp()


@expect(is_factory=True, tolerance=3e-2)
def scripts_have_their_own_autocast():
    script = torch.jit.script(Mixed())
    under = torch.autocast("cpu", dtype=torch.bfloat16)(lambda x: script(x))
    return lambda x: (script(x), under(x))


def shifted(x):
    return x + x.size(0) ** 2


@expect()
class MadeInsideTheEntry(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.fc = nn.Sequential(nn.GRU(3, 3)), nn.Linear(3, 3)
        file = io.BytesIO()
        torch.jit.save(torch.jit.script(nn.Linear(3, 3)), file)
        self.saved = file.getvalue()

    def forward(self, x):
        x = torch.jit.script(shifted)(x) / len(x) ** 2
        x = torch.jit.script(self.rnn)(x)[0]
        x = torch.jit.trace(self.fc, torch.zeros(2, 3))(x)
        return torch.jit.load(io.BytesIO(self.saved))(x)


@expect(refusal="traces with an example that depends on the entry's arguments")
def traced_on_an_argument(x):
    return torch.jit.trace(shifted, x)(x)  # here


@scripted()
def unbatched_loss_has_no_axis(x):
    return F.multilabel_margin_loss(x[0], torch.tensor([2, 0, -1]), reduction="none")


@scripted()
def loss_ignores_the_labels_after_the_first_padding(x):
    labels = torch.where(x[:, :1] > 0, torch.tensor([1, -1, 2]), torch.tensor([2, 2, -1]))
    return [F.multilabel_margin_loss(x, labels, reduction=how) for how in ("none", "mean", "sum")]


@scripted(variants=1, whiles=1)
def loop_on_values(x):
    found: list[Tensor] = [x[0]]
    while x.abs().max() > 0.2:
        x = x * 0.5
        if x[0, 0] > 0.3:
            break
        found.append(x[0])
    return torch.stack(found)
