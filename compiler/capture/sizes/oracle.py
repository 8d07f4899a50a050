"""Answers PyTorch's questions about symbolic sizes from a Domain, and never from a guess."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, Protocol, override

import sympy
import torch
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.value_ranges import ValueRanges

from ..base.context import user_files
from ..base.errors import Interrupt, Kind, Refusal, refuse, throw
from ..base.private_api import used_by
from ..base.source_lines import calling_line, library_position, user_position
from ..base.without_dynamo import without_dynamo
from .arithmetic import Condition, Indicator, Size, plain
from .domain import Domain
from .float_rounding import ROUNDINGS, in_integers
from .printing import has_text, size_words
from .symbols import (
    LATE_NAME,
    MOST_LATE,
    SYMBOLIC,
    computed_symbol,
    float_symbol,
    late_symbol,
    likely_answer,
)

# Code that needs a plain int gets one variant for each value of a size that has this few.
MOST_ENUMERATED = 8
# sympy walks a formula as a tree, which doubles whenever a step uses the last one twice.
MOST_TERMS = 2000
# The name of a float that the program computes, as by `item()`.
COMPUTED = "a computed number"
_AS_A_NUMBER = "use it only in arithmetic, in comparisons, as an index or as a size"


class Undecided(Interrupt):
    """The condition holds in a part of the domain: trace each part on its own."""

    def __init__(self, condition: Condition, is_pythons: bool = False) -> None:
        super().__init__(condition)
        self.condition = condition
        self.position = user_position() or library_position(sys._getframe())
        # Whether Python code asked, rather than an operator.
        self.is_pythons = is_pythons
        self.asked_at = calling_line(sys._getframe())


class OpenLoop(Protocol):
    """A loop whose body is being traced."""

    index: sympy.Symbol

    def owns(self, size: sympy.Basic) -> bool:
        """Whether the size depends on the iteration."""

    def narrowed(self, domain: Domain) -> Domain:
        """The domain of the present path through the body."""

    def branch(self, condition: Condition) -> bool:
        """Takes one side now, and the other in a later run of the body."""

    def retry(self, reason: str, remedy: str) -> NoReturn:
        """Traces again with more iterations outside the loop, or unrolls it."""

    def unroll(self, reason: str, remedy: str) -> NoReturn:
        """Gives up on keeping the loop."""


class UnknownValue(Refusal):
    """Python code wanted a tensor's value."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason, remedy, kind=Kind.DYNAMIC)
        # The line that wanted it, and whether that is the user's own, and not a library's.
        self.place = calling_line(sys._getframe())
        self.is_users = self.place[0] in user_files()


class StaleValue(Refusal):
    """The code used a tensor or a size of an earlier call."""


class DataDependent(Exception):
    """PyTorch wanted a symbol for a number that depends on a tensor's values."""


