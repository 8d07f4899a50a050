"""Loops that would be wrong if they stayed loops."""

import itertools

import torch
from torch import nn

from tests.capture.expected import expect


@expect(refusal="iterator that was made before the loop")
def takes_from_an_iterator(x):
    gains, h = itertools.cycle([1.0, 1.0, 1.0, 2.0]), x[0]
    for row in x:
        h = h + row * next(gains)  # here
    return h


@expect(refusal="index as a plain Python int.*runs T times")
def looks_up_the_index(x):
    h = x[0]
    for t in range(len(x)):
        try:
            h = h * {3000: 2.0}[t]  # here
        except:  # noqa: E722
            h = h + x[t]
    return h


@expect(refusal="index as a plain Python int")
def formats_the_index(x):
    h = x[0]
    for t in range(len(x)):
        print(f"iteration {t} of {x.shape}")
        h = h * len(f"{t}")  # here
    return h


@expect(refusal="collects a tensor that the loop also changes in place; append a clone")
def appends_what_it_changes(x):
    h, outputs = torch.zeros(3), []
    for row in x:  # here
        h += row
        outputs.append(h)
    return torch.stack(outputs)


@expect(refusal="collects a tensor that the loop also changes in place")
def changes_what_it_appended(x):
    h, outputs = torch.zeros(3), []
    for row in x:  # here
        h.mul_(0.5)
        h = h + row
        outputs.append(h)
    return torch.stack(outputs)


@expect(refusal="share their memory.*clone")
def changes_the_last_item_afterwards(x):
    h, outputs = torch.zeros(3), []
    for row in x:  # here
        h = h + row
        outputs.append(h)
    h.zero_()
    return torch.stack(outputs)


@expect(refusal="share their memory")
def carries_a_view_that_goes_stale(x):
    scratch, total = torch.zeros(1, 3), torch.zeros(3)
    previous = torch.zeros(3)
    for row in x:  # here
        scratch[0] = row
        total = total + previous
        previous = scratch[0]
    return total


@expect(refusal="IndexError.* where iteration == 3000")
def fails_in_one_iteration(x):
    h = x[0]
    for t in range(len(x)):
        if t == 3000:
            h = h[7]  # here
    return h


@expect(refusal="list whose length has a range; return torch.stack")
def returns_a_list(x):
    return [row * 2 for row in x]


@expect(refusal="at T = 67 differs from eager")
def hides_its_state(x):
    h = x[0]
    torch.hidden_iterations = 0
    for row in x:
        torch.hidden_iterations += 1
        h = h + row * (2.0 if torch.hidden_iterations > 40 else 1.0)  # here
    return h


@expect(refusal="returned before it is written, at T = 1; make it with torch.zeros")
def leaves_a_row_unwritten(x):
    out = torch.empty_like(x)  # here
    for t in range(1, len(x)):
        out[t] = x[t]
    return out


@expect(refusal="reads memory that nothing wrote")
class ReadsAheadOfItsWrites(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)

    def forward(self, x):
        out = torch.FloatTensor(len(x), 3)
        for t in range(len(x)):
            out[t] = self.linear(out[t - 1]) + x[t]  # here
        return out


@expect(refusal="the two sides of cond differ")
def sides_differ(x):
    return torch.cond(x.sum() > 0, lambda: x.sum(), lambda: x.sum(0))  # here
