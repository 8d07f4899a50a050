"""Parses entry signatures and dimension ranges, as people type them."""

import ast
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import sympy
import torch

from ..base.errors import Kind, Refusal
from ..base.structure import MAX_NESTING, leaves, path_name, rebuilt
from ..ir.nodes import DTYPE_NAMES, MAX_RANK
from ..sizes.arithmetic import Size, floor_div, plain

type Range = tuple[int, int]

MAX_SIZE = 2**40
_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
_DTYPES |= {str(dtype).removeprefix("torch."): dtype for dtype in DTYPE_NAMES}
_DTYPES |= {
    name: getattr(torch, name) for name in ("float", "double", "half", "long", "int", "short")
}
_DTYPES |= {"fp32": torch.float32, "fp64": torch.float64, "fp16": torch.float16}
_CONSTANTS = {"none": None, "true": True, "false": False}
_TOKEN = re.compile(
    r"""\s*(\.\.|//|->|\d[\d_]*(?:\.(?!\.)\d*)?(?:[eE][-+]?\d+)?|[^\W\d]\w*(?:\.[^\W\d]\w*)*"""
    r"""|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\S)"""
)


@dataclass(frozen=True)
class TensorSpec:
    """`shape` is over the symbols of `dimension`. `values` bounds generated test inputs."""

    dtype: torch.dtype
    shape: tuple[Size, ...]
    values: tuple[float, float] | None = None
    example: torch.Tensor | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ScalarSpec:
    """A Python number that the caller chooses. An int may be a declared dimension."""

    type: type
    dim: sympy.Symbol | None = None
    values: tuple[float, float] | None = None
    example: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class FromExamples:
    """An argument that the entry names without a type."""


@dataclass(frozen=True)
class Entry:
    """Each argument is a tree of containers whose leaves are specs or fixed Python values."""

    name: str
    arguments: dict[str, Any] | None


def dimension(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, integer=True)


def with_dimensions(
    entry: Entry, dims: dict[str, Range]
) -> tuple[dict[str, Any], dict[sympy.Symbol, Range]]:
    """The arguments with a dimension for each int and bool, and the range of each that they use."""
    ranges = {dimension(name): ends for name, ends in dims.items()}

    def with_dimension(path: tuple[Any, ...], spec: Any) -> Any:
        if not isinstance(spec, ScalarSpec) or spec.type is float or spec.dim is not None:
            return spec
        symbol = sympy.Dummy(path_name(path), integer=True)
        ranges[symbol] = (0, 1) if spec.type is bool else (-MAX_SIZE, MAX_SIZE)
        return replace(spec, dim=symbol)

    arguments = {k: rebuilt(v, with_dimension, (k,)) for k, v in (entry.arguments or {}).items()}
    return arguments, {dim: ranges[dim] for dim in _dimensions(entry, arguments)}


def _dimensions(entry: Entry, arguments: dict[str, Any]) -> list[sympy.Symbol]:
    """In the order of the first sizes that give them, so that their names do not matter."""
    sizes: list[Size] = []
    for spec in leaves(arguments):
        if isinstance(spec, TensorSpec):
            sizes += [size for size in spec.shape if not isinstance(size, int)]
        elif isinstance(spec, ScalarSpec) and spec.dim is not None:
            sizes.append(spec.dim)
    given: dict[sympy.Symbol, None] = {}
    for size in sizes:
        term = sympy.expand(size).as_coeff_Add()[1].as_coeff_Mul()[1]
        if term.is_Symbol:
            given[term] = None
    missing = sorted(
        {s.name for size in sizes for s in sympy.sympify(size).free_symbols if s not in given}
    )
    if missing:
        raise Refusal(
            f"no argument of {entry.name} gives the size {missing[0]}",
            f"use it alone as a size, or in the form 2*{missing[0]} + 1, in {{entries}}",
            kind=Kind.DECLARATION,
        )
    return list(given)


