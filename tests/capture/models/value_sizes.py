"""Sizes that depend on tensors' values, with no LibTorch."""

import torch
import torch.nn.functional as F
from torch import nn

from tests.capture.expected import expect

IDS = "forward(ids: i64[T] in 0..5)"


@expect(variants=1)
def masks(x):
    rows, columns = torch.where(x > 0.5)
    kept = x[:, 0] > 0
    both = x[kept, 1] * x[:, 2][kept]
    return (x > 1).nonzero(), x[rows, columns], x.masked_select(x < 0), both, x[:, x[0] > 0]


@expect(variants=1)
def writes_through_a_mask(x):
    y, kept = x.clone(), x[:, 0] > 0
    y[kept] = y[kept].softmax(0) * 2
    y[~kept, 1:] = x[~kept, :2]
    return y


@expect(IDS, variants=1)
def distinct(ids):
    pairs = torch.stack([ids % 2, ids // 3], 1)
    return (
        ids.unique(return_inverse=True, return_counts=True),
        ids.unique_consecutive(return_counts=True),
        pairs.unique(dim=0, return_inverse=True),
        ids.bincount(),
        F.one_hot(ids),
    )


@expect("forward(x: f32[T, 3], counts: i64[T] in 0..3)", variants=1)
def repeats(x, counts):
    return x.repeat_interleave(counts, 0).cumsum(0), torch.repeat_interleave(counts)


@expect("forward(x: f32[T, 3], n: i64[] in -6..6)", variants=1)
def slices(x, n):
    return x[:n], x[n:], x[-n:-1], x[1 : n * 2 : 2]


@expect("forward(x: f32[T, 3], n: i64[] in 0..6)", variants=1)
def as_sizes(x, n):
    steps = torch.arange(n) + torch.ones(n)
    k = int((x > 0).sum().item() * 0.5)
    return steps, x[0].expand(n + 1, 3) * 2, x.flatten().topk(k).values


@expect(variants=1)
def python_asks(x):
    kept = x[x[:, 0] > 0]
    if len(kept) == 0:
        return x.new_zeros(3), 0.0
    return kept.amax(0), len(kept) / len(x)


@expect(variants=1)
def few_rows(x):
    best = x[:, 0] == x[:, 0].max()
    found = (x[:, 1] > 0).nonzero().squeeze()
    n, rows = (x > 0).sum().item(), [x[0]]
    rows.extend(x[x[:, 2] > 0])
    numbers = torch.tensor(x[x > 1].tolist())
    picked = x.index_select(0, found)
    return (
        best.nonzero().item(),
        x - x[best][:1],
        picked,
        torch.arange(-n, n + 1),
        torch.stack(rows),
        numbers,
    )


class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = nn.Linear(3, 4)
        self.experts = nn.ModuleList(nn.Sequential(nn.Linear(3, 3), nn.SiLU()) for _ in range(4))

    def busy(self, chosen):
        return range(4)

    def forward(self, x):
        share, chosen = self.router(x).softmax(-1).topk(2)
        y = torch.zeros_like(x)
        for expert in self.busy(chosen):
            row, slot = torch.where(chosen == expert)
            if row.numel() == 0:
                continue
            y.index_add_(0, row, self.experts[expert](x[row]) * share[row, slot, None])
        return y


@expect(variants=1)
class SkipsIdleExperts(Mixture):
    pass


@expect(variants=1, loops=1, skipped=r"value_sizes.py:\d+ branches .* one side never ran")
class VisitsBusyExperts(Mixture):
    def busy(self, chosen):
        return F.one_hot(chosen, 4).sum((0, 1)).nonzero()


@expect(refusal="a list whose length has a range")
def returns_a_list(x):
    return x[x > 0].tolist()


@expect(variants=1, loops=1)
def counts_to_a_truncated_float(x):
    for turn in range(int(x[0, 0] * 3)):
        x = x + turn
    return x


@expect(whiles=1)
def irregular_counter_as_a_size(x):
    h, n = x[0], 1
    for _ in x:
        n = n * 3 % 101
        h = h + x[:n].sum(0)
    return h


@expect(refusal="takes apart a list whose length has a range")
def counts_distinct_items(x):
    return x * len(set(x[x > 0].tolist()))  # here


@expect(refusal="takes apart a list whose length has a range")
def measures_the_text_of_a_list(x):
    return x * len(f"{x[x > 0].tolist()}")  # here


@expect(variants=1)
def prints_a_list(x):
    print(f"chosen: {x[x > 0].tolist()}")
    return x * 2


@expect(variants=2)
def takes_a_size_from_other_values_by_length(x):
    n = (x[0] > 0).sum() if len(x) > 4 else (x[0] < 0).sum()
    return torch.arange(int(n))


@expect(variants=2)
def selects_from_more_rows_than_its_first_variant_has(x):
    rows = (x if len(x) > 1 else x[:])[:, 0]
    return rows[rows > 0]
