"""Compiles a source with calls to `hooks`, which leave its meaning for plain values as it was."""

import ast
import builtins
import copy
import itertools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...base.syntax import suppresses
from ...control import joinable
from . import hooks
from .counting_loops import CountingLoops
from .failing_tests import expecting, failure_of, is_droppable, message_of, reports_in
from .known_syntax import check_syntax
from .liveness import Liveness, Loop, loop_liveness
from .masked_updates import update_in
from .value_flow import HOOKS, is_generated, with_flags

_CONSUMERS = ("sum", "list", "tuple")
_COUNTERS = ("arange", "tqdm", "trange")
_BY_IDENTITY = (ast.Is, ast.IsNot, ast.In, ast.NotIn)
_SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)
_SCOPE_BOUND = (*_SUSPENDING, ast.NamedExpr, ast.Lambda)


def compile_source(
    source: bytes | str | ast.Module, filename: str, levels: Mapping[int, int] | None = None
) -> types.CodeType:
    """`levels` has the lines at which Python branches on values. See `control/values/marks.py`."""
    setattr(builtins, HOOKS, hooks)
    tree = ast.parse(source, filename)
    check_syntax(tree, filename)
    tree = _Rewriter(filename, levels or {}).visit(tree)
    code: types.CodeType = compile(
        ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True
    )
    return code


