"""What lasts from call to call becomes the program's state, or is refused. Nothing freezes."""

import datetime
import functools
import random
import time

import numpy as np
import torch
from torch import nn
from torch.autograd import Variable

from tests.capture.expected import expect

FIXED = "forward(x: f32[4, 3])"


@expect("forward(x: f32[T, 3])", "store(x: f32[3])", "peek()")
class SharedBuffer(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))

    def forward(self, x):
        self.total += x.mean(0)
        return x * self.total

    def store(self, x):
        self.total[1:].copy_(x[1:])

    def peek(self):
        return self.total.clone()


@expect()
class ReplacedTensors(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("current", torch.zeros(3))
        self.previous = torch.ones(3)

    def forward(self, x):
        change = self.current - self.previous
        self.previous, self.current = self.current, x.mean(0).detach()
        return x + change


@expect(loops=1)
class StateThroughALoop(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("h", torch.zeros(3))
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x):
        for row in x:
            self.h = torch.tanh(self.h + row)
            self.steps += 1
        return self.h * self.steps


@expect()
class TiedWeights(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = nn.Linear(3, 3), nn.Linear(3, 3)
        self.decode.weight = self.encode.weight
        self.first_row = self.encode.weight.detach()[0]

    def forward(self, x):
        return self.decode(self.encode(x)) + self.first_row


@expect()
class OnlyRemembers(nn.Module):
    def forward(self, x):
        self.last_input, self.last_shape, self.was_called = x, x.shape, True
        return x * 2


@expect()
class LazyConstant(nn.Module):
    def __init__(self):
        super().__init__()
        self.mask, self.cache = None, {}

    def forward(self, x):
        if self.mask is None:
            self.mask = torch.ones(3, 3).tril()
        if "gains" not in self.cache:
            self.cache["gains"] = torch.arange(3.0) + 1
        return x @ self.mask * self.cache["gains"]


@functools.cache
def ramp(length):
    return torch.arange(length)[:, None]


@expect()
def cached_function(x):
    return x + ramp(len(x))


@expect()
class NormalisedByAHook(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.utils.spectral_norm(nn.Linear(3, 3))

    def forward(self, x):
        return self.linear(x)


@expect(refusal=r"changes the Python value self\.n .*register_buffer")
class CountsCalls(nn.Module):
    n = 0

    def forward(self, x):
        y = x * 2
        self.n += 1  # here
        return y if self.n < 1000 else -y


@expect(refusal=r"self\.is_first and later calls depend on it")
class DiffersTheFirstTime(nn.Module):
    def __init__(self):
        super().__init__()
        self.is_first = True

    def forward(self, x):
        y = x if self.is_first else -x
        self.is_first = False  # here
        return y


@expect("forward(x: f32[T, 3])", "disable()", refusal=r"self\.gain")
class OneEntrySetsAnothersFlag(nn.Module):
    gain = 2

    def forward(self, x):
        return x * self.gain

    def disable(self):
        self.gain = 0  # here


@expect(refusal="tensor that an earlier call left")
class RemembersATensor(nn.Module):
    h = None

    def forward(self, x):
        self.h = x[0] if self.h is None else self.h + x[0]  # here
        return self.h


@expect(refusal="size that an earlier call left")
class RemembersASize(nn.Module):
    previous = None

    def forward(self, x):
        is_same = self.previous is None or len(x) == self.previous  # here
        self.previous = len(x)
        return x if is_same else -x


CALLS = []


@expect(refusal="changes the Python value CALLS")
def changes_a_global(x):
    CALLS.append(None)  # here
    return x * min(len(CALLS) // 100, 1)


@expect(refusal=r"changes self\.counts")
class ChangesAnArray(nn.Module):
    def __init__(self):
        super().__init__()
        self.counts = np.zeros(1)

    def forward(self, x):
        self.counts[0] += 1  # here
        return x


@expect(refusal="iterator that lasts")
class KeepsAnIterator(nn.Module):
    def __init__(self):
        super().__init__()
        self.gains = iter([1, 1, 1, 1, 1, 1, 2])

    def forward(self, x):
        return x * next(self.gains)  # here


@expect(refusal="random number in Python")
def python_random(x):
    return x * random.random()  # here


@expect(refusal="random number in Python")
def numpy_random(x):
    return x * np.random.default_rng().normal()  # here


@expect(refusal="random number in Python")
def random_by_another_route(x):
    return x * sum(map(random.uniform, [0], [1]))  # here


@expect(refusal="reads a clock")
def clock(x):
    return x * (time.time() % 2)  # here


@expect(refusal="reads a clock")
def calendar(x):
    return x * datetime.datetime.now().day  # here


@expect(FIXED, refusal=r"training mode.*\.eval\(\)")
class BatchNormInTraining:
    def __init__(self):
        self.norm = nn.BatchNorm1d(3)

    def forward(self, x):
        return self.norm(x)  # here


@expect()
def fresh_buffer_each_call(x):
    total, literal = torch.zeros(3), torch.tensor([1.0, 2.0, 3.0])
    total += x[0]
    literal[1] += x[0, 0]
    return total + literal


@expect("step(x: f32[B, T, 3], w: f32[3, 3])", dims={"B": (1, 8), "T": (1, 4096)}, loops=1)
class OldHabits:
    def __init__(self):
        self.activation = lambda x: x.clamp(min=0)

    def step(self, x, w):
        states = torch.FloatTensor(x.size(0), x.size(1), 3)
        h = Variable(x.data.new(x.size(0), 3).zero_())
        for t in range(x.size(1)):
            states[:, t] = h = self.activation(x[:, t] + h.mm(w) * 0.1)
        return states + torch.Tensor([1, 2, 3]) * torch.LongTensor([len(x)])


@expect()
class StateInATuple(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 2)
        self.hidden = torch.zeros(1, 2), torch.zeros(1, 2)

    def forward(self, x):
        y, self.hidden = self.lstm(x, self.hidden)
        return y


@expect(refusal="share memory.*clone")
class TwoBuffersBecomeOne(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = torch.ones(3), torch.zeros(3)

    def forward(self, x):
        self.a += 1
        y = self.b * 1
        self.a = self.b = x[0] * 2
        return y


@expect(refusal="NumPy array is changed later")
def changes_an_array_under_a_tensor(x):
    array = np.zeros(3, np.float32)
    offset = torch.from_numpy(array)  # here
    array[0] = 1
    return x + offset


@expect(variants=2, assumes={"contiguous": [0]})
def writes_through_what_may_be_a_view(x):
    x[:, :2].flatten().add_(1)
    x.t().contiguous().mul_(2)


@expect(refusal="einsum of one tensor may return a view")
def writes_through_einsum(x):
    torch.einsum("ab->ba", x).add_(1)  # here


@expect(refusal="tensor's value")
def text_of_a_tensor(x):
    return x * len(str(x.sum()))  # here


@expect()
def fills_empty_memory_in_parts(x):
    by_slices, by_masks, by_index = (torch.empty_like(x) for _ in range(3))
    by_slices[::2], by_slices[1::2] = x[::2], -x[1::2]
    by_masks[x > 0] = 1
    by_masks[x <= 0] = 2
    by_index[x[:, 0].argsort()] = x
    return by_slices, by_masks, by_index


@expect(refusal="returned before it is written, at T = 102")
def fills_only_short_inputs(x):
    out = torch.empty_like(x)  # here
    out[:100] = x[:100]
    return out


@expect(refusal="returned before it is written")
def fills_through_one_mask(x):
    out = torch.empty_like(x)  # here
    out[x > 0] = 1
    return out


@expect(refusal="returned before it is written")
def fills_through_a_short_index(x):
    out = torch.empty(4, 3)  # here
    out[torch.tensor([0, 2])] = x[0]
    return out


@functools.cache
def the_counts():
    return {"calls": 0}


@expect(refusal="changes the Python value the_counts")
def changes_a_cached_object(x):
    the_counts()["calls"] += 1  # here
    return x if the_counts()["calls"] < 1000 else -x
