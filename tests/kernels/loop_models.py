import torch
from torch import nn


class Loops(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates = nn.ModuleList(nn.Linear(25, 20) for _ in range(3))
        self.project, self.recur = nn.Linear(5, 40), nn.Linear(20, 20)
        self.large = nn.Linear(405, 400)

    def narrow_gates(self, x):
        h = x.new_zeros(x.shape[1], 20)
        for step in x:
            keep, write, read = (gate(torch.cat([step, h], 1)) for gate in self.gates)
            h = (keep.sigmoid() * h + write.tanh() * read).softmax(1)
        return h

    def _recur(self, inputs, order):
        h, history = inputs.new_zeros(inputs.shape[1], 20), []
        for t in order:
            h = (inputs[t, :, :20] + self.recur(h)).tanh() * inputs[t, :, 20:]
            history.append(h)
        return torch.stack(history)

    def projected(self, x):
        return self._recur(self.project(x).sigmoid(), range(x.shape[0]))

    def projected_backwards(self, x):
        return self._recur(self.project(x), range(x.shape[0] - 1, -1, -1))

    def projection_kept(self, x):
        inputs = self.project(x)
        return self._recur(inputs, range(x.shape[0])), inputs

    def rereads_its_output(self, x):
        states = x.new_ones(x.shape[1], x.shape[0], 20)
        for t in range(x.shape[0]):
            states[:, t] = self.recur(states[:, t - 1]).tanh() + x[t, :, :1]
        return states

    def swaps(self, x):
        a, b = x[0], -x[0]
        for step in x:
            a, b = b, a.flip(1) * 0.5 + step
        return a, b

    def branches(self, x):
        h = x.new_zeros(x.shape[1], 20)
        for t in range(x.shape[0]):
            h = self.recur(h) if t % 3 == 0 else h + x[t, :, 2:3]
        return h

    def wide(self, x):
        h = x.new_zeros(x.shape[1], 400)
        for step in x:
            h = self.large(torch.cat([step, h], 1)).tanh()
        return h

    def mixes_rows(self, x):
        h, history = x[0], []
        for step in x:
            h = (h.flip(0) + (step - h).softmax(0)).cumsum(0).tanh()
            history.append(h)
        return torch.stack(history)

    def may_not_run(self, x):
        h, first = x[0], x[:3]
        for t in range(3, x.shape[0]):
            sums = nn.functional.conv1d(x.permute(1, 2, 0), x.new_ones(5, 5, 4))
            h = (h + sums[:, :, t - 3] + (first + x.new_ones(3, 1, 1)).cumsum(0)[t % 3]).tanh()
        return h

    def growing_window(self, x):
        h = x[0]
        for t in range(x.shape[0]):
            h = (x[: t + 1] * h).tanh().cumsum(0)[-1] / (t + 1)
        return h
