"""Translates Jinja's statements. Jinja's own analysis says which scope owns each variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from jinja2 import idtracking, nodes
from jinja2.compiler import find_undeclared

from compiler.chat.expressions import expression, unsupported
from compiler.chat.tree import Kind, Node, named

_JUMPS = (nodes.Break, nodes.Continue)
_MACRO_EXTRAS = ("caller", "kwargs", "varargs")


@dataclass(frozen=True)
class _Place:
    """Where in the template a statement is."""

    given: Mapping[str, Node]  # The variables from outside the template.
    symbols: idtracking.Symbols
    reached: bool  # Whether ordinary conversations are known to get here.

    def inside(self, source: nodes.Node, *parameters: str, **branch: str) -> "_Place":
        symbols = idtracking.Symbols(self.symbols)
        for name in parameters:
            symbols.declare_parameter(name)
        symbols.analyze_node(source, **branch)
        return replace(self, symbols=symbols)

    def only_if(self, reached: bool) -> "_Place":
        return replace(self, reached=self.reached and reached)

    def scope(self, content: Node) -> Node:
        variables = []
        for name, reference in sorted(self.symbols.refs.items()):
            origin, _ = self.symbols.loads[reference]
            first = Node(Kind.UNDEFINED, name)
            if origin == idtracking.VAR_LOAD_ALIAS:
                first = Node(Kind.NAME, name)
            elif origin == idtracking.VAR_LOAD_RESOLVE:
                first = self.given.get(name, first)
            variables.append(named(name, first))
        return Node(Kind.SCOPE, "", [content, *variables])

    def scoped_block(self, body: Sequence[nodes.Node]) -> Node:
        return self.scope(_block(body, self))


def translate(template: nodes.Template, given: Mapping[str, Node]) -> Node:
    return _Place(given, idtracking.symbols_for_node(template), True).scoped_block(template.body)


def _block(body: Sequence[nodes.Node], place: _Place) -> Node:
    statements = []
    for source in body:
        statements.append(_statement(source, place))
        jumps = isinstance(source, _JUMPS) or any(source.find_all(_JUMPS))
        place = place.only_if(isinstance(source, nodes.For) or not jumps)
    return Node(Kind.BLOCK, "", statements)


def _statement(source: nodes.Node, place: _Place) -> Node:
    reached = place.reached
    match source:
        case nodes.Output():
            return Node(Kind.OUTPUT, "", [expression(part, reached) for part in source.nodes])
        case nodes.If():
            return _branches([source, *source.elif_], source.else_, place)
        case nodes.For(recursive=False):
            return _loop(source, place)
        case nodes.For():
            return unsupported("a recursive loop", source, reached)
        case nodes.Assign():
            return _assign(source.target, expression(source.node, reached))
        case nodes.AssignBlock():
            return _assign(source.target, _captured(source, place))
        case nodes.FilterBlock():
            # Adding it to a string fails, as Jinja does, unless the filter gives one.
            parts = [Node(Kind.STRING), _captured(source, place)]
            return Node(Kind.OUTPUT, "", [Node(Kind.ARITHMETIC, "+", parts, source.lineno)])
        case nodes.Macro():
            return Node(Kind.ASSIGN, "", [Node(Kind.NAME, source.name), _macro(source, place)])
        case nodes.CallBlock(call=nodes.Call(node=nodes.ExtensionAttribute())):
            # The `generation` tag, which only marks text for training.
            if find_undeclared(source.body, _MACRO_EXTRAS):
                return unsupported("`caller`, `kwargs` and `varargs`", source, reached)
            return place.inside(source).scoped_block(source.body)
        case nodes.Break():
            return Node(Kind.BREAK)
        case nodes.Continue():
            return Node(Kind.CONTINUE)
    return unsupported(f"a statement of the kind {type(source).__name__}", source, reached)


def _assign(target: nodes.Node, value: Node) -> Node:

    return Node(Kind.ASSIGN, "", [expression(target, reached=True), value])


def _is_name(source: nodes.Node, name: str) -> bool:
    return isinstance(source, nodes.Name) and source.name == name


def _branches(branches: Sequence[nodes.If], otherwise: Sequence[nodes.Node], place: _Place) -> Node:
    if not branches:
        return _block(otherwise, place)
    first = branches[0]
    condition = expression(first.test, place.reached)
    body = _block(first.body, place.only_if(_is_name(first.test, "add_generation_prompt")))
    rest = _branches(branches[1:], otherwise, place.only_if(False))
    return Node(Kind.IF, "", [condition, body, rest])


def _loop(source: nodes.For, place: _Place) -> Node:
    parameters = find_undeclared(source.body, ["loop"])
    target, items = expression(source.target, True), expression(source.iter, place.reached)
    each = place.only_if(_is_name(source.iter, "messages"))
    condition = Node(Kind.NONE)
    if source.test:
        test = expression(source.test, each.reached)
        condition = each.inside(source, for_branch="test").scope(test)
    body = each.only_if(not source.test).inside(source, *parameters, for_branch="body")
    otherwise = place.only_if(False).inside(source, for_branch="else")
    blocks = [body.scoped_block(source.body), condition, otherwise.scoped_block(source.else_)]
    return Node(Kind.FOR, "".join(parameters), [target, items, *blocks], source.lineno)


def _captured(source: nodes.AssignBlock | nodes.FilterBlock, place: _Place) -> Node:
    # Its arguments would see the block's own variables.
    if source.filter and source.filter.find(nodes.Name):
        return unsupported("a variable in the filter of a block", source, place.reached)
    text = Node(Kind.CAPTURE, "", [place.inside(source).scoped_block(source.body)])
    return expression(source.filter, place.reached, text)


def _macro(source: nodes.Macro, place: _Place) -> Node:
    if place.symbols.parent:
        return unsupported("a macro inside a loop, a block or a macro", source, place.reached)
    names = [parameter.name for parameter in source.args]
    inner = place.only_if(False).inside(source)
    if find_undeclared(source.body, _MACRO_EXTRAS).difference(names):
        body = unsupported("`caller`, `kwargs` and `varargs`", source, reached=False)
    else:
        body = _block(source.body, inner)
    defaults = [Node(Kind.UNDEFINED, name) for name in names[: len(names) - len(source.defaults)]]
    defaults += [expression(default, reached=False) for default in source.defaults]
    return Node(Kind.MACRO, source.name, [inner.scope(body), *map(named, names, defaults)])
