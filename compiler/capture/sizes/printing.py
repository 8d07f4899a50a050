"""Spells sizes: in the syntax of the IR, and as Python would for messages."""

import functools
from collections.abc import Mapping
from typing import Any

import sympy
from torch.utils._sympy import functions as symbolic

from ..base.errors import Unsupported
from .arithmetic import (
    FLOOR_DIVISIONS,
    REMAINDERS,
    Condition,
    Size,
    choose,
    floor_div,
    modulo,
    plain,
    product,
    simple_ratio,
)

_INFIX = {"FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"}


def size_words(size: Any, nested: bool = False) -> str:
    """A size or a condition, as Python would spell it."""
    kind, parts = type(size).__name__, getattr(size, "args", ())
    if not parts:
        return str(size)
    if kind in ("Min", "Max", "Abs", "Indicator"):
        name = "int" if kind == "Indicator" else kind.lower()
        return f"{name}({', '.join(map(size_words, parts))})"
    if getattr(size, "is_Relational", False):
        text = f" {size.rel_op} ".join(map(size_words, parts))
    elif kind == "Add":
        text = " + ".join(map(size_words, size.as_ordered_terms())).replace("+ -", "- ")
    elif kind == "Mul":
        text = "*".join(size_words(part, True) for part in parts)
        text = "-" + text[3:] if text.startswith("-1*") else text
    elif kind in _INFIX or kind in ("And", "Or"):
        text = f" {_INFIX.get(kind, kind.lower())} ".join(size_words(p, True) for p in parts)
    else:
        return str(size)
    return f"({text})" if nested else text


def size_text(size: Size, names: Mapping[sympy.Symbol, str]) -> str:
    """Spells a size or a condition. The order of terms depends only on `names`' values."""
    if isinstance(size, int | sympy.Integer):
        return str(int(size))
    if size is sympy.true or size is sympy.false:
        return str(int(bool(size)))
    if isinstance(size, sympy.Symbol):
        if size not in names:
            raise Unsupported(f"the size {size} is used where it has no value")
        return names[size]
    if getattr(size, "is_Relational", False):
        return _comparison_text(size, names)
    kind = type(size).__name__
    if kind == "Add":
        return _sum_text(size, names)
    if kind == "Mul":
        return " * ".join(sorted(_factor_text(part, names) for part in size.args))
    if kind in ("Pow", "PowByNatural") and size.args[1].is_Integer and size.args[1] > 0:
        return " * ".join([_factor_text(size.args[0], names)] * int(size.args[1]))
    if kind in FLOOR_DIVISIONS or kind in REMAINDERS:
        a, b = (size_text(part, names) for part in size.args)
        return f"{'mod' if kind in REMAINDERS else 'floordiv'}({a}, {b})"
    if kind in ("Min", "Max", "And", "Or"):
        function = "min" if kind in ("Min", "And") else "max"
        text, *others = sorted(size_text(part, names) for part in size.args)
        for other in others:
            text = f"{function}({text}, {other})"
        return text
    if kind == "Not":
        return f"eq({size_text(size.args[0], names)}, 0)"
    if kind in ("Indicator", "Identity"):
        return size_text(size.args[0], names)
    return size_text(_in_simpler_terms(size), names)


@functools.cache
def has_text(size: sympy.Expr) -> bool:
    try:
        size_text(size, dict.fromkeys(size.free_symbols, "s"))
    except Unsupported:
        return False
    return True


def _factor_text(size: Size, names: Mapping[sympy.Symbol, str]) -> str:
    text = size_text(size, names)
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == " " and depth == 0:
            return f"({text})"
    return text


def _sum_text(size: sympy.Expr, names: Mapping[sympy.Symbol, str]) -> str:
    terms = []
    for term in size.args:
        negative = bool(term.as_coeff_Mul()[0] < 0)
        part = -term if negative else term
        spell = size_text if part.is_Mul else _factor_text
        terms.append((negative, bool(term.is_Number), spell(part, names)))
    terms.sort()
    text = "".join(f" {'-' if negative else '+'} {part}" for negative, _, part in terms)
    return "0" + text if terms[0][0] else text[3:]


