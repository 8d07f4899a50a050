"""Loops whose backward passes take different ways through the compiler."""

import torch
from torch import nn

from tests.training.cases import expect


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(3, 3)
        self.start = nn.Parameter(torch.randn(3))


@expect(loops=1)
class Collects(Recurrent):
    def forward(self, x):
        h, history = self.start, []
        for step in x:
            h = torch.tanh(self.cell(h) + step)
            history.append(h)
        return torch.stack(history), h


@expect(loops=1)
class LastStateOnly(Recurrent):
    def forward(self, x):
        h = self.start
        for t in range(x.shape[0]):
            h = torch.sigmoid(self.cell(h * x[t]) * self.start + self.cell(x[t]))
        return h


@expect(loops=2)
class Backwards(Recurrent):
    def forward(self, x):
        h, history = self.start, []
        for t in reversed(range(x.shape[0])):
            h = torch.tanh(self.cell(h) + x[t])
            history.insert(0, h)
        return torch.stack(history)


@expect(loops=1)
class ReadsItsBuffer(Recurrent):
    def forward(self, x):
        states = torch.zeros(x.shape[0], 3, dtype=x.dtype)
        states[-1] = self.start
        for t in range(x.shape[0]):
            states[t] = 0.5 * states[t - 1].clone() + torch.tanh(self.cell(x[t]))
        return states


@expect(loops=1)
class OverwritesPartOfAResult(Recurrent):
    def forward(self, x):
        y = self.cell(x)
        for t in range(0, x.shape[0], 2):
            y[t] = x[t] * self.start
        return y


@expect(loops=1)
class Branches(Recurrent):
    def forward(self, x):
        h = self.start
        for t in range(x.shape[0]):
            if t == 0:
                h = h * x[t]
            elif t % 3 == 0:
                h = torch.tanh(self.cell(h) + x[t - 1])
            else:
                h = h + x[t].sin()
        return h


@expect(loops=1)
class Truncates(Recurrent):
    def forward(self, x):
        h, total = self.start, 0 * self.start
        for t in range(x.shape[0]):
            if t % 4 == 3:
                h = h.detach()
            h = torch.tanh(self.cell(h) + x[t])
            total = total + h
        return total


@expect(loops=1)
class AttendsToThePast(Recurrent):
    def forward(self, x):
        h, history = self.start, []
        for t in range(x.shape[0]):
            past = x[: t + 1]
            h = torch.softmax(self.cell(past) @ h, 0) @ past
            history.append(h)
        return torch.stack(history)


@expect(loops=1)
class Grows(Recurrent):
    def forward(self, x):
        seen = self.start[None]
        for step in x:
            seen = torch.cat([seen, torch.tanh(self.cell(seen.mean(0)) + step)[None]])
        return seen


@expect("forward(x: f64[T, S, 3])", dims={"T": (1, 99), "S": (1, 99)}, loops=2)
class Nested(Recurrent):
    def forward(self, x):
        h, history = self.start, []
        for row in x:
            for step in row:
                h = torch.tanh(self.cell(h) + step)
            history.append(h)
        return torch.stack(history)


@expect(loops=2)
class Triangle(Recurrent):
    def forward(self, x):
        h = self.start
        for t in range(x.shape[0]):
            for s in range(t):
                h = torch.tanh(self.cell(h) + x[s] * x[t])
        return h


@expect(dims={"T": (0, 99)}, at=(0, 1, 4))
class MayNotRun(Recurrent):
    def forward(self, x):
        h = self.start * 2
        for t in range(1, x.shape[0]):
            h = torch.tanh(self.cell(h) + x[t] - x[t - 1])
        return h


@expect(loops=1)
class Swaps(Recurrent):
    def forward(self, x):
        a, b, unread = self.start, torch.ones_like(self.start), self.start
        for step in x:
            a, b, unread = b, torch.tanh(self.cell(a)) * step, a + unread
        return a + b


@expect("forward(ids: i64[T, 2] in 0..4)", loops=1)
class EmbedsEachStep(Recurrent):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5, 3, padding_idx=1)

    def forward(self, ids):
        h = self.start.expand(2, 3)
        for step in ids:
            h = torch.tanh(self.cell(h) + self.table(step))
        return h @ self.table.weight.t()


@expect("forward(x: f64[T, 2, 3])")
class Standard(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, num_layers=2, bidirectional=True)
        self.gru = nn.GRU(8, 3)
        self.rnn = nn.RNN(3, 3, nonlinearity="relu")

    def forward(self, x):
        y, (_, memory) = self.lstm(x)
        return self.rnn(self.gru(y)[0])[0], memory


@expect()
class ChoosesByValue(Recurrent):
    def forward(self, x):
        return torch.cond(
            x.sum() > 0, lambda y: self.cell(y).tanh(), lambda y: y * self.start, (x,)
        )


@expect(refusal="length depends on data has no backward pass")
class RunsUntilSmall(Recurrent):
    def forward(self, x):
        y = self.cell(x)
        return torch.while_loop(lambda y: y.norm() > 1, lambda y: (y / 2,), (y,))[0]  # here


@expect(refusal="a size that depends on tensor values has no backward pass")
class KeepsSomeRows(Recurrent):
    def forward(self, x):
        y = self.cell(x)
        return y[y > 0]  # here


@expect()
class BranchesOnAValue(Recurrent):
    def forward(self, x):
        y = self.cell(x)
        if y.sum() > 0:
            return y.tanh() * x
        return y.sin()
