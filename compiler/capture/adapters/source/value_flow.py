"""Rewrites a function that branches on values, so that its statements can be run for each answer.

Jumps become flags, and what a jump would skip runs only if none is set:

    if test:                     __test__ = truth(test)
        return a                 for side in sides(__test__):
    rest                             with side as is_taken:
                                         if is_taken:
                                             __result__, __returned__, __jumped__ = a, True, True
                                 <the same, to run `rest` if not __jumped__>
                                 return __result__

So each statement is traced once, however many branches come before it.
"""

import ast
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...base.syntax import suppresses
from ...control.jumps import BROKE, CONTINUED, ENDED, FLAGS, JUMPED, RESULT, RETURNED
from ...control.values.marks import REPLAYED, WIDENED
from .failing_tests import failure_of
from .liveness import Liveness, Loop, Names, is_reflective, liveness_in

HOOKS = "__ingot__"
_TEST, _SIDE, _TAKEN, _ELEMENT = (
    "__test__",
    "__ingot_side__",
    "__ingot_taken__",
    "__ingot_element__",
)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)
# Python lets 21 nest, and a test of sizes inside them all may take two more.
_MOST_BLOCKS = 19
_LOOPS = (ast.For, ast.While)

type Block = list[ast.stmt]


def is_generated(node: ast.AST) -> bool:
    """Such a node takes no hooks, though its parts do."""
    return getattr(node, "is_generated", False)


def _ours[N: ast.AST](node: N, at: ast.AST) -> N:
    setattr(node, "is_generated", True)  # noqa: B010
    ast.copy_location(node, at)
    # Python takes some nodes' lines from their ends.
    setattr(node, "end_lineno", getattr(at, "lineno", 1))  # noqa: B010
    setattr(node, "end_col_offset", getattr(at, "col_offset", 0))  # noqa: B010
    return node


def _name(name: str, at: ast.AST) -> ast.expr:
    return _ours(ast.Name(name, ast.Load()), at)


def _hook(name: str, at: ast.AST, *arguments: ast.expr) -> ast.expr:
    function = _ours(ast.Attribute(_name(HOOKS, at), name, ast.Load()), at)
    return _ours(ast.Call(function, list(arguments), []), at)


def _set(names: Sequence[str], value: Any, at: ast.AST) -> ast.stmt:
    targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in names]
    return _ours(
        ast.Assign(targets, value if isinstance(value, ast.expr) else ast.Constant(value)), at
    )


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those of a function or a statement, without what the functions inside it hold."""
    for child in ast.iter_child_nodes(node):
        yield child
        yield from () if isinstance(child, _SCOPES) else _own_nodes(child)


def _blocks(statement: ast.AST) -> list[Block]:
    if isinstance(statement, _SCOPES):
        return []
    parts = [*getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    own = [getattr(statement, name, []) for name in ("body", "orelse", "finalbody")]
    return [block for block in (*own, *(part.body for part in parts)) if block]


def _exits(statements: Sequence[ast.stmt]) -> set[type]:
    """The kinds of jump that may leave them."""
    found: set[type] = set()
    for statement in statements:
        if isinstance(statement, ast.Return | ast.Break | ast.Continue):
            found.add(type(statement))
        for block in _blocks(statement):
            is_body = isinstance(statement, _LOOPS) and block is statement.body
            found |= _exits(block) - ({ast.Break, ast.Continue} if is_body else set())
    return found


def _enclosing(block: Block, line: int) -> list[list[ast.stmt]]:
    """Each statement that has the line outside its blocks, followed by those around it."""
    chains = []
    for statement in block:
        inner = [chain for each in _blocks(statement) for chain in _enclosing(each, line)]
        has_line = statement.lineno <= line <= (statement.end_lineno or statement.lineno)
        is_own = has_line and (not inner or statement.lineno == line)
        chains += [[*chain, statement] for chain in inner]
        chains += [[statement]] if is_own and not isinstance(statement, _SCOPES) else []
    return chains


def while_tested_at(tree: ast.AST, line: int) -> tuple[ast.While, range] | None:
    """If the line is in a test that can end a `while` statement, that and the test's lines."""
    for loop in (node for node in ast.walk(tree) if isinstance(node, ast.While)):
        leaving = (
            x for x in _own_nodes(loop) if isinstance(x, ast.If) and _exits([x]) - {ast.Continue}
        )
        for test in (loop.test, *(statement.test for statement in leaving)):
            if line in (lines := range(test.lineno, (test.end_lineno or test.lineno) + 1)):
                return loop, lines
    return None


