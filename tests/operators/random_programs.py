"""Seeded random programs of views, broadcasting, in-place writes and reductions.

A proposed line is kept if eager PyTorch runs it at every tried size, so no shape rule is repeated
here. Even seeds compute on small whole numbers, where comparisons and sorts cannot flip by
rounding; odd seeds use smooth functions.
"""

import itertools
import random
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F

DIMS = {"A": (1, 40), "B": (1, 40)}
SIZES = [{"A": 5, "B": 3}, {"A": 1, "B": 17}, {"A": 33, "B": 1}, {"A": 18, "B": 40}]
MOST_ELEMENTS = 200_000
_MISTAKES = (RuntimeError, IndexError, ValueError, ZeroDivisionError)

VIEWS = [
    "{a}.transpose({d}, {e})",
    "{a}.unsqueeze({d})",
    "{a}.select({d}, {end})",
    "{a}.movedim({d}, {e})",
    "{a}[{slice}]",
    "{a}[..., {slice}]",
    "{a}[:, {slice}]",
    "{a}.diagonal(0, {d}, {e})",
    "{a}.unflatten({d}, (-1, 2))",
    "{a}.chunk(2, {d})[0]",
    "{a}.narrow({d}, 0, ({a}.shape[{d}] + 1) // 2)",
]
READ_ONLY_VIEWS = [
    "{a}.unsqueeze({d}).expand(*{a}.shape[:{d}], 3, *{a}.shape[{d}:])",
    "{a}.expand_as({b})",
    "{a}.unfold({d}, 2, 1)",
    "{a}.clone().flatten()",
    "{a}.clone().reshape(-1, {a}.shape[{d}])",
]
EITHER = [
    "{a} + {b}",
    "{a} - {b} * {n}",
    "{a} * {b}",
    "{a} * {a}.shape[{d}]",
    "torch.maximum({a}, {b})",
    "{a}.relu()",
    "-{a}.abs()",
    "{a}.sum({d}, keepdim={flag})",
    "{a}.sum(({d}, {e}))",
    "{a}.amax({d}, keepdim={flag})",
    "{a} - {a}.amin({d}, keepdim=True)",
    "{a}.cumsum({d})",
    "{a}.flip({d})",
    "{a}.roll({n}, {d})",
    "{a}.tril({n})",
    "{a} @ {b}",
    "{a} @ {b}.mT",
    "torch.cat([{a}, {b}], {d})",
    "torch.stack([{a}, {b}], {d})",
    "{a}.repeat_interleave(2, {d})",
    "F.pad({a}, (1, 2), value={n})",
    "F.max_pool1d({a}, 3, 2, 1)",
    "{a}.index_select({d}, torch.arange(5) * 7 % {a}.shape[{d}])",
    "{a} + torch.arange({a}.shape[-1])",
    "F.linear({a}, weight({line}, {width}, {a}.shape[-1]))",
    "F.linear({a}, weight({line}, {width}, {a}.shape[-1]), weight({line}, {width})).relu()",
    "{a} @ weight({line}, {a}.shape[-1], {width})",
    "{a} * weight({line}, {a}.shape[-1]) + {b}",
    "F.conv1d({a}, weight({line}, {width}, {a}.shape[-2], 3), stride={step}, padding={end} + 2)",
    "F.conv2d({a}[:, None], weight({line}, {width}, 1, 3, 2), None, {step}, 1)",
    "F.conv2d({a}, weight({line}, {width}, {a}.shape[-3], 3, 3), None, {step}, 1)",
    "F.conv2d({a}, weight({line}, {a}.shape[-3], 1, 3, 3), None, {step}, 1, 1, {a}.shape[-3])",
    "F.conv_transpose1d({a}, weight({line}, {a}.shape[-2], 2, 3), stride={step})",
    "weight({line}, 5, {width})[torch.arange({a}.shape[{d}]) % 5]",
]
WHOLE = [
    "torch.where({a} > {b}, {a}, {n})",
    "{a}.masked_fill({b} == {n}, 2)",
    "{a} % 3",
    "{a} // 2",
    "({a} <= {b}).to({a}.dtype)",
    "{a}.argmax({d}, keepdim={flag})",
    "{a}.sort({d}, descending={flag}).values",
    "{a}.gather({d}, {a}.argsort(dim={d}, stable=True).flip({d}))",
    "{a}.scatter_add({d}, {a}.long() % {a}.shape[{d}], {a})",
    "{a}.to(torch.{dtype})",
    "{a}.clamp(-2, 5)",
]
SMOOTH = [
    "{a}.tanh()",
    "{a}.sigmoid() * {b}",
    "F.gelu({a})",
    "{a}.sin()",
    "{a} / ({b}.abs() + 1)",
    "{a}.softmax({d})",
    "{a}.mean({d}, keepdim={flag})",
    "{a}.logsumexp({d})",
    "({a} * {a} + 1).rsqrt()",
    "F.layer_norm({a}, {a}.shape[-1:], eps=0.1)",
    "F.scaled_dot_product_attention({a}, {b}, {b}, is_causal={flag})",
]
WRITES = [
    "{w}.add_({b}.clone())",
    "{w}.mul_({n})",
    "{w}.copy_({b}.clone())",
    "{w}.fill_({n})",
    "{w}.neg_()",
    "{w}[{slice}] = {n}",
    "{w}[..., {end}] += {n}",
    "{w}[:, {slice}] -= {b}.clone()",
]


