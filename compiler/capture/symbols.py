"""Answers PyTorch's questions about symbolic sizes from a Domain, and never from a guess."""

from typing import Any, NoReturn

import sympy
import torch
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.value_ranges import ValueRanges

from .domain import Domain
from .errors import Interrupt, refuse, throw, user_position
from .ir import Condition, Size, Unsupported, size_text
from .ir_sizes import plain

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

# Code that needs a plain int gets one variant for each value of a size that has this few.
MOST_ENUMERATED = 8


class Undecided(Interrupt):
    """The condition holds in a part of the domain: trace each part on its own."""

    def __init__(self, condition: Condition) -> None:
        super().__init__(condition)
        self.condition = condition
        self.position = user_position()


class NeedsUnrolling(Interrupt):
    """The innermost loop, or the one that owns `index`, cannot stay a loop."""

    def __init__(self, reason: str, remedy: str, index: sympy.Symbol | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.remedy = remedy
        self.index = index
        self.position = user_position()


class DataDependent(Exception):
    """PyTorch wanted a symbol for a number that depends on a tensor's values."""


def size_symbol(number: int, least: int) -> sympy.Symbol:
    # PyTorch recognises a size that has no example value by the prefix "u".
    sign = {"positive": True} if least > 0 else {"nonnegative": True} if least == 0 else {}
    return sympy.Symbol(f"u{number}", integer=True, **sign)


def float_symbol(number: int) -> sympy.Symbol:
    return sympy.Symbol(f"zuf{number}", real=True)


class SizeOracle(ShapeEnv):
    """`names` holds the user's name for each dimension, loop index and float argument."""

    def __init__(self, domain: Domain, names: dict[sympy.Symbol, str]) -> None:
        super().__init__(should_record_events=False)
        self.domain = domain
        self.names = dict(names)
        self.indices: list[sympy.Symbol] = []
        self.finished = False
        # Answers that PyTorch chose as its general case, during the operator now running.
        self.presumed: list[Condition] = []
        self._numbers: dict[Size, Any] = {}
        for symbol in domain.limits:
            self.declare(symbol)

    def declare(self, symbol: sympy.Symbol) -> None:
        low, high = self.domain.ranges.bounds(symbol)
        self.var_to_range[symbol] = ValueRanges(int(low), int(max(low, high)))

    def number(self, size: Size) -> Any:
        """The int, SymInt or SymFloat that the user's code sees."""
        size = plain(size)
        if isinstance(size, int):
            return size
        if size not in self._numbers:
            if size.is_integer:
                self._numbers[size] = torch.SymInt(SymNode(size, self, int, None))
            else:
                self._numbers[size] = torch.SymFloat(SymNode(size, self, float, None))
        return self._numbers[size]

    def expression(self, number: Any) -> Size:
        if not isinstance(number, SYMBOLIC):
            return number
        node: Any = number.node
        if not isinstance(node, SymNode):
            return node.guard_int("", 0) if node.is_int() else node.guard_bool("", 0)
        if node.shape_env is not self:
            refuse_leftover("size")
        expression = node.expr
        if expression in (sympy.true, sympy.false) or expression.is_Number:
            return node.pytype(expression)
        return expression

    def decide(self, condition: Condition) -> bool:
        if self.finished:
            refuse_leftover("size")
        truth = self.domain.truth(condition)
        if truth is not None:
            return truth
        self.settle_presumptions(condition.free_symbols)
        self._fork(condition)

    def settle_presumptions(self, symbols: set[sympy.Symbol] | None = None) -> None:
        """Splits on a presumed answer, which may be what sent the operator down a dead end."""
        for presumed in self.presumed:
            related = symbols is None or presumed.free_symbols & symbols
            if related and presumed.is_Relational and self.expressible(presumed):
                self._fork(presumed)

    def _fork(self, condition: Condition) -> NoReturn:
        if not self.expressible(condition):
            self.needs_fixed(condition)
        throw(Undecided(condition))

    def expressible(self, size: Size) -> bool:
        try:
            size_text(size, dict.fromkeys(self.domain.limits, "s"))
        except Unsupported:
            return False
        return True

    def fixed(self, size: Size) -> Any:
        """The size as a plain number."""
        if self.finished:
            refuse_leftover("size")
        if size.is_Number:
            return size
        if size.is_integer and self.expressible(size) and not size.has(*self.indices):
            values = self.domain.values(size, MOST_ENUMERATED)
            if values and self.decide(sympy.Eq(size, values[0])):
                return sympy.Integer(values[0])
        self.needs_fixed(size)

    def needs_fixed(self, size: Size) -> NoReturn:
        """Stops the trace so that the size's symbols become plain ints, if they can."""
        for index in reversed(self.indices):
            if index in size.free_symbols:
                reason = "this line needs the loop's index as a plain Python int"
                remedy = "use the index only in arithmetic, comparisons and tensor indexing"
                throw(NeedsUnrolling(reason, remedy, index))
        symbols = sorted(size.free_symbols, key=str)
        if any(symbol not in self.names for symbol in symbols):
            refuse("a loop's index is used after its loop", "compute it from the loop's length")
        names = ", ".join(self.names[symbol] for symbol in symbols)
        if any(symbol not in self.domain.limits for symbol in symbols):
            refuse(
                f"this line needs the value of {names}, which is known only at run time",
                "use it only in arithmetic with tensors, or fix it in {entries}, as in x=0.5",
            )
        for symbol in symbols:
            values = self.domain.values(symbol, MOST_ENUMERATED)
            if values and len(values) > 1:
                throw(Undecided(sympy.Eq(symbol, values[0])))
        refuse(
            f"this line needs {names} as a plain Python number, but it has a range",
            "use tensor operations or a for loop over it, or list the entry once for each size",
        )

    # What follows overrides ShapeEnv, so that it never records a guard or narrows a range itself.

    def evaluate_expr(
        self,
        orig_expr: Any,
        hint: Any = None,
        fx_node: Any = None,
        size_oblivious: bool = False,
        fallback_value: bool | None = None,
        *,
        forcing_spec: bool = False,
    ) -> Any:
        if isinstance(orig_expr, sympy.Expr):
            return self.fixed(orig_expr)
        if fallback_value is not None and self.domain.truth(orig_expr) is None:
            self.presumed.append(orig_expr)
            return sympy.sympify(fallback_value)
        return sympy.sympify(self.decide(orig_expr))

    def guard_or_defer_runtime_assert(self, orig_expr: Any, msg: str, fx_node: Any = None) -> bool:
        return self.decide(orig_expr)

    def _maybe_evaluate_static(self, expr: Any, **options: Any) -> Any:
        if isinstance(expr, sympy.Expr):
            return expr if expr.is_Number else None
        truth = self.domain.truth(expr)
        return None if truth is None else sympy.sympify(truth)

    def _constrain_range_for_size(self, a: Any, min: Any = None, max: Any = None) -> None:
        self._constrain_range(a, min or 0, max)

    def _constrain_range(self, a: Any, min: Any, max: Any) -> None:
        if not self.decide(a >= min) or (max is not None and not self.decide(a <= max)):
            raise RuntimeError(f"a size is outside {min}..{max}")

    def create_unbacked_symint(self, source: Any = None) -> NoReturn:
        self.settle_presumptions()
        raise DataDependent

    def create_unbacked_symfloat(self) -> NoReturn:
        raise DataDependent

    def create_unbacked_symbool(self) -> NoReturn:
        raise DataDependent


def refuse_leftover(what: str) -> NoReturn:
    refuse(
        f"this line uses a {what} that an earlier call left in Python state",
        "keep state in a buffer (register_buffer), or pass it as an argument",
    )
