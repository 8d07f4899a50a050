"""Code that asks what a size or a traced tensor is gets eager's answer, or is refused."""

import copy
import dataclasses
import decimal
import functools
import inspect
import numbers

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true

from tests.capture.expected import expect

PLAIN = "needs T as a plain Python number"


@expect(variants=1)
def match_on_classes(x):
    match len(x), len(x) / 2, x:
        case int(n), float(half), torch.Tensor(shape=(_, width)):
            return x / n + half * width
    return x


@expect(at=(1, 2, 3, 899, 900, 901))
def match_on_values(x):
    match x.shape, len(x) > 2:
        case (900, _), _:
            return x * 5
        case _, True:
            return x * 3
        case (n, _), False if n % 2:
            return -x
    return x


@expect(dims={"T": (1, 4)}, at=(1, 2, 3, 4))
def match_on_a_list_that_a_loop_made(x):
    match [row * 2 for row in x]:
        case [only]:
            return only
        case [first, *_, last]:
            return first - last


@functools.singledispatch
def weight_of(item):
    return 1


weight_of.register(int, lambda item: 2)
weight_of.register(float, lambda item: 3)


@expect(variants=1)
def types_and_attributes(x):
    n = len(x)
    return (
        [weight_of(n), weight_of(n / 2), isinstance(n, numbers.Integral), np.isscalar(n)],
        [isinstance(n, torch.SymInt), isinstance(np.abs(n), int), type(np.sqrt(n)) is np.float64],
        [hasattr(n, name) for name in ("numerator", "node", "item", "to_bytes", "hint")],
        [getattr(n, "node", 7), n.numerator + n.denominator + n.real + n.imag],
        ["node" in dir(n), hasattr(x, "traced_view"), x.__class__.__name__ == "Tensor"],
        [set(map(type, x.shape)) == {int}, len(list(filter(callable, x.shape)))],
    )


@expect(variants=1)
def in_a_default_and_in_a_decorator(x):
    def inner(is_int=type(len(x)) is int):  # noqa: B008
        return x * (2 if is_int else 3)

    return inner()


@dataclasses.dataclass
class Sizes:
    rows: int


@expect(variants=1)
def copies(x):
    sizes = dataclasses.asdict(copy.deepcopy(Sizes(len(x))))
    return x * copy.copy(sizes["rows"])


@expect(variants=2, at=(1, 900, 901))
def pytorchs_own_questions(x):
    return x * (2 if statically_known_true(len(x) > 900) else 1) + guard_or_false(len(x) > 900)


@expect(refusal=PLAIN)
def standard_library_asks_for_the_type(x):
    return x * (2 if inspect.getattr_static(len(x), "numerator", None) else 3)  # here


@expect(refusal=PLAIN)
def evaluated_text_asks_for_the_type(x):
    return x * (2 if eval("type(n) is int", {"n": len(x)}) else 3)  # here


@expect(refusal=PLAIN)
def identity_of_sizes(x):
    return x * (2 if len(x) is x.shape[1] else 3)  # here


@expect(refusal=PLAIN)
def method_that_needs_the_value(x):
    return x * len(x).bit_count()  # here


@expect(refusal=r"eager runs this line, but capture cannot follow it.*\[unsupported\]")
def machine_code_that_takes_only_ints(x):
    return x * float(decimal.Decimal(len(x)))  # here


@expect(dims={"T": (1, 5)}, at=(1, 2, 5))
def operators_that_need_the_value(x):
    return x * (~len(x) + (len(x) ^ 6) - (len(x) > 2) / 2)


@expect(variants=1)
def asks_by_trying(x):
    try:
        rows, columns = len(x)
    except TypeError:
        rows = columns = len(x)
    return x * rows + columns


@expect(refusal=r"RuntimeError.*mend the model.*\[model error\]")
def fails_in_eager_too(x):
    return x @ torch.ones(4, 4)  # here


@expect()
def takes_bools_for_ints(x):
    odd, is_long, no = len(x) % 2, len(x) > 2, False
    same = (no == odd, odd != no, odd == is_long, is_long == 1, [is_long] == [no], odd > no)
    return x, same, (not no) ** odd, odd & is_long, (not no) << odd, no // (odd + 1)
