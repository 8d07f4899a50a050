"""Seeded Python programs in which a size meets numbers, text, containers and control flow."""

import random

HEADER = """\
import collections, contextlib, copy, dataclasses, functools, itertools, logging, math, numbers
import operator
import numpy as np
import torch
import torch.nn.functional as F
import outside

Pair = collections.namedtuple("Pair", "low high")
LOG = logging.getLogger("model")


@dataclasses.dataclass
class Box:
    value: object


def build():
    return forward


def forward(x):
    n = k = len(x)
    r, flag, y, v, items = 0.5, False, x * 2, x[0].clone(), [1, 2]
"""
# An installed library, which capture does not rewrite until it has to.
LIBRARY = """\
import functools, numbers
import torch

def is_int(n): return type(n) is int
def is_integral(n): return isinstance(n, numbers.Integral) and not isinstance(n, torch.SymInt)
def has_numerator(n): return hasattr(n, "numerator") and not hasattr(n, "node")
def is_true(flag): return flag is True
def class_name(item): return item.__class__.__name__
def is_plain(tensor): return type(tensor) is torch.Tensor
def label(n): return "size " + str(n)
def warn(n): print(f"size {n}")

def lookup(n):
    try:
        return {3: 30, 7: 70}.get(n, 1)
    except TypeError:
        return -1

def kind(item):
    match item:
        case bool(): return 1
        case int(): return 2
        case float(): return 3
    return 4

@functools.lru_cache
def doubled(n): return 2 * n
"""

