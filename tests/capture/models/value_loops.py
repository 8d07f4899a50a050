"""Loops that tensors' values end, or whose sizes they decide."""

import itertools

import torch
from torch import nn

from tests.capture.expected import expect

SHORT = {"T": (1, 64)}


@expect(variants=1, whiles=1)
def halves_until_small(x):
    steps = 0
    while x.abs().max() > 0.1:
        x = x / 2
        steps += 1
    return x, steps


@expect(variants=1, whiles=1)
class StopsOnItsGate(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.frame = nn.GRUCell(3, 3), nn.Linear(3, 2)

    def forward(self, x):
        h, spent, frames = x.new_zeros(1, 3), x.new_zeros(()), []
        while True:
            h = self.cell(((x @ h[0])[:, None].softmax(0) * x).sum(0, keepdim=True), h)
            frames.append(self.frame(h))
            spent = spent + h.abs().mean()
            if spent > 2 or len(frames) == 12:
                break
        return torch.stack(frames, 1)


@expect(variants=1, whiles=1)
def breaks_out_of_a_range(x):
    total, rows = x.new_zeros(3), []
    for t in range(len(x)):
        if x[t, 1] > 0.5:
            continue
        total += x[t]
        rows.append(total * t)
        if total[0] > 0.7:
            break
    else:
        total = -total
    return total, t, torch.stack([total, *rows])


@expect(variants=1, whiles=1)
def returns_from_a_loop(x):
    for t, row in enumerate(x):
        if row[0] > 0.8:
            return row * t
    return x.mean(0)


@expect(variants=1, whiles=1)
def returns_from_an_endless_loop(x):
    guess = x.abs() + 1
    for step in itertools.count(1):
        better = (guess + x.abs() / guess) / 2
        if (better - guess).abs().max() < 0.3:
            return better, step
        guess = better
    raise AssertionError


@expect(variants=1, whiles=2, dims=SHORT)
def nested(x):
    found, t = [], 0
    while t < len(x) and x[t, 0] > -1:
        row = x[t].abs() + 0.2
        while row.sum() < 4:
            row = row * 2
            if row[0] > 3:
                break
        else:
            row = -row
        found.append(row)
        t += 1
    return torch.stack([x[0], *found])


@expect(variants=1, whiles=1)
def starts_with_none(x):
    best = None
    for row in x:
        if best is None or row[0] > best[0]:
            best = row
        if best[1] > 0.5:
            break
    return best


@expect("forward(n: i64[] in 1..40)", variants=1, whiles=1)
def python_ints(n):
    n, path = n.item(), []
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        path.append(n)
    return torch.tensor(path, dtype=torch.int32)


@expect(variants=1, whiles=1)
class FillsItsBuffer(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(8, 3))

    def forward(self, x):
        h = x[0]
        for t in range(8 * len(x)):
            self.cache[t % 8] += h
            h = (self.cache[: t % 8 + 1].mean(0) + h).sin()
            if h[0] > 0.3 or t > 20:
                break
        return h


@expect("forward(x: f32[2, 3], steps: N)", dims={"N": (1, 100)}, variants=1, whiles=1)
def while_on_sizes(x, steps):
    words = x[:, :1]
    while words.shape[1] <= steps:
        word = (words[:, -1] + x.sum(1)).sin()
        if words.shape[1] < 3:
            word = word * 2
        words = torch.cat([words.flip(0), word[:, None]], 1)
    return words / words.shape[1] ** 0.6


@expect(variants=1, whiles=1)
def halves_its_length(x):
    while len(x) > 1:
        x = x[: len(x) // 2] + x[len(x) - len(x) // 2 :]
    return x


def _overlaps(box, others):
    sides = torch.minimum(box[2:], others[:, 2:]) - torch.maximum(box[:2], others[:, :2])
    shared = sides.clamp(min=0).prod(1)
    areas = (others[:, 2:] - others[:, :2]).prod(1)
    return shared / ((box[2:] - box[:2]).prod() + areas - shared)


@expect("forward(corners: f32[T, 2], scores: f32[T])", dims={"T": (2, 1000)}, variants=1, whiles=1)
def suppresses_boxes(corners, scores):
    boxes = torch.cat([corners, corners + 1.5], 1)
    order, kept = scores.argsort(descending=True), []
    while order.numel() > 0:
        best = order[0]
        kept.append(best.item())
        if order.numel() == 1:
            break
        order = order[1:][_overlaps(boxes[best], boxes[order[1:]]) <= 0.3]
    return torch.tensor(kept, dtype=torch.long), boxes[kept]


@expect("forward(corners: f32[T, 2], scores: f32[T])", dims={"T": (2, 1000)}, variants=1)
def squeezes_what_is_left(corners, scores):
    """With one box left, `order` has rank 0."""
    boxes = torch.cat([corners, corners + 1.5], 1)
    order, kept = scores.sort(0, descending=True)[1], []
    while order.numel() > 0:
        if order.numel() == 1:
            kept.append(order.item())
            break
        kept.append(best := order[0].item())
        left = (_overlaps(boxes[best], boxes[order[1:]]) <= 0.3).nonzero().squeeze()
        if left.numel() == 0:
            break
        order = order[left + 1]
    return torch.LongTensor(kept)


@expect(variants=1, whiles=1)
def collects_pieces_of_any_length(x):
    pieces = [x[:, :1]]
    for t in range(len(x)):
        pieces.append(x[:, x[t] > 0] * pieces[-1].shape[1])
        if x[t, 0] > 1:
            pieces.append(x)
            break
    return torch.cat(pieces, 1), pieces[1], len(pieces)


@expect(variants=1, whiles=1)
def grows_by_a_mask(x):
    kept = x.new_zeros(0)
    for row in x:
        kept = torch.cat([kept, row[row > 0]])
    return kept


@expect(variants=1, whiles=1)
def pads_selections(x):
    parts = []
    for row in x:
        parts.append(row[row > 0])
    return torch.nn.utils.rnn.pad_sequence(parts)


@expect(variants=1, whiles=1)
def pads_selected_rows_on_the_left(x):
    parts = []
    for row in x:
        parts.append(row.outer(row)[row > 0])
    return torch.nn.utils.rnn.pad_sequence(parts, True, -1.0, "left")


@expect(variants=1, loops=1)
def loops_over_a_selection(x):
    total = x.new_zeros(3)
    for row in x[x[:, 0] > 0]:
        total = total * 0.5 + row
    return total


@expect("forward(x: f32[T, 3], n: i64[] in -2..5)", variants=1, loops=1)
def range_of_a_value(x, n):
    for step in range(n):
        x = x.sin() + step
    return x


@expect(variants=1, whiles=1)
def steps_by_python(x):
    t = 0
    while t < len(x):
        t = max(t + 1, 1)
    return x * t


@expect(refusal=r"x is float32\[1, T, 3\] on one side of this branch and float32\[T, 3\]")
def gains_an_axis(x):
    while x.sum() < 10:  # here
        x = x[None] + 1
    return x


def _rows(x):
    for t in range(3):
        x += 1
        yield x[0, t]


@expect(refusal="runs over an iterator")
def leaves_a_generator(x):
    for item in _rows(x):  # here
        if item > 1:
            break
    return x


@expect(variants=1, whiles=1)
def grows_a_cache_and_its_mask_together(x):
    keys, mask = x.t(), torch.ones(len(x) + 1)
    while mask.sum() < len(x) + 3:
        keys = torch.cat([keys, keys[:, -1:].cos()], 1)
        # Each of these splits the trace unless the sizes are known to fit.
        assert keys.shape[1] == len(mask) and keys[:, -1:].shape == (3, 1)
        mask = torch.cat([mask, (keys * mask).mean().sigmoid()[None]])
    return keys.view(-1), mask


@expect(variants=1, whiles=1)
def grows_by_one_only_at_first(x):
    rows, count = x, 1
    while rows.abs().sum() < x.abs().sum() + 10:
        rows = torch.cat([rows, rows.new_ones(count, 3) / 2])
        count += 1
    return rows


@expect(variants=1, whiles=1)
def counts_down_in_a_tensor(x):
    left = torch.tensor(30)
    while left > 0:
        x, left = x.sin() + 0.1, left - 1
    return x


@expect(variants=1, whiles=0)
def needs_each_count_as_a_key(x):
    left, scales = torch.tensor(12), {str(n): 1 + n / 8 for n in range(13)}
    while left > 0:
        x, left = x.sin() * scales[str(left.item())], left - 1
    return x
