"""Seeded Python programs whose branches, loops and sizes depend on values. All is in integers."""

import random

HEADER = """
import torch

def clipped(t, limit):
    if t[0] > limit:
        return t - limit
    for k in (1, 2):
        if t[k] < -limit:
            return t
    return t + 1

def forward(x):
    a, b, v = x[0].clone(), x[-1].clone(), x[:, 1].clone()
    n, m, flag, rate = 0, 1, False, 0.5
    rows, pieces, table = [x[0] * 2], [x[0, :1]], {"t": x[-1] + 1, "k": 3}
"""
RESULT = "a + 0, b + 0, v + 0, n, m, flag, rate, torch.stack(rows), torch.cat(pieces)"
RESULT += ", table['t'] + table['k']"

TENSORS = (
    "a",
    "b",
    "table['t']",
    "rows[-1]",
    "x[0]",
    "x[n % len(x)]",
    "clipped(a, 2)",
    "a.flip(0)",
)
NUMBERS = ("n", "m", "len(v)", "len(rows)", "a[1].item()", "int(b.sum())", "table['k']", "2")
TESTS = (
    *("{t}[0] > 0", "({t} < 0).any()", "{t}.sum() % 2", "{t}[2].item() >= {n}", "{n} % 3 == 0"),
    *("flag", "len(v) > 1", "rate < 0.3", "torch.equal({t} > 0, b > 0)", "(v > 0).all()"),
    *("not {c}", "({c} and {c})", "({c} or {c})", "0 < {n} < 3", "len(x) > 2"),
)
STATEMENTS = (
    *(
        "a = ({t} + {t}) % 7 - 3",
        "b = {t} * {n} % 5 - 2",
        "a, b = b + 0, a + 0",
        "a = {t} + 1 if {c} else -b",
    ),
    *("a += 1", "b[{n} % 3] = {n} % 4", "a[a < 0] = 1", "b[1:].neg_()", "x[0] -= 1", "b = a"),
    *("n += 1", "n = {n} % 11", "m = max(m, {n}) % 13", "flag = bool({c})", "flag = not flag"),
    *("rate *= 0.5", "table['t'] = {t} - 1", "table['k'] += 1", "rows.append({t} + 0)"),
    *("v = v[v > 0]", "v = torch.cat([v, {t}[{t} > 0]])", "v = v[1:] - 1", "v = v[: {n} % 4 - 1]"),
    *("v = torch.arange({n} % 5)", "v = v.unique()", "pieces.append(v[v != 1])", "a = a + v.sum()"),
    "m = len([row for row in x if row[0] > 0 for row in [row + 0]])",
)
LOOPS = (
    "i in range(len(x))",
    "i in range(3)",
    "i in range(10)",
    "i in (1, 2)",
    "i in range({n} % 4)",
)


class _Writer:
    def __init__(self, seed):
        self.random, self.fuels = random.Random(seed), 0

    def filled(self, text, depth=0):
        choices = {"{t}": TENSORS, "{n}": NUMBERS, "{c}": TESTS[: 10 if depth > 1 else None]}
        for mark, options in choices.items():
            while mark in text:
                text = text.replace(mark, self.filled(self.random.choice(options), depth + 1), 1)
        return text

    def block(self, depth, in_loop):
        return [
            x
            for _ in range(self.random.randint(1, 3 - min(depth, 1)))
            for x in self.statement(depth, in_loop)
        ]

    def under(self, header, lines):
        return [self.filled(header), *(f"    {line}" for line in lines)]

    def statement(self, depth, in_loop):
        kind = self.random.random() * (1 + depth * 0.7)
        if kind < 0.25:
            lines = self.under("if {c}:", self.block(depth + 1, in_loop))
            for header in ("elif {c}:", "else:"):
                lines += self.under(header, self.block(depth + 1, in_loop)) * (
                    self.random.random() < 0.3
                )
            return lines
        if kind < 0.5 and depth < 2:
            return self.loop(depth, in_loop)
        if kind < 0.75:
            jump = self.random.choice([f"return {RESULT}"] + ["break", "continue"] * 2 * in_loop)
            return self.under("if {c}:", [self.filled(self.random.choice(STATEMENTS)), jump])
        return [self.filled(self.random.choice(STATEMENTS))]

    def loop(self, depth, in_loop):
        body, before = self.block(depth + 1, True), []
        if self.random.random() < 0.5:
            header = f"for {self.random.choice(LOOPS)}:"
            body = ["n = n + i"] * (self.random.random() < 0.5) + body
        else:
            self.fuels += 1
            fuel, is_endless = f"fuel{self.fuels}", self.random.random() < 0.4
            before, header = [f"{fuel} = 0"], "while True:" if is_endless else "while {c}:"
            body = [f"{fuel} += 1", self.filled(f"if {fuel} > 4 or a[0] == 3:"), "    break", *body]
        orelse = self.under("else:", self.block(depth + 1, in_loop)) * (self.random.random() < 0.2)
        return before + self.under(header, body) + orelse


def program(seed):
    writer = _Writer(seed)
    lines = [*writer.block(0, False), *writer.block(0, False), f"return {RESULT}"]
    return HEADER + "".join(f"    {line}\n" for line in lines)
