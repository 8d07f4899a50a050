"""An `if` on sizes in every layer, which one variant takes both ways."""

import torch.nn.functional as F
from torch import nn

from tests.capture.expected import expect

EVERY = tuple(range(1, 19))
PERIODS = (2, 3, 5, 7)


def joined(**fields):
    return expect(dims={"T": (1, 300)}, **{"at": (*EVERY, 210, 300), "variants": 1} | fields)


@joined()
def pads_as_tensorflow_does(x):
    x = x.T
    for _ in range(4):
        if x.shape[1] % 2 == 0:
            before, total = 0, 1
        else:
            total = max(3 - x.shape[1] % 2, 0)
            before = total // 2
        x = F.avg_pool1d(F.pad(x, (before, total - before)), 3, 2)
    return x


@joined()
def pads_if_need_be(x):
    sums = []
    for period in PERIODS:
        y, was_padded, ends = x, False, [0, 0, 0, 0]
        if len(x) % period != 0 or len(x) == 6:
            missing = period - len(x) % period
            ends[3], was_padded = missing, True
            y = F.pad(x, ends, value=missing)
        sums += [y.view(-1, period, 3).sum(0), was_padded, ends[3]]
    return sums


@joined()
class ChoosesLayers(nn.ModuleList):
    def __init__(self):
        super().__init__(nn.Linear(3, 3) for _ in PERIODS)

    def forward(self, x):
        for period, layer in zip(PERIODS, self, strict=True):
            x = layer(x) if len(x) % period == 1 else x.flip(0)
        return x


@joined(loops=1)
def chooses_beside_a_loop(x):
    for period in PERIODS:
        x = x + period if len(x) % period else -x
    return sum(x)


@joined(variants=16)
def one_side_writes_in_place(x):
    y = x.clone()
    alias = y[:, 1]
    for period in PERIODS:
        if len(x) % period:
            y += period
    return alias


@joined(variants=16)
def writes_to_what_may_be_the_argument(x):
    y = x
    for period in PERIODS:
        y = y * period if len(x) % period == 0 else y
    y += 1
    return y


@joined(variants=16)
def sides_leave_other_kinds(x):
    for period in PERIODS:
        shift = None if len(x) % period else x[0]
        x = x * period if shift is None else x + shift
    return x


@joined(variants=16)
def divides_by_what_is_zero_on_the_other_side(x):
    for period in PERIODS:
        rest = len(x) % period
        x = x * period + 1
        share = len(x) // rest if rest else 0
        x = x + share
    return x


@joined(variants=16)
def needs_the_choice_as_a_plain_number(x):
    name = 0
    for period in PERIODS:
        name = 2 * name + 1 if len(x) % period else 2 * name
    return x * int(str(name))


@expect()
def sees_only_its_own_variables(x):
    shift = 1 if x.dim() else 2
    for _ in range(2):
        shift += 1
    return x + len(locals())