class SizeOracle(ShapeEnv):
    """`names` holds the user's name for each dimension, loop index and float argument."""

    def __init__(self, domain: Domain, names: dict[sympy.Symbol, str]) -> None:
        self.finished = False
        without_dynamo(lambda: ShapeEnv.__init__(self, should_record_events=False))
        self.domain = self._whole = domain
        self.names = dict(names)
        self.loops: list[OpenLoop] = []
        # The ATen operators that are running, from the outermost.
        self.operators: list[Any] = []
        # The sizes that depend on tensor values, and how the call is made to check one.
        self.late: list[sympy.Symbol] = []
        self.require: Callable[[Condition, str], None] = lambda condition, message: None
        # Takes one side of a condition that only the running program can test.
        self.fork: Callable[[Condition], bool] = lambda condition: refuse_unknown_value()
        # What checks and branches have settled for the regions that are open, from the outermost.
        self.facts: list[Condition] = []
        self._first_new: int | None = None
        # Answers that PyTorch chose as its general case, during the operator now running.
        self.presumed: list[Condition] = []
        self._restated: dict[tuple[Domain, Size], Size] = {}
        # Each computed int, and the loop that carries it.
        self._carriers: dict[sympy.Symbol, OpenLoop | None] = {}
        # Whether a message has been given a stand-in's name in place of its value.
        self.has_spelled = False
        self._numbers: dict[Size, Any] = {}
        self._terms: dict[sympy.Basic, int] = {}
        for symbol in domain.limits:
            self.declare(symbol)

    @property
    @override
    @used_by(SymNode)
    def _replacements_version_counter(self) -> int:
        """Every use of a symbolic number reads this, which is how an outdated one is caught."""
        if self.finished:
            refuse_stale("size")
        return 0

    @_replacements_version_counter.setter
    def _replacements_version_counter(self, count: int) -> None:
        pass

    def declare(self, symbol: sympy.Symbol) -> None:
        low, high = self.domain.ranges.bounds(symbol)
        self.var_to_range[symbol] = ValueRanges(int(low), int(max(low, high)))

    def enter_loops(self) -> None:
        """Makes the domain that of the present path through the open loops."""
        self.domain = self._whole
        for loop in self.loops:
            self.var_to_range[loop.index] = ValueRanges(0, 2**62)
            self.domain = loop.narrowed(self.domain)
        for fact in self.facts:
            if self.expressible(fact):
                self.domain = self.domain.assuming(fact)

    def late_size(self, most: Size = MOST_LATE) -> sympy.Symbol:
        """A new symbol, for a size that is known to be at most that."""
        self.late.append(symbol := late_symbol(len(self.late)))
        self.names[symbol] = LATE_NAME
        self._limit(symbol, 0, int(max(min(self.domain.ranges.bounds(most)[1], MOST_LATE), 1)))
        return symbol

    def late_range(self, symbol: sympy.Symbol) -> tuple[sympy.Symbol, int, int]:
        first, last = self._whole.limits[symbol]
        return symbol, int(first), int(last)

    def note(self, fact: Condition, is_lasting: bool = False) -> None:
        """It holds to the end of the innermost open region, or else to the end of the trace."""
        if is_lasting and self.expressible(fact):
            self._whole = self._whole.assuming(fact)
        else:
            self.facts.append(fact)
        self.enter_loops()

    def truth(self, condition: Condition) -> bool | None:
        """The answer, if it is settled."""
        if self.facts and (condition in self.facts or sympy.Not(condition) in self.facts):
            return condition in self.facts
        return self.domain.truth(condition)

    def _limit(self, symbol: sympy.Symbol, low: int, high: int) -> None:
        self._whole = Domain(self._whole.limits | {symbol: (low, high)}, self._whole.facts)
        self.enter_loops()
        self.declare(symbol)

    @contextmanager
    def making_late_sizes(self) -> Iterator[None]:
        self._first_new = len(self.late)
        try:
            yield
        finally:
            self._first_new = None

    def domain_of(self, sizes: Iterable[Any]) -> Domain:
        """The domain without the late sizes that neither these nor a loop's count name."""
        ends = (end for pair in self.domain.limits.values() for end in pair)
        named = {s for size in (*sizes, *ends) for s in getattr(size, "free_symbols", ())}
        others = set(self.late) - named
        limits = {s: pair for s, pair in self.domain.limits.items() if s not in others}
        facts = (fact for fact in self.domain.facts if fact.free_symbols.isdisjoint(others))
        return Domain(limits, facts) if others else self.domain

    def newer_than_now(self) -> Callable[[Any], bool]:
        """A test of whether a size names a symbol that is yet to be made."""
        known = set(self.names)
        return lambda size: any(
            s in self.names and s not in known for s in getattr(size, "free_symbols", ())
        )

    def expect(self, condition: Condition, message: str) -> bool:
        """For what eager raises without. If it depends on values, each call checks it."""
        if self.truth(condition) is None and self.depends_on_values(condition):
            self.require(condition, message)
            return True
        return self.decide(sympy.sympify(condition))

    def is_late(self, size: Size) -> bool:
        return bool(self.late) and not getattr(size, "free_symbols", set()).isdisjoint(self.late)

    def depends_on_values(self, size: Size) -> bool:
        """Whether it names a late size, or a number that only the running program has."""
        unranged: set[Any] = getattr(size, "free_symbols", set()) - self.domain.limits.keys()
        return self.is_late(size) or any(s in self._carriers or not s.is_integer for s in unranged)

    def _assume(self, condition: Condition, answer: bool) -> bool:
        claim = condition if answer else sympy.Not(condition)
        named = [symbol for symbol in self.late if claim.has(symbol)]
        unknown = {s: sympy.Symbol(f"size{i or ''}") for i, s in enumerate(reversed(named))}
        name = f"{self.operators[0]._opname} needs" if self.operators else "the model checks"
        words = self.in_words(claim.xreplace(unknown))
        self.require(claim, f"{name} {words}, of {LATE_NAME}" if named else f"{name} {words}")
        return answer

    def number(self, size: Size) -> Any:
        """The int, SymInt or SymFloat that the user's code sees."""
        size = plain(size)
        if isinstance(size, int):
            return size
        if size not in self._numbers:
            if not isinstance(size, sympy.Expr):
                self._numbers[size] = torch.SymBool(SymNode(size, self, bool, None))
            elif size.is_integer:
                self._numbers[size] = torch.SymInt(SymNode(size, self, int, None))
            else:
                self._numbers[size] = torch.SymFloat(SymNode(size, self, float, None))
        return self._numbers[size]

    def real(self, number: sympy.Expr) -> Any:
        """The float or SymFloat that the user's code sees."""
        return (
            float(number)
            if number.is_Number
            else torch.SymFloat(SymNode(number, self, float, None))
        )

    def in_words(self, size: Size) -> str:
        if not isinstance(size, sympy.Basic):
            return str(size)
        names = {loop.index: "iteration" for loop in self.loops} | self.names
        return size_words(size.xreplace({s: sympy.Symbol(name) for s, name in names.items()}))

    def computed_float(self, name: str = COMPUTED) -> sympy.Symbol:
        symbol = float_symbol(len(self.names))
        self.names[symbol] = name
        return symbol

    def computed_int(self, name: str = COMPUTED, carrier: OpenLoop | None = None) -> sympy.Symbol:
        symbol = computed_symbol(len(self.names))
        self.names[symbol], self._carriers[symbol] = name, carrier
        self.var_to_range[symbol] = ValueRanges(-(2**63), 2**63 - 1)
        return symbol

    def expression(self, number: Any) -> Size | Condition:
        if not isinstance(number, SYMBOLIC):
            return number
        node: Any = number.node
        if not isinstance(node, SymNode):
            return node.guard_int("", 0) if node.is_int() else node.guard_bool("", 0)
        if node.shape_env is not self:
            refuse_stale("size")
        expression = node.expr
        if expression in (sympy.true, sympy.false) or expression.is_Number:
            return node.pytype(expression)
        return expression if node.pytype is float else plain(self._in_integers(expression))

    def _in_integers(self, size: Any) -> Any:
        if size.is_Symbol or (self.expressible(size) and not size.has(*ROUNDINGS)):
            return size
        if (self.domain, size) not in self._restated:
            self._restated[self.domain, size] = in_integers(self.domain, size)
        return self._restated[self.domain, size]

    def operand(self, number: Any) -> Size | Condition:
        """The expression of a symbolic number that the program is to compute with."""
        size: Any = self.expression(number)
        is_whole = not isinstance(number, torch.SymFloat) and isinstance(size, sympy.Basic)
        if is_whole and not self.expressible(size) and size.free_symbols.isdisjoint(self._carriers):
            is_rounding = any(part.is_integer is not True for part in size.atoms(sympy.Function))
            if not (is_rounding and isinstance(number, torch.SymInt)):
                return plain(self.fixed(size)) if size.is_integer else self.decide(size)
        return size

    def decide(self, condition: Condition) -> bool:
        if self.finished:
            refuse_stale("size")
        truth = self.truth(condition)
        if truth is not None:
            return truth
        if (restated := self._in_integers(condition)) != condition:
            return self.decide(restated)
        self.settle_presumptions(condition.free_symbols)
        is_exact = all(symbol.is_integer for symbol in condition.free_symbols)
        if not self.operators and is_exact and self.depends_on_values(condition):
            return self.fork(condition)
        if not self.expressible(condition):
            self.needs_fixed(condition)
        if self.is_late(condition):
            return self._assume(condition, likely_answer(condition))
        loop = self.owner(condition)
        return loop.branch(condition) if loop else throw(Undecided(condition, not self.operators))

    def owner(self, size: sympy.Basic) -> OpenLoop | None:
        return next((loop for loop in reversed(self.loops) if loop.owns(size)), None)

    def settle_presumptions(self, symbols: set[sympy.Symbol] | None = None) -> None:
        """Splits on a presumed answer, which may be what sent the operator down a dead end."""
        for presumed in self.presumed:
            related = symbols is None or presumed.free_symbols & symbols
            is_whole = self.owner(presumed) is None and not self.is_late(presumed)
            if related and is_whole and presumed.is_Relational and self.expressible(presumed):
                throw(Undecided(presumed))

    def expressible(self, size: Size) -> bool:
        if isinstance(size, int):
            return True
        return has_text(size) and bool(size.free_symbols <= self.domain.limits.keys())

    def fixed(self, size: sympy.Expr) -> Any:
        """The size as a plain number."""
        if self.finished:
            refuse_stale("size")
        size = self._in_integers(size) if size.is_integer else size
        if size.is_Number:
            return size
        is_listable = size.is_integer and self.expressible(size) and not self.is_late(size)
        if is_listable and (values := self.domain.values(size, MOST_ENUMERATED)):
            taken = (value for value in values[:-1] if self.decide(sympy.Eq(size, value)))
            return sympy.Integer(next(taken, values[-1]))
        known = {s: self.domain.values(s, 1) for s in sorted(size.free_symbols, key=str)}
        if all(known.values()):
            return size.xreplace({s: sympy.Integer(v[0]) for s, v in known.items() if v})
        self.needs_fixed(size)

    def admit(self, formula: Any) -> None:
        """Sees the formula of each new symbolic number."""
        if isinstance(formula, sympy.Basic) and self._count_terms(formula) > MOST_TERMS:
            self.needs_fixed(formula, f", as a formula of it has over {MOST_TERMS} terms")

    def _count_terms(self, formula: sympy.Basic) -> int:
        if formula not in self._terms:
            self._terms[formula] = 1 + sum(map(self._count_terms, formula.args))
        return self._terms[formula]

    def needs_fixed(self, size: Size | sympy.Basic, cause: str = "") -> NoReturn:
        """Stops the trace so that the size's symbols become plain ints, if they can."""
        size = sympy.sympify(size)
        for symbol in sorted(size.free_symbols, key=str):
            if (carrier := self._carriers.get(symbol)) in self.loops and carrier is not None:
                carrier.retry(f"{self.names[symbol]} is no formula of the index", "make it one")
            if self.names.get(symbol) == COMPUTED:
                refuse_unknown_value()
        if loop := self.owner(size):
            loop.unroll(
                "this line needs the loop's index as a plain Python int",
                "use the index only in arithmetic, comparisons and tensor indexing",
            )
        if self.is_late(size):
            reason = f"this line needs, as a plain Python number, {LATE_NAME}"
            throw(UnknownValue(reason, _AS_A_NUMBER))
        symbols = sorted(size.free_symbols, key=str)
        if any(symbol not in self.names for symbol in symbols):
            refuse(
                "a loop's index is used after its loop",
                "compute it from the loop's length",
                kind=Kind.DYNAMIC,
            )
        names = ", ".join(self.names[symbol] for symbol in symbols)
        if any(symbol not in self.domain.limits for symbol in symbols):
            reason = f"this line needs the value of {names}, which is known only at run time"
            remedy = f"{_AS_A_NUMBER}, or fix an argument in {{entries}}, as in x=0.5"
            throw(UnknownValue(reason, remedy))
        for symbol in symbols:
            values = self.domain.values(symbol, MOST_ENUMERATED)
            if values and len(values) > 1:
                throw(Undecided(sympy.Eq(symbol, values[0])))
        refuse(
            f"this line needs {names} as a plain Python number{cause}, but it has a range",
            "use tensor operations or a for loop over it, or list the entry once for each size",
            kind=Kind.DYNAMIC,
        )

    # What follows overrides ShapeEnv, so that it never records a guard or narrows a range itself.

    @override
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

    @override
    def guard_or_defer_runtime_assert(  # type: ignore[override]
        self, orig_expr: Any, msg: str, fx_node: Any = None
    ) -> bool:
        if self.depends_on_values(orig_expr) and self.truth(orig_expr) is None:
            return self._assume(orig_expr, True)
        return self.decide(orig_expr)

    @override
    def _maybe_evaluate_static(self, expr: Any, **options: Any) -> Any:  # type: ignore[override]
        if isinstance(expr, sympy.Expr):
            return expr if expr.is_Number else None
        truth = self.domain.truth(expr)
        return None if truth is None else sympy.sympify(truth)

    @override
    def bound_sympy(self, expr: Any, size_oblivious: bool = False) -> Any:
        # PyTorch's own intervals do not know this function.
        return ValueRanges.unknown_int() if expr.has(Indicator) else super().bound_sympy(expr)

    @override
    def _constrain_range_for_size(self, a: Any, min: Any = None, max: Any = None) -> None:
        self._constrain_range(a, min or 0, max)

    @override
    def _constrain_range(self, a: Any, min: Any, max: Any) -> None:
        if self._first_new is not None and a in self.late[self._first_new :]:
            self._limit(a, int(min), int(max) if max is not None and max < MOST_LATE else MOST_LATE)
        elif not self.decide(a >= min) or (max is not None and not self.decide(a <= max)):
            raise RuntimeError(f"a size is outside {min}..{max}")

    @override
    def create_unbacked_symint(self, source: Any = None) -> Any:
        if self._first_new is not None:
            return self.number(self.late_size())
        self.settle_presumptions()
        raise DataDependent

    @override
    def create_unbacked_symfloat(self) -> NoReturn:
        raise DataDependent

    @override
    def create_unbacked_symbool(self) -> NoReturn:
        raise DataDependent


def refuse_unknown_value() -> NoReturn:
    reason = "Python needs a tensor's value here, which is known only when the program runs"
    remedy = "use tensor operations: a number from item() serves only in arithmetic, comparisons, "
    throw(UnknownValue(reason, remedy + "indices and sizes"))


def refuse_stale(what: str) -> NoReturn:
    reason = f"this line uses a {what} that an earlier call left in Python state"
    throw(
        StaleValue(
            reason,
            "set {max_state_length} to let the model's attributes grow, keep state in a buffer "
            "(register_buffer) that exists before the first call, or pass it as an argument",
            kind=Kind.STATE,
        )
    )
