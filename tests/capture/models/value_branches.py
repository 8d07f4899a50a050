"""Python that branches on tensors' values."""

import collections
import contextlib
import dataclasses
import functools
import math

import torch
from torch import nn

from tests.capture.expected import expect


@expect(variants=1)
def both_sides(x):
    if x[0, 0] > 0:
        y, scale = x.relu(), 2
    elif x[0, 1].item() > 0.1:
        y, scale = x.tanh(), 3
    else:
        y, scale = x, 4
    return y * scale + 1


@expect(variants=1)
def and_or_not(x):
    a, b, c = x[0] > 0
    if a and not b or c and x.shape[1] == 3:
        x = x + 1
    if not (a or b.item()):
        x = x * 2
    return x


@expect(variants=1)
def in_expressions(x):
    y = x if x[0, 0] > 0 else -x
    larger = max(x[0, 1], x[0, 2])
    is_both = bool(x[0, 1] > 0) and not x[0, 2] > 0
    return y * larger, is_both, x[0, 0].relu() or x[0, 1]


@expect(variants=1)
def early_returns(x):
    if x[0, 0] > 0.5:
        return x, 1
    y = x.sum(1)
    if x[0, 1] > 0:
        if x[0, 2] > 0:
            return x * y[:, None], 2
        y = -y
    with torch.no_grad():
        if y[0] > 0:
            return x - 1, 3
    return x + y[:, None], 4


@expect(variants=1)
def not_a_number(x):
    """No comparison with a NaN holds, so `not a > b` is not `a <= b`."""
    number = x[0, 0].sqrt().item()
    if not number > 0.5:
        x = x + 1
    if number <= 0.5:
        x = x * 3
    return x - 1 if number != number else x


@expect("forward(x: f32[T, 3], scale: float)", variants=1)
def on_a_float_argument(x, scale):
    return x * scale if scale > 0.1 else x


@expect(variants=1)
def sizes_differ(x):
    if x[0, 0] > 0:
        x = torch.cat([x, x])
    return x.softmax(0), x.shape[0]


@expect(variants=1)
def writes_in_place(x):
    y = x.clone()
    row = y[0]
    if x[0, 0] > 0:
        y[:, 1] = 5
        x += 1
    else:
        row *= 2
    return y, row


@expect(variants=1)
class KeepsState(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(()))
        self.register_buffer("best", torch.full((3,), -1.0))

    def forward(self, x):
        if x[0, 0] > 0:
            self.seen += 1
            self.best = torch.maximum(self.best, x[0])
        return x * self.seen + self.best


@dataclasses.dataclass
class Pair:
    first: torch.Tensor
    count: int


@expect(variants=1)
def containers(x):
    table = {"a": x, "b": [x, 1.0]}
    if x[0, 0] > 0:
        table["a"], table["b"][1], pair = x * 2, 2.5, Pair(x.exp(), 1)
    else:
        pair = Pair(x.cos(), x.shape[0])
    return table["a"] * table["b"][1] + pair.first * pair.count


@expect(variants=1)
def list_lengths_differ(x):
    parts = [x.sum(0)]
    for column in range(3):
        if x[0, column] > 0:
            parts.append(x[-1] * column)
    return torch.stack(parts), parts[-1], len(parts)


@expect(variants=1)
def joined_further_on(x):
    """The sides leave objects of different kinds, which only the next lines use."""
    bias = x.mean() if x[0, 0] > 0 else None
    activation = torch.tanh
    if x[0, 1] > 0:
        activation = torch.relu
    y = activation(x if bias is None else x + bias)
    return y + 1


def _mask_or_none(x):
    if (x[0] > 0).any():
        return x > 0
    return None


@expect(variants=1)
def joined_in_the_caller(x):
    mask = _mask_or_none(x)
    return x if mask is None else x * mask


@expect(variants=1, is_factory=True)
def a_lambda():
    return lambda x: x if x[0, 0] > 0 else -x


@expect(variants=1)
def filters_a_comprehension(x):
    return torch.stack([x[0]] + [row * 2 for row in x if row[0] > 0])


@expect(variants=1)
class ExitsEarly(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(3, 3) for _ in range(4))

    def forward(self, x):
        for depth, layer in enumerate(self.layers):  # noqa: B007
            x = x + layer(x)
            if x[0, 0] > 0.5:
                break
        return x, depth


@expect(variants=1)
class ChoosesAModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(3, 2) for _ in range(3))

    def forward(self, x):
        expert = self.experts[x[0].argmax()]
        return expert(x) + self.experts[-1 - x[0].argmin().item()](x)


