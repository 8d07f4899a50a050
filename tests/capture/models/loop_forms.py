"""The ways to write a loop, and to carry values through it. Each stays a loop."""

import collections
import dataclasses
import math

import torch
from torch import nn

from tests.capture.expected import expect


def step(h, x):
    return torch.tanh(h * 0.9 + x)


@expect(loops=1, variants=1)
def over_range(x):
    h = torch.zeros(3)
    for t in range(x.shape[0]):
        h = step(h, x[t])
    return h


@expect(loops=1, variants=1, dims={"T": (0, 1 << 30)}, at=(0, 1, 5))
def any_length(x):
    h = torch.zeros(3)
    for t in range(len(x)):
        h = step(h, x[t] + x[t - 1])
    return h


@expect(loops=2, variants=1)
def backwards(x):
    h = torch.zeros(3)
    for t in reversed(range(x.size(0))):
        h = step(h, x[t])
    for t in range(len(x) - 1, -1, -2):
        h = step(h, x[t] * t)
    return h


@expect(loops=1, variants=1)
def strided(x):
    h = x[0]
    for t in range(1, len(x), 3):
        h = step(h, x[t])
    return h


@expect(loops=1, variants=1)
def enumerated_zip(x):
    h = torch.zeros(3)
    for i, (a, b) in enumerate(zip(x, x[1:], strict=False), start=2):
        h = step(h, a * b / i)
    return h


@expect(loops=1, variants=1)
def reversed_list_of_enumerate(x):
    h = torch.zeros(3)
    for i, row in reversed(list(enumerate(x))):
        h = step(h, row + i)
    return h


@expect(loops=1, variants=1)
def reversed_tensor(x):
    h = torch.zeros(3)
    for row in reversed(x):
        h = step(h, row)
    return h


@expect(loops=1, variants=1)
def over_arange(x):
    out = torch.zeros_like(x)
    for t in torch.arange(x.shape[0]):
        out[t] = step(out[t - 1], x[t]) if t > 0 else x[t]
    return out


@expect("forward(x: f32[2, T, 3])", loops=3, variants=1)
def unbind_split_chunk(x):
    h, rows = torch.zeros(2, 3), x.unbind(1)
    for t in range(len(rows)):
        h = step(h, rows[t])
    for part in x.split(1, dim=1):
        h = step(h, part[:, 0])
    for part in x.chunk(x.size(1), dim=1):
        h = step(h, part.squeeze(1))
    return h


@expect("forward(x: f32[128, 3])", loops=2, at=(0,))
def fixed_count(x):
    h, outputs = torch.zeros(3), []
    for t in range(128):
        h = step(h, x[t])
        outputs.append(h)
    for row in x.unbind(0):
        h = step(h, row)
    return torch.stack(outputs), h


@expect("forward(x: f32[3], steps: N)", dims={"N": (0, 100)}, at=(0, 1, 7), loops=1)
def count_is_an_argument(x, steps):
    for _ in range(steps):
        x = step(x, x)
    return x


