"""Conditions on a loop's index or length, lists that loops make, and PyTorch's control flow."""

import torch
from torch import nn
from torch._higher_order_ops.scan import scan

from tests.capture.expected import expect


def step(h, x):
    return torch.tanh(h * 0.9 + x)


@expect(loops=1, variants=1, at=(1, 65, 130, 302))
def rare_iterations(x):
    h = torch.zeros(3)
    for t in range(len(x)):
        h = step(h, x[t])
        if t == 301:
            h = h + 100
        if t % 64 == 0:
            h = -h
    return h


@expect(variants=2, at=(1, 176, 177, 178))
def rare_length(x):
    h = torch.zeros(3)
    for row in x:
        h = step(h, row) if len(x) != 177 else h + 1
    return h


@expect(loops=1, variants=1)
def first_and_last_differ(x):
    h = torch.zeros(3)
    for t in range(len(x)):
        if t == 0:
            h = x[0]
        elif t == len(x) - 1:
            h = h * x[t]
        elif t in {3, 4} or t in range(10, 30, 7):
            continue
        else:
            h = step(h, x[t + 1])
    return h


@expect(loops=1, variants=1)
def starts_from_none(x):
    h, first = None, True
    for row in x:
        h = row if h is None else step(h, row)
        if first:
            h, first = h * 2, False
    return h


@expect(loops=1, variants=1)
def set_in_the_first_iteration(x):
    for t in range(len(x)):
        h = x[0] if t == 0 else step(h, x[t])  # noqa: F821
    return h


@expect(loops=1, variants=1)
def starts_from_a_number(x):
    total = 0
    for row in x:
        total += row.abs()
    return total


@expect(loops=1)
def set_in_the_last_iteration(x):
    h, result = x[0], None
    for t in range(len(x)):
        h = step(h, x[t])
        if t == len(x) - 1:
            result = h.sum()
    return result


@expect(loops=1, variants=1)
class AlternatingLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(3, 3) for _ in range(3))

    def forward(self, x):
        h = torch.zeros(3)
        for t, row in enumerate(x):
            h = step(self.layers[t % 3](h), row) * (1.0, -1.0)[t % 2]
        return h


@expect(loops=1)
def index_is_an_int(x):
    h = torch.zeros(3)
    for t in range(len(x)):
        h = step(h, x[t]) if isinstance(t, int) and type(t) is int and (t > 1) is True else -h
    return h


@expect(loops=2, variants=2, at=(1, 9, 10, 11, 12, 40))
def breaks_at_a_iteration(x):
    h = torch.zeros(3)
    for t in range(len(x)):
        h = step(h, x[t])
        if t >= 10:
            break
        h = h * 2
    return h


@expect(loops=1, variants=1)
def reads_the_previous_item(x):
    outputs = [torch.zeros(3)]
    for t in range(len(x)):
        outputs.append(step(outputs[-1] + outputs[t], x[t]))
    return torch.stack(outputs), outputs[0], outputs[-1]


@expect(loops=1, variants=1)
def tests_the_list(x):
    outputs = []
    for row in x:
        outputs.append(step(outputs[-1], row) if outputs else row)
    return torch.stack(outputs, -1) / len(outputs)


@expect(loops=1, variants=1)
def attends_to_its_history(x):
    history = [x[0]]
    for row in x:
        past = torch.stack(history)
        history.append(step((past @ row).softmax(0) @ past, row))
    return torch.vstack(history)


@expect(variants=1)
def list_operations(x):
    outputs, h = [], x[0]
    for row in x:
        h = step(h, row)
        outputs.append(h)
    shifted = [x[0], *outputs[:-1]]
    total = sum(outputs) / len(outputs)
    outputs.reverse()
    return torch.stack(shifted), torch.cat(outputs[::2]), total, outputs.pop()


@expect(variants=1)
def inserts_at_the_front(x):
    outputs, others, h = [], [], x[0]
    for t in reversed(range(len(x))):
        h = step(h, x[t])
        outputs.insert(0, h)
        others = [h + 1] + others
    return torch.stack(outputs), torch.stack(others)


@expect(variants=1)
def fills_a_list_of_none(x):
    forward, backward, h = [None] * len(x), [None] * len(x), x[0]
    for t in range(len(x)):
        forward[t] = h = step(h, x[t])
    for t in reversed(range(len(x))):
        backward[t] = h = step(h, forward[t])
    return torch.stack(forward), torch.stack(backward)


@expect(loops=1, variants=1)
def collects_pairs(x):
    pairs, everything, h = [], (), x[0]
    for row in x:
        h = step(h, row)
        pairs.append((h, h.sum()))
        everything += (h, -h)
    states, sums = zip(*pairs, strict=True)
    return torch.stack(states), torch.stack(sums), torch.stack(everything)


@expect(loops=1, at=(3, 4, 5, 6, 7, 20), dims={"T": (3, 4096)})
def appends_now_and_then(x):
    sampled, late, count, h = [], [], 0, x[0]
    for t, row in enumerate(x):
        h = step(h, row)
        if (t + 1) % 3 == 0:
            sampled.append(h)
            count += 1
        if t >= 2:
            late.append(h * count)
    return torch.stack(sampled), torch.stack(late), count


@expect("forward(x: f32[S, T])", dims={"S": (1, 50), "T": (1, 50)}, at=(1, 2, {"S": 3, "T": 5}))
def nested_appends(x):
    flat = [cell * 2 for row in x for cell in row]
    grid = torch.stack([torch.stack([cell + row[0] for cell in row]) for row in x], 1)
    return torch.stack(flat), grid


@expect(variants=1)
def generator_arguments(x):
    return sum(row * t for t, row in enumerate(x)), torch.stack(tuple(row.flip(0) for row in x))


@expect(variants=1)
def condition_on_values(x):
    return torch.cond(
        x.sum() > 0, lambda y: (y.sin(), y[0] + 1), lambda y: (y * 2, y[-1] - 1), (x,)
    )


@expect(variants=1, at=(1, 4))
def loop_on_values(x):
    def body(count, y):
        return count + 1, y / 2

    return torch.while_loop(lambda _, y: y.abs().max() > 0.1, body, (torch.tensor(0), x))


@expect(loops=2, variants=1, at=(3,))
def scans(x):
    def combine(h, row):
        return step(h, row), {"twice": h * 2}

    return scan(combine, x[0].clone(), x), scan(combine, x[0].clone(), x, reverse=True)
