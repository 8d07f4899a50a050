"""The statements that choose by a test and can be run once for each answer. See `branches`."""

import ast

type Line = tuple[str, int]

_STATEMENTS = (ast.If, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Pass)


def is_joinable(statement: ast.If | ast.Assign) -> bool:
    """Whether it has a test, and always ends by going on to the next statement."""
    parts = list(ast.walk(statement))
    if any(isinstance(part, ast.Yield | ast.YieldFrom | ast.Await) for part in parts):
        return False
    if any(isinstance(part, ast.Name) and part.id in ("locals", "vars") for part in parts):
        return False
    is_plain = all(isinstance(part, _STATEMENTS) for part in parts if isinstance(part, ast.stmt))
    return is_plain and any(isinstance(part, ast.If | ast.IfExp) for part in parts)


def test_lines(statement: ast.stmt) -> tuple[int, ...]:
    tests = (part for part in ast.walk(statement) if isinstance(part, ast.If | ast.IfExp))
    spans = (range(part.lineno, (part.test.end_lineno or part.lineno) + 1) for part in tests)
    return tuple(line for span in spans for line in span)


class JoinableStatements(dict[Line, Line]):
    """For each line that has a test of such a statement that has run, the statement's first."""
