"""Rewrites the tests whose one side only fails or prints, so that they may ask about tensors."""

import ast
from collections.abc import Callable

_QUESTIONS = {"str", "len", "format", "size", "item", "min", "max", "mean", "sum", "isnan", "any"}


def failure_of(statement: ast.If) -> str | None:
    """The message of a body that only prints and then raises, "" if it only prints, else None."""
    *first, last = statement.body
    if not all(map(_only_prints, first)):
        return None
    if not isinstance(last, ast.Raise):
        return "" if _only_prints(last) and not statement.orelse else None
    given = last.exc.args[0] if isinstance(last.exc, ast.Call) and last.exc.args else None
    return message_of(given, "the model raised an error")


def is_droppable(statement: ast.If) -> bool:
    """Whether, by its form, the program may leave out both its body and any part of its test."""
    has_effects = any(map(_may_change_something, ast.walk(statement.test)))
    return failure_of(statement) == "" and not has_effects


def tests_to_print(tree: ast.AST, line: int) -> bool:
    """Whether the line is in the test of such a statement."""
    return any(
        node.lineno <= line <= (node.test.end_lineno or 0) and is_droppable(node)
        for node in ast.walk(tree)
        if isinstance(node, ast.If)
    )


def message_of(node: ast.expr | None, default: str) -> str:
    text = getattr(node, "value", None)
    return text if isinstance(text, str) and text else default


def reports_in(statement: ast.If) -> list[ast.Call]:
    """The calls that must turn out to be reporters, if the body is to be left out."""
    values = (part.value for part in statement.body if isinstance(part, ast.Expr))
    return [value for value in values if isinstance(value, ast.Call)]


def _only_prints(statement: ast.stmt) -> bool:
    """As far as its form tells."""
    match statement:
        case ast.Expr(ast.Call(function) as call):
            inner = (node for node in ast.walk(call) if node is not call)
            is_named = all(
                not isinstance(node, ast.Call | ast.Subscript) for node in ast.walk(function)
            )
            return is_named and not any(map(_may_change_something, inner))
    return False


def _may_change_something(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.NamedExpr)
    return (getattr(node.func, "id", None) or getattr(node.func, "attr", None)) not in _QUESTIONS


def expecting(
    test: ast.expr,
    answer: bool,
    leaf: Callable[[ast.expr, bool], ast.expr],
    other: Callable[[ast.expr], ast.expr] | None,
) -> ast.expr:
    """The test, with `leaf` for each part that must have a certain answer if the whole is to.

    With no `other` for the rest, they get `leaf` too.
    """
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test.operand = expecting(test.operand, not answer, leaf, other)
        return test
    if isinstance(test, ast.Compare) and len(test.ops) == 2:
        (low, high), (middle, last) = test.ops, test.comparators
        if isinstance(middle, ast.Name):
            parts = ast.Compare(test.left, [low], [middle]), ast.Compare(middle, [high], [last])
            test = ast.BoolOp(ast.And(), [ast.copy_location(part, test) for part in parts])
    if not isinstance(test, ast.BoolOp):
        return leaf(test, answer)
    needs_all = isinstance(test.op, ast.And) == answer
    test.values = [
        expecting(part, answer, leaf, other)
        if other is None or needs_all or part is test.values[-1]
        else other(part)
        for part in test.values
    ]
    return test
