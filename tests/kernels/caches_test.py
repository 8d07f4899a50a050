"""Attention over a key-value cache, which must read only the part that is filled."""

import functools

import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.capture import harness
from tests.operators import runners

CONTEXT = 300
SIZES = {"T": (1, 150)}


def causal(keys, places):
    return keys <= places


def window(keys, places):
    return (keys < places + 1) & (keys > places - 20)


def from_a_table(keys, places):
    return torch.ones(CONTEXT, CONTEXT, dtype=torch.bool).tril()[places[:, 0, :, 0]][:, None]


def sloped(keys, places):
    """As ALiBi or T5 make it: a bias for each head, where the least float hides a key."""
    slopes = torch.arange(4.0).view(1, 4, 1, 1) * -0.01
    return torch.where(keys <= places, slopes * (places - keys), torch.finfo(torch.float32).min)


def blind_at_first(keys, places):
    return keys < places


class Cache(nn.Module):
    """Two sequences, of which the second starts 7 positions later."""

    def __init__(self, mask, dtype=torch.float32, width=32):
        super().__init__()
        self.mask = mask
        self.register_buffer("keys", torch.zeros(2, 2, CONTEXT, width, dtype=dtype))
        self.register_buffer("values", torch.zeros(2, 2, CONTEXT, width, dtype=dtype))
        self.register_buffer("lengths", torch.tensor([0, 7]))

    def forward(self, x):
        query, key, value = x[..., : self.keys.shape[3]].to(self.keys.dtype).split([4, 2, 2], 1)
        places = (self.lengths[:, None] + torch.arange(x.shape[2])).view(2, 1, -1, 1)
        self.keys.scatter_(2, places.expand_as(key), key)
        self.values.scatter_(2, places.expand_as(value), value)
        self.lengths += x.shape[2]
        mask = self.mask(torch.arange(CONTEXT).view(1, 1, 1, -1), places)
        return functional.scaled_dot_product_attention(
            query, self.keys, self.values, mask, enable_gqa=True
        )


CASES = {
    "causal": functools.partial(Cache, causal),
    "window": functools.partial(Cache, window),
    "from_a_table": functools.partial(Cache, from_a_table),
    "sloped": functools.partial(Cache, sloped),
    "blind_at_first": functools.partial(Cache, blind_at_first),
    "bf16": functools.partial(Cache, causal, torch.bfloat16),
    "f16_of_odd_width": functools.partial(Cache, causal, torch.float16, 20),
}


class Caches(nn.ModuleDict):
    def forward(self, x):
        return [cache(x) for cache in self.values()]


def model():
    return Caches({name: make() for name, make in CASES.items()})


def captured():
    return runners.capture(model(), ["forward(x: f32[2, 8, T, 32])"], SIZES)


def assert_agree(ours, theirs):
    for name, found, expected in zip(CASES, ours, theirs, strict=True):
        room = {} if found.dtype == torch.float32 else {"atol": 0.02, "rtol": 0.02}
        torch.testing.assert_close(found, expected, msg=f"{name}: {{}}".format, **room)


def test_what_lies_past_the_last_visible_key_is_never_read(load):
    torch.manual_seed(0)
    program, eager = load(), model()
    for count in (1, 130, 1, 2, 17, 1):
        end = int(eager.causal.lengths.max()) + count
        poisoned = {name: tensor.clone() for name, tensor in eager.state_dict().items()}
        for tensor in poisoned.values():
            if tensor.is_floating_point():
                tensor[:, :, end:] = torch.nan
        program.load_state_dict(poisoned)
        x = torch.randn(2, 8, count, 32)
        assert_agree(program(x), eager(x))


def test_a_full_cache_fails_the_call_and_stays_as_it_was(load):
    torch.manual_seed(0)
    program, eager = load(), model()
    first, second = torch.randn(2, 2, 8, 150, 32)
    program(first), eager(first)
    with pytest.raises(IndexError):
        program(second)
    assert_agree(program(second[:, :, :143]), eager(second[:, :, :143]))
    torch.testing.assert_close(dict(program.state_dict()), dict(eager.state_dict()))
    program.reset_state()
    torch.testing.assert_close(dict(program.state_dict()), dict(model().state_dict()))


def test_the_file_leaves_out_caches_that_start_empty(built):
    caches = sum(tensor.nbytes for tensor in model().state_dict().values())
    assert built.stat().st_size < caches


GROWING = """
import torch
from torch.nn.functional import scaled_dot_product_attention as attend

class Growing:
    def counted(self, x, steps):
        keys, query = x, x[:, :, -1:]
        for _ in range(steps):
            keys = torch.cat([keys, query.sin()], dim=2)
            query = query * 0.5 + attend(query, keys[:, :, -1:], keys[:, :, :1])
        return query, keys

    def open_ended(self, x, steps):
        keys, query = x, x[:, :, -1:]
        while steps > 0:
            keys, steps = torch.cat([keys, query.sin()], dim=2), steps - 1
            query = query * 0.5 + attend(query, keys[:, :, -1:], keys[:, :, :1])
        return query, keys
"""


def test_a_loop_appends_to_a_cache_without_copying_it(tmp_path):
    shape, many = "x: f32[1, 2, T, 16]", 300_000
    entries = [f"counted({shape}, steps: N)", f"open_ended({shape}, steps: i64[])"]
    growing = harness.load_source(GROWING, "growing.py").Growing()
    eager = harness.load_source(GROWING, "growing.py", rewritten=False).Growing()
    program = runners.load(runners.capture(growing, entries, SIZES | {"N": (0, many)}), tmp_path)
    x = torch.randn(1, 2, 3, 16, generator=torch.Generator().manual_seed(0))
    for name, count in (("counted", int), ("open_ended", torch.tensor)):
        for steps in (0, 1, 40):
            expected = getattr(eager, name)(x, count(steps))
            torch.testing.assert_close(getattr(program, name)(x, count(steps)), expected)
        if runners.DEVICE == "cpu":
            # Copies would move 5 TB, so the call would be out of time.
            with program.deadline(60):
                keys = getattr(program, name)(x, count(many))[1]
            torch.testing.assert_close(keys[:, :, :43], expected[1])