@expect(variants=1)
class NamesAModule(nn.Module):
    def __init__(self):
        super().__init__()
        names = ["expert_2", "expert_00", "expert_0", "shared", "expert_1", "expert_7"]
        self.experts = nn.ModuleDict({name: nn.Linear(3, 2) for name in names})

    def forward(self, x):
        scales = {"0x": 2.0, "-1x": 3.0, "-2x": 5.0}
        try:
            x = x * scales[f"{x[0].argmax() - 1}x"]
        except KeyError:
            x = x + 1
        return self.experts[f"expert_{x[0].argmax()}"](x) * scales[f"{-x[0].argmin().item()}x"]


@expect(variants=1)
def catches_what_a_side_raises(x):
    try:
        if x[0, 0] > 0:
            x = x + 1
            raise KeyError
        x = x * 2
    except KeyError:
        x = x - 5
    finally:
        y = x.cos()
    with contextlib.suppress(ValueError):
        if x[0, 1] > 0:
            y = y + 1
            raise ValueError
        y = y * 3
    return y


@expect(variants=1, loops=1)
def in_a_counted_loop(x):
    total, hits = x.new_zeros(3), 0
    for t in range(len(x)):
        if x[t, 0] < 0:
            continue
        total = total + x[t] * t
        hits += 1
    return total, hits


@dataclasses.dataclass
class Doubled:
    given: torch.Tensor

    def __post_init__(self):
        self.twice = self.given * 2


@expect(variants=1)
def attributes_beside_fields(x):
    held = Doubled(x) if x[0, 0] > 0 else Doubled(x * 3)
    while held.given.abs().max() > 0.5:
        held = Doubled(held.given / 2)
    counts = collections.defaultdict(int if x[0, 1] > 0 else lambda: 5)
    y = x + 1
    y.factor = 1
    if x[0, 2] > 0:
        y.factor = 2
    return held.twice + counts["missing"], y * y.factor


@expect(variants=1)
def floats_as_python_has_them(x):
    number = x[0, 0].sqrt().item()
    whole = 0 if math.isnan(number) else int(number * 3)
    return max(0.1, number), min(number, 0.1), number - number, x[:whole], math.isfinite(number)


@expect(variants=1)
def sets_autocast_on_one_side(x):
    if x[0, 0] > 0:
        torch.set_autocast_enabled("cpu", True)
    y = x @ x.T
    width = y.element_size()
    torch.set_autocast_enabled("cpu", False)
    return width


@expect(variants=1)
def reorders_a_dict(x):
    table = {"a": x, "b": x * 2}
    if x[0, 0] > 0:
        table["a"] = table.pop("a")
    first, second = table.values()
    return first - second


@expect(variants=1)
def holds_a_new_list_twice(x):
    if x[0, 0] <= 0:
        return x
    else:
        holder = functools.partial(len, items := [1.0])
    items.append(2.0)
    return x * holder()


@expect(variants=1)
def an_error_cancels_a_return(x):
    try:
        with contextlib.ExitStack() as stack:
            stack.callback(int, "no number")
            if x[0, 0] > 0:
                return x + 1
    except ValueError:
        x = x * 2
    return x


@expect(refusal="may be an expanded tensor")
def writes_to_an_expanded_tensor(x):
    rows = (x[0] + 1).expand(2, 3) if x[0, 0] > 0 else (x[0] + 2).expand(2, 3)
    rows[0] += 1  # here
    return rows


@expect(refusal="nest more than 24 deep")
def recurses(x):
    if x.abs().max() > 1:
        return recurses(x / 2)
    return x


@expect(refusal=r"y is float32\[T, 3\] on one side of this branch and int64\[T, 3\] on the other")
def types_differ(x):
    y = x.long()
    if x.sum() > 0:  # here
        y = x
    return y


@expect(refusal=r"the result is None on one side of this branch and float32\[T, 3\] on the other")
def one_side_returns_nothing(x):
    if x.sum() > 0:  # here
        return x


@expect(refusal="name is a str on one side of this branch and another on the other")
def strings_differ(x):
    name = "high" if x.sum() > 0 else "low"  # here
    return x, name


@expect(refusal="two names for one tensor.*clone")
def may_write_to_either(x):
    y, z = x + 1, x + 2
    chosen = y if x.sum() > 0 else z  # here
    chosen += 1
    return y, z


@expect(variants=1)
def looks_like_a_check_and_is_none(x):
    x = x.clone()
    if x.sum() > 0:
        print(x.add_(1))
    if torch.equal(x[0] > 0, x[-1] > 0):
        x = -x
    try:
        if x[0, 0] > 0:
            raise ValueError
    except ValueError:
        x = x * 2
    return x
