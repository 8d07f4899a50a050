"""Turns `while i < n: ...; i += 1` into a `for` statement that keeps testing that condition.

The count that it is given is only a guess, so a wrong one changes no result.
"""

import ast
import copy

_PLAIN = (ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp)
_MARGINS: dict[type, int] = {ast.Lt: 0, ast.Gt: 0, ast.NotEq: 0, ast.LtE: 1, ast.GtE: -1}


class CountingLoops(ast.NodeTransformer):
    def __init__(self, hooks: str) -> None:
        self.hooks = hooks

    def visit_While(self, node: ast.While) -> ast.stmt:
        self.generic_visit(node)
        test = node.test
        if node.orelse or not isinstance(test, ast.Compare) or len(test.ops) != 1:
            return node
        if not isinstance(test.left, ast.Name) or type(test.ops[0]) not in _MARGINS:
            return node
        steps = [step for statement in node.body if (step := _step(statement, test.left.id))]
        if (
            len(steps) != 1
            or not _is_fixed_in(node, test.comparators[0])
            or not _is_fixed_in(node, steps[0])
        ):
            return node
        margin = ast.Constant(_MARGINS[type(test.ops[0])])
        guess = ast.Tuple(
            [*map(copy.deepcopy, (test.left, test.comparators[0], steps[0])), margin], ast.Load()
        )
        no_arguments = ast.arguments([], [], None, [], [], None, [])
        function = ast.Attribute(ast.Name(self.hooks, ast.Load()), "iterations", ast.Load())
        guesser = ast.Lambda(no_arguments, guess)
        setattr(guesser, "runs_at_once", True)  # noqa: B010  For the analysis of liveness.
        iterations = ast.Call(function, [guesser], [])
        leave = ast.If(ast.UnaryOp(ast.Not(), test), [ast.Break()], [])
        loop = ast.For(ast.Name("__iteration__", ast.Store()), iterations, [leave, *node.body], [])
        return ast.fix_missing_locations(ast.copy_location(loop, node))


def _step(statement: ast.stmt, name: str) -> ast.expr | None:
    match statement:
        case ast.AugAssign(ast.Name(target), ast.Add() | ast.Sub() as sign, step) if target == name:
            pass
        case ast.Assign(
            [ast.Name(target)], ast.BinOp(ast.Name(source), ast.Add() | ast.Sub() as sign, step)
        ) if target == source == name:
            pass
        case _:
            return None
    return step if isinstance(sign, ast.Add) else ast.UnaryOp(ast.USub(), step)


def _is_fixed_in(loop: ast.While, expression: ast.expr) -> bool:
    """Whether it can be evaluated once more, before the loop, with no effect."""
    stored = {
        n.id for n in ast.walk(loop) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    }
    for node in ast.walk(expression):
        if isinstance(node, ast.Call):
            if (getattr(node.func, "id", None) or getattr(node.func, "attr", None)) not in (
                "len",
                "size",
            ):
                return False
        elif isinstance(node, ast.expr) and (
            not isinstance(node, _PLAIN) or getattr(node, "id", "") in stored
        ):
            return False
    return True