# A letter in angle brackets is a part: an Int, a Float, a Bool, Text, a List of ints, a Matrix of n
# rows, a Vector of 3 elements, or a Constant.
LEAVES = {
    "I": ["n", "n", "k", "x.shape[0]", "x.size(0)", "x.numel()", "<C>", "len(items)"],
    "F": ["r", "0.25", "n / 2", "1 / n"],
    "B": ["flag", "n > <C>", "n == <C>", "n % 2 == 0"],
    "T": ["'a b'", "'3'"],
    "L": ["items", "list(x.shape)", "[n, <C>]"],
    "M": ["x", "y"],
    "V": ["v", "x[0]", "y[-1]"],
}
FORMS = {
    "I": [
        *("(<I> + <I>)", "(<I> - <I>)", "(<I> * <C>)", "(<I> // <C>)", "(<I> % <C>)", "(-<I>)"),
        *("(<I> // -<C>)", "(<I> % -<C>)", "(<I> * <I> % 11)", "(<I> << 1)", "(<I> >> 1)"),
        *("abs(<I>)", "min(<I>, <I>)", "max(<I>, <I>)", "int(<F>)", "round(<F>)", "math.ceil(<F>)"),
        *("math.floor(<F>)", "(<I> if <B> else <I>)", "int(<B>)", "(<B> + <I>)", "sum(<L>)"),
        *("max(<L>)", "len(<L>)", "<L>[-1]", "<L>[<I> % 2]", "divmod(<I>, <C>)[1]", "(<I> or <I>)"),
        *("Pair(<I>, <I>).high", "Box(<I>).value", "copy.deepcopy(Box(<I>)).value", "(<I>).real"),
        *("{'a': <I>}['a']", "len(range(<I>))", "len(x[<C>:])", "len(x[::<C>])", "math.prod(<L>)"),
        *("functools.reduce(operator.add, <L>)", "int(np.minimum(<I>, <C>))", "(<I>).bit_length()"),
        *("outside.kind(<I>)", "outside.kind(<F>)", "outside.kind(<B>)", "outside.doubled(<I>)"),
        *("len(outside.class_name(<I>))", "len(outside.class_name(x))", "(lambda a=<I>: a)()"),
        *("<L>.count(<C>)", "sum(i for i in range(n) if i % <C>)", "(<I> & 3)", "(<I> ** 2 % 7)"),
    ],
    "F": [
        *("(<I> / <C>)", "(<F> * <F>)", "(<F> + <I>)", "float(<I>)", "math.sqrt(abs(<I>))"),
        *("(<F> % 1.5)", "(<F> // 0.75)", "max(<F>, <F>)", "math.log(abs(<I>) + 1)", "(0.5 ** n)"),
        *("(<F> if <B> else <F>)", "(<I> * 0.1)", "float(np.sqrt(n))", "abs(<F>)", "min(<F>, <I>)"),
    ],
    "B": [
        *("(<I> < <I>)", "(<I> == <I>)", "(<I> != <C>)", "(<F> > <F>)", "(<C> <= <I> < 9)"),
        *(
            "(not <B>)",
            "(<B> and <B>)",
            "(<B> or <B>)",
            "bool(<I>)",
            "(<B> is True)",
            "(<B> == <B>)",
        ),
        *(
            "(<I> in (<C>, <C>))",
            "(<I> in {<C>, <C>})",
            "(<I> in range(2, 9, <C>))",
            "(<I> in <L>)",
        ),
        *("isinstance(<I>, int)", "isinstance(<F>, numbers.Integral)", "(type(<I>) is int)"),
        *(
            "any(i > <C> for i in <L>)",
            "all(<L>)",
            "(<L> == <L>)",
            "(<L> < <L>)",
            "np.isscalar(<I>)",
        ),
        *("(x.shape == (<C>, 3))", "hasattr(<I>, 'item')", "<M>.T.is_contiguous()", "(<M> is y)"),
        *("outside.is_int(<I>)", "outside.is_integral(<I>)", "outside.has_numerator(<I>)"),
        *(
            "outside.is_true(<B>)",
            "outside.is_plain(<M>)",
            "(<B> & <B>)",
            "float(<F>).is_integer()",
        ),
    ],
    "T": [
        *("str(<I>)", "f'len {<I>}'", "f'{<I>:03d}'", "'%s rows' % <I>", "'{}'.format(<I>)"),
        *("repr(x.shape)", "' '.join(map(str, <L>))", "(<T> + <T>)", "outside.label(<I>)"),
        *("f'{<F>}'", "str(<B>)", "type(<I>).__name__"),
    ],
    "L": [
        *("[<I>, <I>]", "(<L> + [<I>])", "sorted(<L>)", "<L>[::-1]", "[i + <I> for i in <L>]"),
        *(
            "[*<L>, <C>]",
            "list(itertools.accumulate(<L>))",
            "[a * b % 5 for a, b in zip(<L>, <L>)]",
        ),
        *("list(collections.deque(<L>, 2))", "list({'a': <I>, 'b': <I>}.values())"),
    ],
    "M": [
        *(
            "(<M> * <F>)",
            "(<M> + <I>)",
            "(<M> + <V>)",
            "<M>.tanh()",
            "<M>.flip(0)",
            "<M>.cumsum(0)",
        ),
        *("<M>.roll(<C>, 0)", "(<M> if <B> else <M>)", "(<M> * <B>)", "<M>.contiguous()"),
        *("torch.stack([row * <F> for row in <M>])", "(<M> + torch.arange(n)[:, None])"),
        *("F.pad(<M>, (0, 0, 1, 0))[:n]", "<M>.reshape(-1).view(n, 3)", "<M>.T.contiguous().T"),
    ],
    "V": [
        *("<M>.sum(0)", "<M>.mean(0)", "<M>[<I> % n]", "<M>[:<I>].sum(0)", "(<V> * <F>)"),
        *("<V>.sin()", "(<V> + torch.tensor([<I>, <F>, <C>]).float())", "sum(<M>)"),
        *("torch.full([3], float(<F>))", "<M>[<I> :].sum(0)"),
    ],
}
# These need a size's value, so they are rare, or few programs would be built.
BY_VALUE = {
    "I": [
        *("len(<T>)", "{'len 3': 5, '7': 6, 'size 5': 2}.get(<T>, 1)", "{3: 4, 5: 9}.get(<I>, 0)"),
        *("outside.lookup(<I>)", "len({<I>, <I>})", "collections.Counter(<L>)[3]", "hash(<I>)"),
        *("math.gcd(<I>, 6)", "(<I>).bit_count()", "len('ab' * <I>)", "len(list(range(<I>)))"),
    ],
    "B": ["(<T> == <T>)", "('1' in <T>)", "<T>.endswith('3')", "(<I> is k)"],
}
STATEMENTS = [
    *("k = <I>", "k = <I>", "k += <I>", "r = <F>", "flag = <B>", "y = <M> * 0.5", "v = <V> * 0.5"),
    *(
        "items = <L>[:4]",
        "items.append(<I>)",
        "items[0] = <I>",
        "k, r = <I>, <F>",
        "y[0] = <V> * 1",
    ),
    *("y.mul_(0.5)", "v += <V> * 0.5", "k, *_ = <L>", "print(<T>)", "LOG.info('at %s', <I>)"),
    *("outside.warn(<I>)", "assert n > 0, <T>", "y = y.contiguous(); y -= 1", "r = (t := <F>) * t"),
]
BLOCKS = [
    ["if <B>:"],
    ["if <B>:", "else:"],
    ["if <B>:", "elif <B>:", "else:"],
    ["for _ in range(2):"],
    ["for v in y.clone():"],
    ["for k in range(n):"],
    ["for k in range(n - 1, 0, -<C>):"],
    ["for k in <L>[:2]:"],
    ["with torch.no_grad():"],
    ["with contextlib.suppress(IndexError):\n    v = x[<C>] * 1"],
    ["try:\n    k = [5, 6, 7][n]", "except IndexError:"],
    ["try:\n    if <B>: raise ValueError(<T>)", "except ValueError:", "finally:"],
    ["match <I>:\n    case <C>:", "    case int(k) if <B>:", "    case _:"],
    ["match <B>, <L>:\n    case True, [_, k]:", "    case _, [k, *_]:"],
]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def filled(self, form, depth):
        before, mark, rest = form.partition("<")
        if not mark:
            return form
        if rest[1:2] != ">":
            return before + mark + self.filled(rest, depth)
        return before + self.part(rest[0], depth) + self.filled(rest[2:], depth)

    def part(self, kind, depth):
        if kind == "C":
            return str(self.random.choice([1, 2, 3, 3, 5, 7]))
        if depth == 0 or (kind != "T" and self.random.random() < 0.3):
            return self.filled(self.random.choice(LEAVES[kind]), 0)
        table = BY_VALUE if kind in BY_VALUE and self.random.random() < 0.08 else FORMS
        return self.filled(self.random.choice(table[kind]), depth - 1)

    def block(self, count, depth):
        lines = []
        for _ in range(count):
            if depth == 0 or self.random.random() < 0.7:
                lines.append(self.filled(self.random.choice(STATEMENTS), 2))
                continue
            for head in self.random.choice(BLOCKS):
                lines += self.filled(head, 1).split("\n")
                indent = "    " * (2 if "case" in head else 1)
                lines += [indent + line for line in self.block(1, depth - 1)]
        return lines


def program(seed):
    """Its source, and the greatest length. Short ranges let code have a size's value."""
    writer = Writer(seed)
    lines = writer.block(writer.random.randint(2, 4), 2)
    lines.append(writer.filled("return k, r, flag, y, v, items, <I>", 2))
    return HEADER + "".join(f"    {line}\n" for line in lines), writer.random.choice([6, 12, 12])