def with_flags(function: ast.FunctionDef, levels: Mapping[int, int]) -> dict[Loop, Liveness] | None:
    """Rewrites it if a marked line is its own and it can be. Then returns its loops' variables."""
    own = {line: level for line, level in levels.items() if _enclosing(function.body, line)}
    is_suspending = any(isinstance(node, _SUSPENDING) for node in _own_nodes(function))
    lasts = _last_blocks(function)
    if not own or is_suspending or any(map(_exits, lasts)) or is_reflective(function):
        return None
    trial = copy.deepcopy(function)
    _Flags(trial, own, is_sparing=False).rewritten()
    return _Flags(function, own, is_sparing=_depth(trial) > _MOST_BLOCKS).rewritten()


def _last_blocks(function: ast.FunctionDef) -> list[Block]:
    return [x.finalbody for x in _own_nodes(function) if isinstance(x, ast.Try | ast.TryStar)]


def _depth(node: ast.AST) -> int:
    """How many blocks Python counts. The hooks put each of the model's loops in a `try`."""
    own = isinstance(node, ast.For | ast.With | ast.Try) * (1 if is_generated(node) else 2)
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
    return own + max(map(_depth, inner), default=0)


class _Flags:
    """If it `is_sparing`, only the marked `if` statements can test values."""

    def __init__(self, function: ast.FunctionDef, levels: dict[int, int], is_sparing: bool) -> None:
        self.function = function
        marked = {chain[0] for line in levels for chain in _enclosing(function.body, line)}
        # The lines for which a statement is run again, and for which the rest of its block is.
        self.replayed: dict[ast.stmt, list[int]] = {}
        self.widened: dict[ast.stmt, list[int]] = {}
        # The statements that stay as they are, since a wider one answers them or none has asked.
        self.deferring: set[ast.AST] = set(_own_nodes(function)) - marked if is_sparing else set()
        for line, level in levels.items():
            for chain in _enclosing(function.body, line):
                if level == REPLAYED or (level > REPLAYED and isinstance(chain[0], ast.While)):
                    self.replayed.setdefault(chain[0], []).append(line)
                elif level > REPLAYED:
                    self.deferring.add(chain[0])
                    for start in chain[level - WIDENED :][:1]:
                        self.widened.setdefault(start, []).append(line)
        function.body.append(ast.copy_location(ast.Return(None), function.body[-1]))
        self.flow = liveness_in(function)
        finals = (statement for last in _last_blocks(function) for statement in last)
        self.final_nodes = {node for statement in finals for node in ast.walk(statement)}
        names = (node.id for node in self.final_nodes if isinstance(node, ast.Name))
        self.always = self.flow.always.union(names)
        self.loops: dict[Loop, Liveness] = {}
        self.ended: Names = frozenset()
        self.is_in_try = False

    def rewritten(self) -> dict[Loop, Liveness]:
        first, last = self.function.body[0], self.function.body[-1]
        self.function.body = [
            _set(FLAGS, False, first),
            _set([RESULT], _hook("unset", first), first),
            *self.block(self.function.body),
            _ours(ast.Return(_name(RESULT, last)), last),
        ]
        return self.loops

    def facts(
        self, last: ast.stmt | None, lines: Sequence[int] = (), after: Names | None = None
    ) -> ast.expr:
        """The arguments of a `Statement` that ends with `last`."""
        if last is None or last in self.final_nodes:
            return ast.Constant((tuple(lines), None, ()))  # type: ignore[arg-type]
        live, jumps = self.flow.after[last]
        leading = {ENDED: self.ended, BROKE: jumps.breaking, CONTINUED: jumps.continuing}
        targets = [*leading.items(), (RETURNED, frozenset([RESULT]))]
        always = self.always | jumps.raising if self.is_in_try else self.always
        return ast.Constant(
            (  # type: ignore[arg-type]
                tuple(lines),
                (live if after is None else after) | self.always,
                tuple((flag, names | always) for flag, names in targets),
            )
        )

    def runs(self, hook: ast.expr, body: Block, at: ast.AST) -> Block:
        side = ast.withitem(_name(_SIDE, at), ast.Name(_TAKEN, ast.Store()))
        run = _ours(ast.With([side], body), at)
        return [_ours(ast.For(ast.Name(_SIDE, ast.Store()), hook, [run], []), at)]

    def branch(
        self, test: ast.expr, facts: ast.expr, body: Block, orelse: Block, at: ast.AST
    ) -> Block:
        choice = _ours(ast.If(_name(_TAKEN, at), body or [ast.Pass()], orelse), at)
        return self.runs(_hook("sides", at, test, facts), [choice], at)

    def replay(self, body: Block, facts: ast.expr, at: ast.AST) -> Block:
        return self.runs(_hook("paths", at, facts), body, at)

    def unless(self, flag: str, body: Block, facts: ast.expr, at: ast.AST) -> Block:
        skipped = [_set([JUMPED], True, at)] if flag == JUMPED else []
        test = _hook("negated", at, _name(flag, at))
        return self.branch(test, facts, [_set(FLAGS, False, at), *body], skipped, at)

    def block(
        self, statements: Block, jumper: ast.stmt | None = None, is_widened: bool = False
    ) -> Block:
        """`jumper` is an earlier statement that may have jumped past all of them."""
        done: Block = []
        segment: Block = []
        for place, statement in enumerate(statements):
            is_rest = statement in self.widened and (place > 0 or not is_widened)
            last = statements[-1] if is_rest else statement
            may_jump = bool(_exits([statement]))
            if is_rest:
                facts = self.facts(last, self.widened[statement])
                segment += self.replay(self.block(statements[place:], None, True), facts, statement)
            else:
                segment += self.statement(statement)
            if may_jump or last is statements[-1]:
                done += (
                    self.unless(JUMPED, segment, self.facts(last), jumper) if jumper else segment
                )
                segment, jumper = [], statement
            if is_rest:
                break
        return done

    def statement(self, node: ast.stmt) -> Block:
        lines = self.replayed.get(node, [])
        is_check = isinstance(node, ast.If) and not self.is_in_try and failure_of(node) is not None
        if isinstance(node, ast.If) and node not in self.deferring and not is_check:
            sides = self.block(node.body), self.block(node.orelse)
            facts = self.facts(node, [node.test.lineno])
            return self.test(node.test, bool(_exits([node])), lines) + self.branch(
                _name(_TEST, node), facts, *sides, node.test
            )
        if isinstance(node, ast.While):
            return self.repetition(node, lines)
        code = self.loop(node) if isinstance(node, ast.For) else self.other(node, is_check)
        return self.replay(code, self.facts(node, lines), node) if lines else code

    def other(self, node: ast.stmt, is_check: bool) -> Block:
        match node:
            case ast.Return(value):
                return [_set([RESULT], value, node), _set([RETURNED, JUMPED], True, node)]
            case ast.Break() | ast.Continue():
                return [
                    _set([BROKE if isinstance(node, ast.Break) else CONTINUED, JUMPED], True, node)
                ]
            case ast.Try() | ast.TryStar():
                may_jump, last = _exits(node.body), (node.orelse or node.body)[-1]
                outer, self.is_in_try = self.is_in_try, self.is_in_try or bool(node.handlers)
                node.body = self.block(node.body)
                self.is_in_try = outer
                node.orelse = self.block(node.orelse)
                if may_jump and node.orelse:
                    node.orelse = self.unless(JUMPED, node.orelse, self.facts(last), node)
                node.finalbody = self.block(node.finalbody)
                for handler in node.handlers:
                    # An exception on the way out cancels the jump.
                    handler.body = [_set(FLAGS, False, handler), *self.block(handler.body)]
            case ast.With() if suppresses(node):
                outer, self.is_in_try = self.is_in_try, True
                node.body = self.block(node.body)
                self.is_in_try = outer
            case ast.If() if is_check:
                node.orelse = self.block(node.orelse)
            case _:
                for block in _blocks(node):
                    block[:] = self.block(block)
        return [node]

    def test(self, node: ast.expr, may_jump: bool, lines: Sequence[int] = ()) -> Block:
        """Sets a variable to its truth, which may be symbolic."""
        if lines:
            return self.replay(self.test(node, may_jump), self.facts(None, lines), node)
        test = _name(_TEST, node)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return [
                *self.test(node.operand, may_jump),
                _set([_TEST], _hook("negated", node, test), node),
            ]
        if not isinstance(node, ast.BoolOp):
            return [_set([_TEST], _hook("truth", node, node, ast.Constant(may_jump)), node)]
        code = self.test(node.values[0], may_jump)
        for part in node.values[1:]:
            is_open = test if isinstance(node.op, ast.And) else _hook("negated", part, test)
            code += self.branch(is_open, self.facts(None), self.test(part, may_jump), [], part)
        return code

    def repetition(self, node: ast.While, lines: Sequence[int]) -> Block:
        """The test runs before the loop, and then at the end of each iteration."""
        loop = _ours(ast.For(ast.Name(_ELEMENT, ast.Store()), _hook("endless", node), [], []), node)
        is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
        never_ends = is_endless and ast.Break not in _exits(node.body)

        def test() -> Block:
            ending = _set([ENDED, JUMPED], _hook("negated", node, _name(_TEST, node)), node)
            return [] if is_endless else [*self.test(copy.deepcopy(node.test), True, lines), ending]

        code = [*test(), *self.flagged(node, loop, [], test())]
        return code + [_set([JUMPED], True, node)] * never_ends

    def loop(self, node: ast.For) -> Block:
        if not _exits(node.body):
            self.loops[node] = self.flow.loops[node]
            node.body, orelse, node.orelse = self.block(node.body), self.block(node.orelse), []
            return [node, *orelse]
        target = _ours(ast.Assign([node.target], _name(_ELEMENT, node)), node)
        loop = ast.For(ast.Name(_ELEMENT, ast.Store()), node.iter, [], [])
        return self.flagged(node, ast.copy_location(loop, node), [target], [])

    def flagged(self, node: ast.For | ast.While, loop: ast.For, start: Block, test: Block) -> Block:
        """Where the loop is unrolled, each iteration runs only if no earlier one has left it."""
        live, after = self.flow.loops[node], self.flow.after[node][0]
        self.loops[loop] = Liveness(live.at_start.union(FLAGS), live.at_end | after)
        outer, self.ended = self.ended, live.at_end
        left = _hook("either", node, *(_name(flag, node) for flag in (ENDED, BROKE, RETURNED)))
        loop.body = [
            *self.block([*start, *node.body], node),
            _set([CONTINUED], False, node),
            _set([JUMPED], left, node),
        ]
        loop.body += self.unless(JUMPED, test, self.facts(node.body[-1]), node) if test else []
        self.ended = outer
        has_left = _ours(ast.Compare(_name(JUMPED, node), [ast.Is()], [ast.Constant(True)]), node)
        loop.body.append(_ours(ast.If(has_left, [ast.Break()], []), node))
        setattr(loop, "is_generated", False)  # noqa: B010
        skips_else = _hook("either", node, _name(BROKE, node), _name(RETURNED, node))
        code = [loop, _set([_TEST], skips_else, node), _set([ENDED, BROKE], False, node)]
        code.append(_set([JUMPED], _name(RETURNED, node), node))
        if node.orelse:
            code += self.unless(_TEST, self.block(node.orelse), self.facts(node), node)
        return code
