"""Which of a function's variables a loop's body, or the code after a statement, may read."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

type Names = frozenset[str]
type Loop = ast.For | ast.AsyncFor | ast.While

_DEFERRED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_REFLECTION = frozenset({"locals", "vars", "eval", "exec"})
_NONE: Names = frozenset()


@dataclass(frozen=True)
class Liveness:
    """The variables that may be read: from the start of an iteration, and from the loop's end."""

    at_start: Names
    at_end: Names


@dataclass(frozen=True)
class Jumps:
    """What is live where `break`, `continue` and an exception lead."""

    breaking: Names = _NONE
    continuing: Names = _NONE
    raising: Names = _NONE


def liveness_in(function: ast.FunctionDef | ast.AsyncFunctionDef) -> "Flow":
    always: set[str] = set()
    for node in (node for statement in function.body for node in ast.walk(statement)):
        if isinstance(node, _DEFERRED) and not getattr(node, "runs_at_once", False):
            always |= _reads(node)
        elif isinstance(node, ast.Nonlocal):
            always.update(node.names)
    if is_reflective(function):
        always |= {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    flow = Flow(frozenset(always))
    flow.block(function.body, _NONE, Jumps())
    return flow


def loop_liveness(function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[Loop, Liveness]:
    has_loops = any(isinstance(node, ast.For) for node in ast.walk(function))
    return liveness_in(function).loops if has_loops else {}


def is_reflective(function: ast.AST) -> bool:
    """Whether it may read its variables by their names."""
    return bool(_REFLECTION & _reads(function))


def _reads(node: ast.AST | None) -> Names:
    if node is None:
        return _NONE
    if isinstance(node, ast.Name):
        return _NONE if isinstance(node.ctx, ast.Store) else frozenset([node.id])
    if isinstance(node, ast.Nonlocal):
        return frozenset(node.names)
    found = _NONE.union(*map(_reads, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        return found | _bound(node.target)
    if isinstance(node, _COMPREHENSIONS):
        own = _NONE.union(*(_bound(generator.target) for generator in node.generators))
        return found - own | _reads(node.generators[0].iter)
    if isinstance(node, ast.Lambda | ast.FunctionDef):
        return found - {argument.arg for argument in node.args.args} | _reads(node.args)
    return found


def _bound(target: ast.AST | None) -> Names:
    if isinstance(target, ast.Name):
        return frozenset([target.id])
    if isinstance(target, ast.Tuple | ast.List):
        return _NONE.union(*map(_bound, target.elts))
    return _bound(target.value) if isinstance(target, ast.Starred) else _NONE


class Flow:
    """The variables in `always` may be read at any time."""

    def __init__(self, always: Names) -> None:
        self.always = always
        self.loops: dict[Loop, Liveness] = {}
        # What is live after each statement, and where its jumps lead.
        self.after: dict[ast.stmt, tuple[Names, Jumps]] = {}

    def block(self, statements: Sequence[ast.stmt], live: Names, jumps: Jumps) -> Names:
        for statement in reversed(statements):
            self.after[statement] = live, jumps
            live = self.statement(statement, live, jumps) | jumps.raising
        return live

    def statement(self, node: ast.stmt, live: Names, jumps: Jumps) -> Names:
        match node:
            case ast.Assign():
                return live - _NONE.union(*map(_bound, node.targets)) | _reads(node)
            case ast.AnnAssign() if node.value:
                return live - _bound(node.target) | _reads(node)
            case ast.Return() | ast.Raise():
                return _reads(node)
            case ast.Break():
                return jumps.breaking
            case ast.Continue():
                return jumps.continuing
            case ast.If():
                sides = self.block(node.body, live, jumps) | self.block(node.orelse, live, jumps)
                return sides | _reads(node.test)
            case ast.For() | ast.AsyncFor() | ast.While():
                return self.loop(node, live, jumps)
            case ast.With():
                # Its manager may swallow an exception.
                inner = replace(jumps, raising=jumps.raising | live)
                return self.block(node.body, live, inner).union(*map(_reads, node.items))
            case ast.Try() | ast.TryStar():
                last = self.block(node.finalbody, live, jumps)
                caught = _NONE.union(*map(_reads, node.finalbody), jumps.raising)
                for handler in node.handlers:
                    caught |= self.block(handler.body, last, jumps) | _reads(handler.type)
                after = self.block(node.orelse, last, jumps)
                return self.block(node.body, after, replace(jumps, raising=caught))
            case ast.Match():
                cases = [self.block(case.body, live, jumps) for case in node.cases]
                return live.union(*cases, _reads(node))
            case ast.FunctionDef():
                return live - {node.name} | _reads(node)
        return live | _reads(node)

    def loop(self, node: Loop, live: Names, jumps: Jumps) -> Names:
        ended = self.block(node.orelse, live, jumps)
        head, target = ended, getattr(node, "target", None)
        while True:
            inner = replace(jumps, breaking=live, continuing=head)
            start = self.block(node.body, head, inner) - _bound(target) | _reads(target)
            start |= _reads(getattr(node, "test", None))
            if start <= head:
                break
            head |= start
        self.loops[node] = Liveness(start | self.always, ended | self.always)
        return head | _reads(getattr(node, "iter", None))
