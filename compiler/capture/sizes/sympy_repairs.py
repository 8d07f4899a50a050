"""Takes back two simplifications of sizes that are false. Importing this applies both."""

from typing import Any

import sympy
from torch.utils._sympy import functions as symbolic

from ..base.private_api import missing

if "integer" not in sympy.Mul._prop_handler:
    raise missing("sympy.Mul._prop_handler['integer']")
_IS_INTEGER = sympy.Mul._prop_handler["integer"]
_DIVIDE = symbolic.FloorDiv.eval.__func__  # type: ignore[attr-defined]


def _is_integer(product: Any) -> bool | None:
    """sympy counts only factors of two, and so takes `B * (2*T + 2) / 6` for a whole number."""
    answer: bool | None = _IS_INTEGER(product)
    coefficient = product.as_coeff_Mul()[0]
    return None if coefficient.is_Rational and coefficient.q.bit_count() > 1 else answer


def _divide(kind: Any, base: Any, divisor: Any) -> Any:
    """PyTorch makes `a // b // c` into `a // (b * c)`, which holds only if c is positive."""
    if isinstance(base, symbolic.FloorDiv) and not divisor.is_nonnegative:
        return symbolic.FloorDiv(-base, -divisor) if divisor.is_negative else None
    return _DIVIDE(kind, base, divisor)


sympy.Mul._prop_handler["integer"] = _is_integer
symbolic.FloorDiv.eval = classmethod(_divide)  # type: ignore[method-assign, assignment]
sympy.core.cache.clear_cache()