def _comparison_text(condition: Condition, names: Mapping[sympy.Symbol, str]) -> str:
    a, b = (size_text(side, names) for side in condition.args)
    if condition.rel_op in ("==", "!="):
        a, b = sorted((a, b), reverse=True)
        return f"eq({a}, {b})" if condition.rel_op == "==" else f"eq(eq({a}, {b}), 0)"
    if condition.rel_op in (">", ">="):
        a, b = b, a
    return f"{'le' if '=' in condition.rel_op else 'lt'}({a}, {b})"


def _in_simpler_terms(size: Size) -> Size | Condition:
    kind, parts = type(size).__name__, list(getattr(size, "args", []))
    if kind == "Where":
        return choose(*parts)
    if kind == "Piecewise" and parts[-1][1] is sympy.true:
        result = parts[-1][0]
        for value, condition in reversed(parts[:-1]):
            result = choose(condition, value, result)
        return result
    if kind == "ITE":
        return sympy.Or(parts[0] & parts[1], ~parts[0] & parts[2])
    if kind == "Abs":
        return symbolic.Max(parts[0], -parts[0])
    if kind == "ModularIndexing":
        return modulo(floor_div(parts[0], parts[1]), parts[2])
    if kind in ("FloorToInt", "floor", "CeilToInt", "ceiling", "TruncToInt"):
        top, bottom = _rounded_ratio(parts[0], size)
        down, up = floor_div(top, bottom), -floor_div(-top, bottom)
        if kind == "TruncToInt":
            return choose(top * bottom >= 0, down, up)
        return down if kind in ("FloorToInt", "floor") else up
    raise _not_a_size(size)


def _rounded_ratio(value: sympy.Expr, whole: Size) -> tuple[Size, Size]:
    """A float expression as a ratio of sizes that is on the same side of every integer."""
    kind = type(value).__name__
    if kind == "ToFloat":
        return _rounded_ratio(value.args[0], whole)
    if kind in ("IntTrueDiv", "FloatTrueDiv"):
        (a, b), (c, d) = (_exact_ratio(part, whole) for part in value.args)
        return a * d, b * c
    if kind == "Mul" and len(value.args) == 2 and value.args[0].is_Float:
        ratio = simple_ratio(float(value.args[0]))
        top, bottom = _exact_ratio(value.args[1], whole)
        if ratio:
            return ratio[0] * top, ratio[1] * bottom
    return _exact_ratio(value, whole)


def _exact_ratio(value: sympy.Expr, whole: Size) -> tuple[Size, Size]:
    """A float expression as a ratio of sizes, if none of its steps rounds."""
    kind = type(value).__name__
    if value.is_integer:
        return value, 1
    if value.is_Rational:
        return value.p, value.q
    if value.is_Float:
        top, bottom = float(value).as_integer_ratio()
        if abs(top) < 2**16 and bottom < 2**16:
            return top, bottom
    if kind in ("ToFloat", "Mul", "Add"):
        tops, bottoms = zip(*(_exact_ratio(part, whole) for part in value.args), strict=True)
        common = product(bottoms)
        if kind == "Add":
            return sum(a * (common // b) for a, b in zip(tops, bottoms, strict=True)), common
        return product(tops), common
    if kind in ("IntTrueDiv", "FloatTrueDiv"):
        (a, b), (c, d) = (_exact_ratio(part, whole) for part in value.args)
        if isinstance(c := plain(c), int) and c.bit_count() == 1:
            return a * d, b * c
    raise _not_a_size(whole)


def _not_a_size(size: Size) -> Unsupported:
    return Unsupported(
        f"the size {size} is not integer arithmetic on the declared dimensions",
        "compute it with + - * // % min and max, or fix the dimension's size",
    )
