"""Models that tell autograd to depart from their arithmetic."""

import torch
from torch import nn
from torch.autograd import Function, Variable
from torch.utils.checkpoint import checkpoint

from tests.training.cases import expect


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)


@expect()
class Detaches(Layer):
    def forward(self, x):
        y = self.fc(x)
        return (y.round() - y).detach() + y * y.data * x.detach()[:, :1], y.detach()


@expect()
class DetachesInPlace(Layer):
    def forward(self, x):
        y = self.fc(x)
        z = y + 1
        y.detach_()
        return y * z


@expect()
class NoGrad(Layer):
    def forward(self, x):
        y = self.fc(x)
        with torch.no_grad():
            scale, row, gathered = self.fc(y).abs().amax(), y[0], torch.zeros_like(y)
        gathered += y
        return gathered * row / scale


@expect()
class NoGradLoop(Layer):
    def forward(self, x):
        history = []
        for step in x:
            history.append(self.fc(step))
        with torch.no_grad():
            h = x[0] + 0
            for step in x:
                h = self.fc(h * step).tanh()
            frozen = torch.stack(history)
        return torch.stack(history) * h * frozen


@expect()
class WritesUnseen(Layer):
    def forward(self, x):
        a, b, c = self.fc(x) + 1, self.fc(x) + 2, self.fc(x) + 3
        with torch.no_grad():
            a[:, 0] = x[:, 1] * 3
        b.data.clamp_(max=2)
        c.data = c.data.sign()
        return a * b * c


@expect()
class LogsThroughData(Layer):
    def forward(self, x):
        y, log = self.fc(x), torch.zeros_like(x)
        log.data[0] = y[0]
        return y * log


@expect()
class OldVariables(Layer):
    def forward(self, x):
        outputs = Variable(torch.zeros_like(x))
        for t in range(x.shape[0]):
            outputs[t] = self.fc(x[t])
        return outputs


@expect(refusal="detached tensor that was given a gradient in place")
class Reattaches(Layer):
    def forward(self, x):
        y = self.fc(x).detach()
        y += self.fc(x)
        return y * 2  # here


@expect()
class AsksAboutGradients(Layer):
    def forward(self, x):
        y = self.fc(x)
        return y * (2 if torch.is_grad_enabled() else 3) * (5 if y.requires_grad else 7)


@expect()
class FrozenAndTied(Layer):
    def __init__(self):
        super().__init__()
        self.twin, self.unused = nn.Linear(3, 3), nn.Linear(3, 3)
        self.twin.weight = self.fc.weight
        self.twin.bias.requires_grad_(False)

    def forward(self, x):
        return self.twin(self.fc(x).tanh()) @ self.fc.weight


class Spike(Function):
    @staticmethod
    def forward(ctx, voltage, sharpness):
        ctx.save_for_backward(voltage)
        ctx.sharpness = sharpness
        return (voltage > 0).to(voltage.dtype)

    @staticmethod
    def backward(ctx, gradient):
        (voltage,) = ctx.saved_tensors
        result = gradient.clone()
        result[voltage > 1] = 0
        return result / (ctx.sharpness * voltage.abs() + 1) ** 2, None


spike = Spike.apply


@expect(loops=1)
class Spiking(Layer):
    def forward(self, x):
        voltage, spikes = torch.zeros_like(x[0]), []
        for step in x:
            voltage = 0.9 * voltage + self.fc(step)
            spikes.append(spike(voltage - 0.2, 3.0))
            voltage = voltage * (1 - spikes[-1])
        return torch.stack(spikes)


class Scaled(Function):
    @staticmethod
    def forward(x, scale, ignored):
        y = x * scale
        return y, y.exp(), y.argmax(), x + ignored

    @staticmethod
    def setup_context(ctx, inputs, outputs):
        ctx.save_for_backward(inputs[0], outputs[1])
        ctx.mark_non_differentiable(outputs[3])

    @staticmethod
    def backward(ctx, first, second, *_):
        x, exponential = ctx.saved_tensors
        return -first * exponential, (first + second) * x, None


class Reverses(Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


@expect()
class OwnRules(Layer):
    def forward(self, x):
        y, exponential, _, fixed = Scaled.apply(Reverses.apply(x), self.fc.bias, self.fc(x))
        return y * fixed, exponential


reverses_unseen = vars(torch._C._FunctionBase)["apply"].__get__(None, Reverses)


@expect(refusal="Reverses.apply cannot be traced under this name")
class TookApplyEarly(Layer):
    def forward(self, x):
        return reverses_unseen(self.fc(x))  # here


@expect()
class Checkpoints(Layer):
    def forward(self, x):
        return checkpoint(lambda y: self.fc(y).tanh(), x, use_reentrant=False)


@expect(refusal="cannot run a gradient's hook")
class HooksATensor(Layer):
    def forward(self, x):
        y = self.fc(x)
        if y.requires_grad:
            y.register_hook(lambda gradient: gradient.clamp(-1, 1))  # here
        return y


@expect(refusal="fc has a backward hook")
class HooksAModule(Layer):
    def __init__(self):
        super().__init__()
        self.fc.register_full_backward_hook(lambda *_: None)

    def forward(self, x):
        return self.fc(x)


class Remembers(Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", torch.ones(3))


@expect()
class KeepsDetachedState(Remembers):
    def forward(self, x):
        y = self.fc(x) * self.last
        self.last = y.mean(0).detach()
        return y


@expect(refusal="last would carry a gradient from one call to the next")
class KeepsItsHistory(Remembers):
    def forward(self, x):
        y = self.fc(x) * self.last
        self.last = y.mean(0)  # here
        return y


@expect(refusal="last would carry a gradient from one call to the next; store a detach()")
class KeepsItsHistoryInAnAttribute(Layer):
    def __init__(self):
        super().__init__()
        self.last = torch.ones(3, dtype=torch.float64)

    def forward(self, x):
        y = self.fc(x) * self.last
        self.last = y.mean(0)  # here
        return y


@expect(refusal="changes fc.bias, which is trained")
class ClampsItsWeights(Layer):
    def forward(self, x):
        self.fc.bias.data.clamp_(-0.1, 0.1)  # here
        return self.fc(x)


@expect(refusal="has a gradient into the argument x")
class WritesItsArgument(Layer):
    def forward(self, x):
        x += self.fc.bias  # here
        return x * 2


@expect("forward(x: f64[T, 3, 5])", dims={"T": (2, 99)}, at=(2, 5))
class Normalises(nn.Module):
    def __init__(self):
        super().__init__()
        self.batch = nn.BatchNorm1d(3, momentum=0.3)
        self.instance = nn.InstanceNorm1d(3, affine=True, track_running_stats=True)

    def forward(self, x):
        y = self.instance(self.batch(x).relu() + x)
        return y, [buffer.clone() for buffer in self.buffers()]


@expect()
def meets_corners(x):
    y = (x * 3).round().detach() + (x - x.detach())
    functional = torch.nn.functional
    clamps = y.clamp(0, 1), y.clamp_min(0), y.clamp_max(1), y.clamp(y[:, :1], y[:, 1:2])
    return *clamps, y.abs(), y.relu(), functional.relu6(y), functional.leaky_relu(y), y.max(1)[0]


@expect()
def masks_an_infinite_side(x):
    hidden = torch.full_like(x, -torch.inf).tril(-1) + x
    scores = torch.nn.functional.scaled_dot_product_attention(
        x, x, x, attn_mask=(x @ x.t() > 0) & (x[:, :1] > 0)
    )
    return scores, hidden.softmax(0), torch.nn.functional.softplus(x * 1000), (x * 0).norm()
