"""Operators that have no lowering: calls of LibTorch, or else one refusal that lists them."""