@expect("forward(x: f32[B, T, 3])", dims={"B": (1, 8), "T": (1, 4096)}, loops=1, variants=1)
class LstmCell(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(3, 4)

    def forward(self, x):
        state = x.new_zeros(len(x), 4), x.new_zeros(len(x), 4)
        outputs = []
        for t in range(x.shape[1]):
            state = self.cell(x[:, t], state)
            outputs += [state[0].unsqueeze(1)]
        return torch.cat(outputs, 1), state


@expect(loops=1, variants=1, at=(1, 2, 5))
class LayersInsideTime(nn.Module):
    def __init__(self):
        super().__init__()
        self.cells = nn.ModuleList(nn.GRUCell(3, 3) for _ in range(10))

    def forward(self, x):
        states, outputs = [torch.zeros(3) for _ in self.cells], []
        for row in x:
            for i in range(len(self.cells)):
                row = states[i] = self.cells[i](row, states[i])
            outputs.append(row)
        return torch.stack(outputs), torch.stack(states)


@expect(loops=3, variants=1)
class TimeInsideLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.cells = nn.ModuleList(nn.RNNCell(3, 3) for _ in range(3))

    def forward(self, x):
        rows = list(x)
        for cell in self.cells:
            h, outputs = torch.zeros(3), []
            for row in rows:
                h = cell(row, h)
                outputs.append(h)
            rows = outputs
        return torch.stack(rows)


@expect(loops=1, variants=1)
def new_list_each_iteration(x):
    states = [torch.zeros(3), torch.ones(3)]
    for row in x:
        states = [step(h, row) for h in states[::-1]]
    return states


State = collections.namedtuple("State", "h c")


@dataclasses.dataclass
class Memory:
    h: torch.Tensor
    steps: int = 0


@expect(loops=1, variants=1)
def records(x):
    state, memory, table = State(x[0], x[0]), Memory(x[0]), {"h": x[0]}
    for row in x:
        state = State(step(state.c, row), state.h)
        memory.h, memory.steps = step(memory.h, state.h), memory.steps + 1
        table["h"] = table["h"] + memory.h / memory.steps
    return state, memory, table


@expect(loops=1, variants=1)
def counters(x):
    h, n, position, previous, decay = torch.zeros(3), 0, len(x), -1, 1.0
    for t, row in enumerate(x):
        n += 2
        position -= 1
        h = step(h, row * decay + x[position] / n + x[previous] / math.sqrt(t + 1))
        previous, decay = t, decay * 0.9
    return h * decay, n, t


@expect(loops=1, variants=1)
def only_the_last_result(x):
    h = torch.zeros(3)
    for row in x:
        h = step(h, row)
        pair = h * 2, row
    return pair, row


@expect(loops=1, variants=1)
def changed_in_place(x):
    total = torch.zeros(3)
    for row in x:
        total *= 0.5
        total += row
    return total


@expect(loops=1, variants=1)
def writes_its_input(x):
    for t in range(1, len(x)):
        x[t] += x[t - 1] * 0.5


@expect(loops=1, variants=1)
def reads_back_its_buffer(x):
    out, h = torch.empty_like(x), x[0]
    for t in range(len(x)):
        out[t] = step(h, x[t])
        h = out[t]
    return out, h


@expect(loops=1, variants=1)
def closure_state(x):
    h = torch.zeros(3)

    def advance(row):
        nonlocal h
        h = step(h, row)
        return h

    return torch.stack([advance(row) for row in x])


@expect(loops=1)
class AttributeState(nn.Module):
    def forward(self, x):
        self.h = torch.zeros(3)
        for row in x:
            self.h = step(self.h, row)
        return self.h


@expect(
    "forward(x: f32[S, T])", dims={"S": (1, 50), "T": (1, 50)}, loops=2, at=(1, 2, {"S": 3, "T": 5})
)
def nested(x):
    table = torch.zeros(x.shape[0] + 1, x.shape[1] + 1)
    for i in range(1, x.shape[0] + 1):
        for j in range(1, x.shape[1] + 1):
            table[i, j] = x[i - 1, j - 1] + torch.minimum(table[i - 1, j], table[i, j - 1])
    return table


@expect(loops=2, at=(1, 2, 7))
def triangular(x):
    outputs = []
    for t in range(len(x)):
        h = torch.zeros(3)
        for s in range(t):
            h = step(h, x[s])
        outputs.append(h)
    return torch.stack(outputs)


@expect(loops=1, variants=1)
def growing_window(x):
    return torch.stack(
        [x[: t + 1].mean(0) + x[max(0, t - 2) : t + 1].sum(0) for t in range(len(x))]
    )


@expect(loops=1, at=(1, 15, 16, 17, 32, 50))
def chunks_with_a_short_last(x):
    return torch.cat([x[i : i + 16].softmax(0) for i in range(0, len(x), 16)])


@expect(loops=1, variants=1)
def tensor_that_grows(x):
    seen = x[:1]
    for row in x:
        seen = torch.cat([seen, step(seen.mean(0), row)[None]])
    return seen


@expect(loops=1)
def sliding_window(x):
    recent, h = collections.deque(maxlen=3), torch.zeros(3)
    for row in x:
        recent.append(row)
        h = step(h, sum(recent))
    return h


@expect(loops=1)
def loop_with_else(x):
    h = x[0]
    for row in x:
        h = step(h, row)
    else:
        h = -h
    return h


@expect(loops=0)
def python_table_in_a_fixed_loop(x):
    weights = {i: 0.1 * i for i in range(20)}
    for i in range(20):
        x = x * 0.5 + weights[i]
    return x


@expect(loops=0, dims={"T": (1, 8)}, at=(1, 2, 7, 8))
def few_lengths_unroll(x):
    h, gains = torch.zeros(3), iter(range(100))
    for t in range(len(x)):
        h = h + x[t] * next(gains)
    return h


@expect("forward(x: f32[T, B, 3])", dims={"T": (1, 4096), "B": (1, 9)}, variants=1)
class BuiltInRnns(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, num_layers=2, bidirectional=True)
        self.gru = nn.GRU(8, 4, batch_first=True)
        self.rnn = nn.RNN(4, 2, num_layers=2, nonlinearity="relu")

    def forward(self, x):
        self.lstm.flatten_parameters()
        x, (h, c) = self.lstm(x)
        return self.rnn(self.gru(x.transpose(0, 1))[0].transpose(0, 1)), h, c
