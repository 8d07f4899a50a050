"""The text of a size or a tensor may reach a report. Anywhere else it needs the value."""

import contextlib
import dataclasses
import io
import json
import logging
import pprint
import string
import sys
import types
import warnings

import torch
from torch import nn

from tests.capture.expected import expect

PLAIN = "needs T as a plain Python number"
LOGGER = logging.getLogger(__name__)


@expect(refusal=PLAIN)
def key_with_a_space(x):
    return x * {"len 900": 2.0}.get(f"len {len(x)}", 1.0)  # here


@expect(dims={"T": (1, 6)}, at=(1, 2, 3, 6))
def key_for_each_of_a_few_sizes(x):
    return x * {"len 2": 2.0, "len 05": 3.0}.get(f"len {len(x)}", len(f"{len(x):02d}"))


@expect(refusal=PLAIN)
def key_beside_a_function_named_log(x):
    return torch.log(x.abs() + 2) * {"900": 5.0}.get(str(len(x)), 1.0)  # here


@expect(refusal=PLAIN)
def key_beside_a_print(x):
    print(len(x), key := str(len(x)))  # here
    return x * (key == "900")


@expect(refusal=PLAIN)
def message_that_is_measured_too(x):
    message = f"got {x.shape}"  # here
    print(message)
    return x * len(message)


@expect(refusal=PLAIN)
def own_function_named_print(x):
    lines = []
    print = lines.append
    print(f"got {len(x)}")  # here
    return x * len(lines[0])


@expect(refusal=PLAIN)
def print_to_a_buffer(x):
    print(len(x), file=(buffer := io.StringIO()))  # here
    return x * len(buffer.getvalue())


@expect(refusal=PLAIN)
def print_that_is_redirected(x):
    with contextlib.redirect_stdout(io.StringIO()) as buffer:
        print(x.shape)  # here
    return x * len(buffer.getvalue())


@expect(refusal=PLAIN)
def text_from_the_standard_library(x):
    return x * len(string.Template("$n").substitute(n=len(x)) + pprint.pformat(x.shape))  # here


@expect(refusal="plain Python number|cannot follow")
def text_from_json(x):
    return x * len(json.dumps({"n": len(x)}))  # here


@expect(refusal="needs a tensor's value")
def text_of_a_tensor_with_a_space(x):
    return x * len(f"is {x.sum()}")  # here


@expect(refusal="handler reads an error")
def text_through_an_error(x):
    try:
        raise ValueError(f"{len(x)}")
    except ValueError as error:  # here
        return x * len(str(error))


@expect(variants=1)
def own_logger_that_counts(x):
    seen = []
    logger = types.SimpleNamespace(warning=seen.append)
    if x[0, 0] > 0:
        logger.warning("large")
    return x + len(seen)


@dataclasses.dataclass
class Summary:
    rows: int


def described(x):
    return "shape " + ", ".join(str(size) for size in x.shape)


def check(condition, message):
    if not condition:
        raise ValueError("bad input: " + message)


@expect(variants=1, loops=1)
class Reports(nn.Module):
    def note(self, *parts, level=logging.INFO):
        LOGGER.log(level, " ".join(map(str, parts)))

    def forward(self, x):
        print("rows:", len(x), x.shape, x, Summary(len(x)), [f"{n:4d}" for n in x.shape])
        print(f"{len(x) / 2:.1f}", file=sys.stderr)
        sys.stdout.write(described(x) + "\n")
        LOGGER.warning("rows: %s of %r", len(x), x.shape)
        warnings.warn(f"{len(x)} rows", stacklevel=1)
        self.note("mean", f"{x.mean()}")
        check(x.shape[1] == 3, f"{x.shape} is not [T, 3]")
        torch._assert(x.dim() == 2, "rank of {}".format(x.shape))  # noqa: UP032
        message = f"{len(x)} rows"
        message += f" of {x.shape[1]}"
        assert len(x) > 0, message.upper()
        if x.isnan().any():
            LOGGER.error("NaN in %s", x.shape)
        total = x[0]
        for turn, row in enumerate(x):
            LOGGER.debug(f"turn {turn}")
            total = total + row
        try:
            raise KeyError(f"{len(x)}")
        except KeyError as error:
            print("caught", error)
        return total
