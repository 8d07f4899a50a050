"""Decorators that enter a function in a table of rules."""

from collections.abc import Callable
from typing import Any


class Rules(dict[Any, Callable[..., Any]]):
    def of_functions[F: Callable[..., Any]](self, *functions: Any) -> Callable[[F], F]:
        def register(rule: F) -> F:
            self.update(dict.fromkeys(functions, rule))
            return rule

        return register

    def of_operators[F: Callable[..., Any]](self, names: str) -> Callable[[F], F]:
        """For ATen's overloads, named as in "add.Tensor relu"."""
        return self.of_functions(*(f"aten::{name}" for name in names.split()))