def parse_dims(texts: Iterable[str]) -> dict[str, Range]:
    dims: dict[str, Range] = {}
    for text in texts:
        found = re.fullmatch(r"\s*([^\W\d]\w*)\s*=\s*(\d[\d_]*)\s*(?:\.\.\s*(\d[\d_]*)\s*)?", text)
        if not found:
            raise Refusal(
                f"malformed dimension {text!r}",
                "write its range in {dims} as 1..4096",
                kind=Kind.DECLARATION,
            )
        name, *ends = found.groups()
        first, last = (int((end or ends[0]).replace("_", "")) for end in ends)
        if first > last:
            raise Refusal(
                f"the range {first}..{last} of {name} is empty",
                "put the least first",
                kind=Kind.DECLARATION,
            )
        if last > MAX_SIZE:
            raise Refusal(
                f"the range of {name} ends above {MAX_SIZE}",
                "lower it in {dims}",
                kind=Kind.DECLARATION,
            )
        if dims.setdefault(name, (first, last)) != (first, last):
            raise Refusal(f"{name} has two ranges", "give it one in {dims}", kind=Kind.DECLARATION)
    return dims


def parse_entry(text: str, dims: dict[str, Range]) -> Entry:
    return _Parser(text, dims).entry()


def parse_type(text: str, dims: dict[str, Range]) -> Any:
    parser = _Parser(text, dims)
    spec = parser.spec(0)
    parser.expect("")
    return spec


def looks_like_tensor_type(text: str) -> bool:
    name, bracket, _ = text.partition("[")
    return bool(bracket) and _dtype(name.strip()) is not None


def _dtype(name: str) -> torch.dtype | None:
    return _DTYPES.get(name.lower().removeprefix("torch."))