@dataclass
class Program:
    source: str
    shapes: list
    whole: bool
    seed: int
    weights: dict = field(default_factory=dict)

    def weight(self, line, *shape):
        """The same tensor at every call, so its shape cannot follow a dynamic size."""
        key = line, len(shape)
        if key not in self.weights:
            values = torch.randn(shape, generator=torch.Generator().manual_seed(self.seed + line))
            self.weights[key] = (values * 0.6).round() if self.whole else values / 4
        if self.weights[key].shape != shape:
            raise ValueError("a weight has one shape")
        return self.weights[key]

    def entry(self):
        shapes = (", ".join(map(str, shape)) for shape in self.shapes)
        return f"forward({', '.join(f'x{i}: f32[{shape}]' for i, shape in enumerate(shapes))})"

    def fails_somewhere(self):
        """Whether eager fails at any sizes in the ranges."""
        ranges = (range(first, last + 1) for first, last in DIMS.values())
        function = self.function()
        try:
            for point in itertools.product(*ranges):
                function(*self.inputs(dict(zip(DIMS, point, strict=True))))
        except _MISTAKES:
            return True
        return False

    def function(self):
        scope = {"torch": torch, "F": F, "weight": self.weight}
        exec(compile(self.source, f"<random program {self.seed}>", "exec"), scope)
        return scope["program"]

    def inputs(self, sizes):
        generator = torch.Generator().manual_seed(self.seed)
        shapes = [[sizes.get(size, size) for size in shape] for shape in self.shapes]
        values = [torch.randn(shape, generator=generator) for shape in shapes]
        return [(value * 2).round() if self.whole else value for value in values]


def _is_tame(tensor):
    if tensor.dim() > 5 or tensor.numel() > MOST_ELEMENTS:
        return False
    return not tensor.numel() or bool(tensor.abs().max() <= 200)


def _runs(program, lines, names):
    trial = replace(program, source=_source(program, lines, names), weights={})
    function, results = trial.function(), []
    try:
        for sizes in SIZES:
            results.append(function(*trial.inputs(sizes)))
            if not all(map(_is_tame, results[-1])):
                return False
    except _MISTAKES:
        return False
    return any(result[-1].numel() > 1 for result in results)


def _source(program, lines, returned):
    arguments = ", ".join(f"x{i}" for i in range(len(program.shapes)))
    body = "".join(f"    {line}\n" for line in lines)
    return f"def program({arguments}):\n{body}    return {', '.join(returned)},\n"


def generate(seed, length=10, keep_all=False):
    """The program returns its unused values, or with `keep_all` every value."""
    rng = random.Random(seed)
    pool = ["A", "B", rng.choice([2, 3, 7]), rng.choice([4, 16, 19, 64])]
    first = rng.sample(pool, rng.randint(2, 3))
    shapes = [first, [rng.choice([size, size, 1]) for size in first], [first[-1], rng.choice(pool)]]
    program = Program("", shapes, seed % 2 == 0, seed)
    names = [f"x{i}" for i in range(len(shapes))]
    lines, writable, unused = [], [], set()
    while len(lines) < length:
        operands = {
            "a": rng.choice(names[-3:]),
            "b": rng.choice(names),
            "w": rng.choice(writable[-3:] or names),
            "d": rng.randint(0, 2),
            "e": rng.randint(-2, 2),
            "line": len(lines),
            "width": rng.choice([1, 3, 16, 17, 40, 70]),
            "step": rng.choice([1, 1, 2]),
            "n": rng.choice([-2, -1, 2, 3]),
            "end": rng.choice([0, -1]),
            "flag": rng.choice([False, True]),
            "slice": rng.choice(["1:", ":-1", "::2", "1::3", ":4", "-3:", "1:-1"]),
            "dtype": rng.choice(["float64", "int64", "int32", "float32"]),
        }
        special = WHOLE if program.whole else SMOOTH
        kinds = [VIEWS, READ_ONLY_VIEWS, EITHER, special, WRITES]
        (kind,) = rng.choices(kinds, [3, 1, 5, 3, 3 if writable else 0])
        template, name = rng.choice(kind), f"v{len(lines)}"
        line = template.format(**operands)
        line, new = (line, []) if kind is WRITES else (f"{name} = {line}", [name])
        if not _runs(program, [*lines, line], names + new):
            continue
        lines.append(line)
        names += new
        unused -= {operands[key] for key in "ab" if f"{{{key}}}" in template}
        unused |= {operands["w"]} if kind is WRITES else set(new)
        # `.to()` may return its operand, which may be an input or an expanded view.
        aliases = kind is VIEWS or ".to(torch" in line
        if operands["a"] in writable if aliases else kind in (EITHER, special):
            writable.append(name)
    returned = names[len(shapes) :] if keep_all else sorted(unused | set(writable[:1]))
    program.source = _source(program, lines, returned)
    program.weights = {}
    program.function()(*program.inputs(SIZES[0]))
    return program