def _hook(name: str, at: ast.AST, *arguments: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    call = ast.copy_location(ast.Call(function, list(arguments), []), at)
    # Python gives a method call the line on which the method's name ends.
    ast.copy_location(function, at)
    function.end_lineno, function.end_col_offset = function.lineno, function.col_offset
    return call


def _number_key(node: ast.Subscript) -> None:
    """Hooks `i` in `experts[f"expert_{i}"]` and in `self.experts[f"expert_{i}"]`."""
    root, parts = node.value, node.slice.values if isinstance(node.slice, ast.JoinedStr) else []
    root, name = (root.value, root.attr) if isinstance(root, ast.Attribute) else (root, "")
    fields = [part for part in parts if isinstance(part, ast.FormattedValue)]
    if len(fields) != 1 or not isinstance(root, ast.Name) or not isinstance(node.ctx, ast.Load):
        return
    (field,), place = fields, parts.index(fields[0])
    if field.conversion == -1 and field.format_spec is None:
        sides = (parts[:place], parts[place + 1 :])
        texts = [_constant("".join(ast.literal_eval(part) for part in side)) for side in sides]
        table = copy.copy(root), _constant(name)
        field.value = _hook("key_number", field.value, field.value, *table, *texts)


def _constant(value: Any) -> ast.Constant:
    """Python compiles tuples and frozen sets as constants too."""
    return ast.Constant(value)


def _name_of(call: ast.Call) -> str | None:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


def _contains(nodes: Sequence[ast.AST], kinds: tuple[type, ...]) -> bool:
    return any(isinstance(inner, kinds) for node in nodes for inner in ast.walk(node))


def _as_list(node: ast.expr) -> ast.expr:
    """For a generator expression that is used up at once."""
    if not isinstance(node, ast.GeneratorExp):
        return node
    return ast.copy_location(ast.ListComp(node.elt, node.generators), node)


def _closing(node: ast.For, name: str, *others: str) -> list[ast.stmt]:
    """Tells the iterable however the statement ends. `locals()` then has none of the names."""
    start = ast.Assign([ast.Name(each, ast.Store()) for each in (name, *others)], node.iter)
    node.iter = ast.copy_location(ast.Name(name, ast.Load()), node.iter)
    end = ast.Expr(_hook("leave", node, ast.Name(name, ast.Load())))
    forget = ast.Delete([ast.Name(each, ast.Del()) for each in (name, *others)])
    guarded = ast.Try([node], [], [], [ast.copy_location(last, node) for last in (end, forget)])
    return [ast.copy_location(statement, node) for statement in (start, guarded)]


class _Rewriter(ast.NodeTransformer):
    """Only functions' bodies have their loops and subscripts rewritten."""

    def __init__(self, filename: str, levels: Mapping[int, int]) -> None:
        self.filename, self.levels, self.site_numbers = filename, levels, itertools.count()
        self.liveness: dict[Loop, Liveness] = {}
        self.in_function = self.in_try = self.in_choice = False

    def visit(self, node: ast.AST) -> Any:
        return self.generic_visit(node) if is_generated(node) else super().visit(node)

    def _scope(self, node: Any, is_function: bool) -> Any:
        self._visit_header(node)
        outer, self.in_function = self.in_function, is_function
        body = node.body
        node.body = self.visit(body) if isinstance(body, ast.expr) else self._block(body)
        self.in_function = outer
        return node

    def _visit_header(self, node: Any) -> None:
        """Defaults and decorators run in the enclosing scope. Annotations stay as they are."""
        lists = [getattr(node, "decorator_list", [])]
        lists += [node.args.defaults, node.args.kw_defaults] if hasattr(node, "args") else []
        for items in lists:
            items[:] = [item and self.visit(item) for item in items]

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        referrer = ast.Module(statements, [])
        self.generic_visit(referrer)
        return referrer.body

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        CountingLoops(HOOKS).generic_visit(node)
        flagged = with_flags(node, self.levels) if self.levels else None
        self.liveness |= loop_liveness(node) if flagged is None else flagged
        return self._scope(node, True)

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> Any:
        return self._scope(node, False)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        return self._scope(node, True)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        return self._scope(node, False)

    def _unless_masked(self, node: ast.Assign | ast.AugAssign) -> ast.stmt:
        arguments = copy.deepcopy(update_in(node)) if self.in_function else None
        self.generic_visit(node)
        if arguments is None:
            return node
        is_done = _hook("masked_update", node, *map(self.visit, arguments))
        return ast.copy_location(ast.If(ast.UnaryOp(ast.Not(), is_done), [node], []), node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        return self._unless_masked(node)

    def _as_choice[S: (ast.If, ast.Assign)](self, node: S, visit: Callable[[S], ast.stmt]) -> Any:
        if self.in_choice or not self.in_function or not joinable.is_joinable(node):
            return visit(node)
        tests = _constant(joinable.test_lines(node))
        self.in_choice = True
        choice = _hook("choice", node, ast.Constant(node.lineno), tests)
        paths = ast.For(ast.Name("__path__", ast.Store()), choice, [visit(node)], [])
        self.in_choice = False
        return _closing(ast.copy_location(paths, node), "__choice__", "__path__")

    def visit_Assign(self, node: ast.Assign) -> Any:
        if update_in(node):
            return self._unless_masked(node)
        return self._as_choice(node, self._assignment)

    def _assignment(self, node: ast.Assign) -> ast.Assign:
        self.generic_visit(node)
        target = node.targets[0]
        if len(node.targets) == 1 and isinstance(target, ast.Tuple | ast.List):
            stars = [i for i, part in enumerate(target.elts) if isinstance(part, ast.Starred)]
            counts = (stars[0], len(target.elts) - 1 - stars[0]) if stars else (0, None)
            node.value = _hook("unpacked", node.value, node.value, *map(ast.Constant, counts))
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        is_class = node.attr == "__class__" and isinstance(node.ctx, ast.Load)
        return _hook("class_of", node, node.value) if is_class else node

    def visit_Match(self, node: ast.Match) -> Any:
        """Patterns stay as they are, since they may hold no calls."""
        node.subject = _hook("matched", node.subject, self.visit(node.subject))
        for case in node.cases:
            case.guard = case.guard and self._test(case.guard)
            case.body = self._block(case.body)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.target = self.visit(node.target)
        node.value = node.value and self.visit(node.value)
        return node

    def _site(self, node: ast.expr | ast.stmt, liveness: Liveness | None = None) -> ast.Constant:
        names = (frozenset(liveness.at_start), frozenset(liveness.at_end)) if liveness else ()
        return _constant((self.filename, node.lineno, next(self.site_numbers), *names))

    def visit_For(self, node: ast.For) -> Any:
        is_ours = self.in_function and node in self.liveness
        if isinstance(node.iter, ast.Call) and _name_of(node.iter) in _COUNTERS:
            node.iter.func = _hook("counting", node.iter, node.iter.func)
        self.generic_visit(node)
        if not is_ours or _contains(node.body, _SUSPENDING):
            node.iter = _hook("each", node.iter, node.iter)
            return node
        site = self._site(node, self.liveness[node])
        node.iter = _hook("loop", node, node.iter, site)
        return _closing(node, f"__ingot_{site.value!r}__")

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        """`[y for x in xs if c]` becomes `collect(xs, lambda item: [y for x in (item,) if c])`."""
        names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
        is_movable = not _contains([node], _SCOPE_BOUND) and not names & {"super", "locals", "eval"}
        if not self.in_function or not is_movable or any(g.is_async for g in node.generators):
            return self.generic_visit(node)
        first, *rest = node.generators
        if rest:
            inner = self.visit(ast.copy_location(ast.ListComp(node.elt, rest), node))
            rest = [ast.comprehension(ast.Name("__part__", ast.Store()), inner, [], 0)]
        element = ast.Name("__part__", ast.Load()) if rest else self.visit(node.elt)
        item = ast.Tuple([ast.Name("__item__", ast.Load())], ast.Load())
        once = ast.comprehension(first.target, item, [self._test(test) for test in first.ifs], 0)
        parameters = ast.arguments([], [ast.arg("__item__")], None, [], [], None, [])
        step = ast.Lambda(parameters, ast.copy_location(ast.ListComp(element, [once, *rest]), node))
        return _hook("collect", node, self.visit(first.iter), step, self._site(node))

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        node.iter = _hook("each", node.iter, self.visit(node.iter))
        node.ifs = [self._test(test) for test in node.ifs]
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        name = _name_of(node)
        first = node.args[0] if node.args else None
        is_consumer = name in _CONSUMERS if isinstance(node.func, ast.Name) else name == "extend"
        if is_consumer and first is not None:
            node.args[0] = _as_list(first)
        self.generic_visit(node)
        node.func = _hook("callee", node.func, node.func)
        return node

    def visit_Starred(self, node: ast.Starred) -> Any:
        node.value = self.visit(_as_list(node.value))
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        node.test = self._expecting(node.test, True, message_of(node.msg, "an assertion failed"))
        node.msg = node.msg and self.visit(node.msg)
        return node

    def visit_Try(self, node: ast.Try) -> Any:
        outer, self.in_try = self.in_try, self.in_try or bool(node.handlers)
        self.generic_visit(node)
        self.in_try = outer
        return node

    def visit_TryStar(self, node: Any) -> Any:
        return self.visit_Try(node)

    def visit_With(self, node: ast.With) -> Any:
        outer, self.in_try = self.in_try, self.in_try or suppresses(node)
        for item in node.items:
            item.context_expr = _hook("entered", item.context_expr, self.visit(item.context_expr))
        node.body = self._block(node.body)
        self.in_try = outer
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> Any:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(_hook("caught", node)), node))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        calls = [
            part for part in getattr(node.slice, "elts", [node.slice]) if isinstance(part, ast.Call)
        ]
        ranges = {id(call) for call in calls if getattr(call.func, "id", None) == "range"}
        self.generic_visit(node)
        if self.in_function:
            _number_key(node)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        parts[:] = [_hook("index", p, p) if id(p) in ranges else p for p in parts]
        node.slice = node.slice if isinstance(node.slice, ast.Tuple) else parts[0]
        if self.in_function:
            node.value = _hook("container", node.value, node.value)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        is_sequence = any(isinstance(x, ast.List | ast.Tuple) for x in (node.left, node.right))
        if isinstance(node.op, ast.Mult) and is_sequence:
            return _hook("repeated", node, node.left, node.right)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        operator, right = node.ops[0], node.comparators[0]
        if len(node.ops) > 1 and any(isinstance(op, _BY_IDENTITY) for op in node.ops):
            node.left = _hook("plain", node.left, node.left)
            node.comparators = [_hook("plain", x, x) for x in node.comparators]
        elif isinstance(operator, ast.In | ast.NotIn):
            node.comparators[0] = _hook("members", right, right)
        elif isinstance(operator, ast.Is | ast.IsNot) and isinstance(
            getattr(right, "value", 0), bool
        ):
            node.left = _hook("settled", node.left, node.left)
        elif len(node.ops) == 1 and isinstance(operator, ast.Is | ast.IsNot):
            if not isinstance(right, ast.Constant) or type(right.value) is int:
                same = _hook("identical", node, node.left, right)
                return same if isinstance(operator, ast.Is) else ast.UnaryOp(ast.Not(), same)
        elif isinstance(right, ast.List) and not right.elts:
            node.left = _hook("settled", node.left, node.left)
        elif len(node.ops) == 1 and not isinstance(right, ast.Constant):
            node.left, node.comparators[0] = (_hook("compared", x, x) for x in (node.left, right))
        return node

    def _test(self, node: ast.expr) -> ast.expr:
        is_stored = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
        visited: ast.expr = self.visit(node)
        return _hook("settled", node, visited) if is_stored else visited

    def _expecting(
        self, test: ast.expr, answer: bool, message: str, *skipped: ast.Call, drops: bool = False
    ) -> ast.expr:
        """`skipped` are the calls on the side that the program leaves out.

        If it `drops` the statement, no part of the test needs its true answer.
        """

        def leaf(part: ast.expr, wanted: bool) -> ast.expr:
            rows = [
                ast.Tuple([c.func, *(k.value for k in c.keywords if k.arg == "file")], ast.Load())
                for c in skipped
            ]
            no_parameters = ast.arguments([], [], None, [], [], None, [])
            callees = ast.Lambda(no_parameters, ast.List(list(copy.deepcopy(rows)), ast.Load()))
            outcome = ast.Constant(wanted), ast.Constant(message), callees
            return _hook("settled", part, _hook("expected", part, self.visit(part), *outcome))

        return expecting(test, answer, leaf, None if drops else self._test)

    def _with_test(self, node: ast.If | ast.While | ast.IfExp) -> Any:
        # A handler may catch what is raised, and go on.
        failure = failure_of(node) if isinstance(node, ast.If) and not self.in_try else None
        if isinstance(node, ast.If) and failure is not None:
            skipped = [] if failure else reports_in(node)
            test = self._expecting(node.test, False, failure, *skipped, drops=is_droppable(node))
        else:
            test = self._test(node.test)
        node.test = ast.Constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    def visit_If(self, node: ast.If) -> Any:
        return self._as_choice(node, self._with_test)

    def visit_While(self, node: ast.While) -> Any:
        return self._with_test(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return self._with_test(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        node.values = [*map(self._test, node.values[:-1]), self.visit(node.values[-1])]
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        node.operand = (self._test if isinstance(node.op, ast.Not) else self.visit)(node.operand)
        return node