class _Parser:
    def __init__(self, text: str, dims: dict[str, Range]) -> None:
        self.text = text
        self.dims = dims
        self.tokens: list[str] = ["", *reversed(_TOKEN.findall(text.lstrip("\ufeff")))]

    def fail(self, problem: str, remedy: str = "") -> NoReturn:
        shown = " ".join(self.text.split())[:200]
        remedy = remedy or "write it as forward(x: f32[T, 8])"
        raise Refusal(f"in the entry {shown!r}, {problem}", remedy, kind=Kind.DECLARATION)

    def expected(self, what: str) -> NoReturn:
        self.fail(f"expected {what} {f'before {self.peek()!r}' if self.peek() else 'at the end'}")

    def peek(self) -> str:
        return self.tokens[-1]

    def accept(self, token: str) -> bool:
        if self.peek() != token:
            return False
        if token:
            self.tokens.pop()
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.expected(repr(token) if token else "the end")

    def name(self, what: str) -> str:
        return self.tokens.pop() if self.peek().isidentifier() else self.expected(what)

    def items[T](self, item: Callable[[], T], closer: str) -> list[T]:
        found = []
        while not self.accept(closer):
            found.append(item())
            if self.peek() != closer and not self.accept(","):
                self.expected(f"',' or {closer!r}")
        return found

    def entry(self) -> Entry:
        name = self.name("a method's name")
        if self.accept(""):
            return Entry(name, None)
        self.expect("(")
        pairs = self.items(self.argument, ")")
        self.expect("")
        if pairs[:1] == [("self", FromExamples())]:
            del pairs[0]
        return Entry(name, self.distinct(pairs))

    def distinct(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for name, spec in pairs:
            if name in result:
                self.fail(f"{name} appears twice", "name each argument once")
            result[name] = spec
        return result

    def argument(self) -> tuple[str, Any]:
        name = self.name("an argument's name")
        if self.peek() == "[":
            self.fail(f"the argument of type {name} has no name")
        spec = self.spec(0) if self.accept(":") else FromExamples()
        if not self.accept("="):
            return name, spec
        value = self.spec(0)
        if isinstance(spec, ScalarSpec) and isinstance(value, int | float):
            return name, spec.type(value)
        if isinstance(spec, TensorSpec):
            self.fail(f"{name} has both a tensor type and a value", "list the entry once for each")
        return name, value

    def spec(self, depth: int) -> Any:
        if depth > MAX_NESTING:
            self.fail(f"containers nest more than {MAX_NESTING} deep", "flatten them")
        if self.accept("("):
            return tuple(self.items(lambda: self.spec(depth + 1), ")"))
        if self.accept("["):
            return self.items(lambda: self.spec(depth + 1), "]")
        if self.accept("{"):
            return self.distinct(self.items(lambda: self.field(depth + 1), "}"))
        token = self.peek()
        if token[:1] in ("'", '"'):
            return self.string()
        if token[:1].isdigit() or token == "-":
            return self.number()
        if not token.replace(".", "").isidentifier():
            self.expected("a type")
        self.tokens.pop()
        return self.tensor(token) if self.accept("[") else self.scalar(token)

    def field(self, depth: int) -> tuple[str, Any]:
        key = self.name("a key") if self.peek().isidentifier() else self.string()
        self.expect(":")
        return key, self.spec(depth)

    def string(self) -> str:
        if len(self.peek()) < 2 or self.peek()[0] not in "'\"":
            self.expected("a quoted string")
        try:
            return str(ast.literal_eval(self.tokens.pop()))
        except (SyntaxError, ValueError):
            self.fail("a string is malformed")

    def number(self) -> int | float:
        sign = -1 if self.accept("-") else 1
        digits = self.peek().replace("_", "")
        if not digits[:1].isdecimal() or len(digits) > 40:
            self.expected("a number")
        self.tokens.pop()
        value = sign * (int(digits) if digits.isdecimal() else float(digits))
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            self.fail(f"{value} does not fit in 64 bits", "use a smaller number")
        return value

    def values(self) -> tuple[float, float] | None:
        if not self.accept("in"):
            return None
        first = self.number()
        self.expect("..")
        last = self.number()
        if first > last:
            self.fail(f"the range {first}..{last} is empty", "put the least value first")
        return first, last

    def scalar(self, name: str) -> Any:
        if name in self.dims:
            return ScalarSpec(int, dimension(name))
        if name.lower() in _CONSTANTS:
            return _CONSTANTS[name.lower()]
        kinds = {"int": int, "float": float, "bool": bool}
        if name in kinds:
            return ScalarSpec(kinds[name], None, self.values())
        if name == "str":
            return FromExamples()
        if _dtype(name):
            self.fail(f"{name} has no shape", f"write {name}[] for a tensor of one number")
        self.fail(f"{name} is neither a type nor a dimension")

    def tensor(self, name: str) -> TensorSpec:
        dtype = _dtype(name)
        if dtype is None:
            self.fail(f"{name} is no element type", f"use one of {' '.join(DTYPE_NAMES.values())}")
        shape = tuple(map(plain, self.items(lambda: self.sum(0), "]")))
        if len(shape) > MAX_RANK:
            self.fail(f"a tensor has more than {MAX_RANK} axes", "merge some of them")
        if any(isinstance(size, int) and not 0 <= size <= MAX_SIZE for size in shape):
            self.fail(f"a size is outside 0..{MAX_SIZE}", "name a dimension for a size that varies")
        return TensorSpec(dtype, shape, self.values())

    def sum(self, depth: int) -> Size:
        size = self.product(depth)
        while self.peek() in ("+", "-"):
            size = size + (1 if self.tokens.pop() == "+" else -1) * self.product(depth)
        return size

    def product(self, depth: int) -> Size:
        size = self.factor(depth)
        while self.peek() in ("*", "//"):
            operator, other = self.tokens.pop(), self.factor(depth)
            if operator == "//" and not (isinstance(other, int) and other > 0):
                self.fail("a size is divided by something other than a positive integer")
            size = size * other if operator == "*" else floor_div(size, other)
        return size

    def factor(self, depth: int) -> Size:
        if depth <= MAX_NESTING and self.accept("("):
            size = self.sum(depth + 1)
            self.expect(")")
            return size
        if self.peek().replace("_", "").isdecimal() or self.peek() == "-":
            number = self.number()
            if not isinstance(number, int):
                self.fail(f"the size {number} is no integer")
            return number
        name = self.name("a size")
        if name not in self.dims:
            self.fail(f"{name} has no range", f"add one, such as {name}=1..4096, to {{dims}}")
        return dimension(name)
