"""Translates Jinja's expressions."""

from collections.abc import Iterable

from jinja2 import nodes
from jinja2.compiler import operators

from compiler.chat import builtins
from compiler.chat.tree import Kind, Node, constant, named
from compiler.tokenizer.refusal import Refusal


def unsupported(what: str, source: nodes.Node, reached: bool) -> Node:
    """`reached` says that ordinary conversations get here. Otherwise, rendering finds out."""
    if reached:
        raise Refusal(f"line {source.lineno} of the chat template: Ingot does not support {what}")
    return Node(Kind.UNSUPPORTED, what, line=source.lineno)


def expression(source: nodes.Node | None, reached: bool, captured: Node | None = None) -> Node:
    """`captured` is the text of the block that `source` filters, if it filters one."""
    if source is None:
        return captured or Node(Kind.NONE)

    def node(kind: Kind, text: str, children: Iterable[Node]) -> Node:
        return Node(kind, text, list(children), source.lineno)

    def each(*parts: nodes.Node | None) -> list[Node]:
        return [expression(part, reached) for part in parts]

    def perhaps(part: nodes.Node) -> Node:
        return expression(part, reached=False)

    match source:
        case nodes.TemplateData(data=value) | nodes.Const(value=value):
            return constant(value) or unsupported(f"the constant {value!a}", source, reached)
        case nodes.Name(name="self"):
            return unsupported("`self`", source, reached)
        case nodes.Name():
            return node(Kind.NAME, source.name, [])
        case nodes.NSRef():
            return node(Kind.ATTRIBUTE, source.attr, [node(Kind.NAME, source.name, [])])
        case nodes.List():
            return node(Kind.LIST, "", each(*source.items))
        case nodes.Tuple():
            return node(Kind.TUPLE, "", each(*source.items))
        case nodes.Dict():
            return node(Kind.DICT, "", each(*source.items))
        case nodes.Pair():
            return node(Kind.TUPLE, "", each(source.key, source.value))
        case nodes.Keyword():
            return node(Kind.NAMED, source.key, each(source.value))
        case nodes.Getattr():
            return node(Kind.ATTRIBUTE, source.attr, each(source.node))
        case nodes.Getitem(arg=nodes.Slice() as part):
            return node(Kind.SLICE, "", each(source.node, part.start, part.stop, part.step))
        case nodes.Getitem():
            return node(Kind.ITEM, "", each(source.node, source.arg))
        case nodes.Not():
            return node(Kind.NOT, "", each(source.node))
        case nodes.Neg() | nodes.Pos():
            return node(Kind.ARITHMETIC, source.operator, [Node(Kind.INT, "0"), *each(source.node)])
        case nodes.And() | nodes.Or():
            kind = Kind.AND if isinstance(source, nodes.And) else Kind.OR
            return node(kind, "", [*each(source.left), perhaps(source.right)])
        case nodes.Add() | nodes.Sub() | nodes.Mul() | nodes.FloorDiv() | nodes.Mod():
            return node(Kind.ARITHMETIC, source.operator, each(source.left, source.right))
        case nodes.BinExpr():
            return unsupported(f"the operator {source.operator}", source, reached)
        case nodes.CondExpr():
            otherwise = perhaps(source.expr2) if source.expr2 else Node(Kind.UNDEFINED, "else")
            return node(Kind.CHOICE, "", [*each(source.test), perhaps(source.expr1), otherwise])
        case nodes.Concat():
            return node(Kind.CONCAT, "", each(*source.nodes))
        case nodes.Compare():
            rest = [
                named(operators[operand.op], expression(operand.expr, reached and index == 0))
                for index, operand in enumerate(source.ops)
            ]
            return node(Kind.COMPARE, "", each(source.expr) + rest)
        case nodes.Call() | nodes.Filter() | nodes.Test():
            return _call(source, reached, captured)
    return unsupported(f"an expression of the kind {type(source).__name__}", source, reached)


def _call(
    source: nodes.Call | nodes.Filter | nodes.Test, reached: bool, captured: Node | None
) -> Node:
    if source.dyn_args or source.dyn_kwargs:
        return unsupported("arguments with * or **", source, reached)
    first: nodes.Node | None = source.node
    match source:
        case nodes.Filter():
            kind, name, known = Kind.FILTER, source.name, builtins.FILTERS
        case nodes.Test():
            kind, name, known = Kind.TEST, source.name, builtins.TESTS
        case nodes.Call(node=nodes.Getattr() as method):
            kind, name, known, first = Kind.METHOD, method.attr, builtins.METHODS, method.node
        case _:
            kind, name, known = Kind.CALL, "", {""}
    if name not in known:
        return unsupported(f"the {kind.name.lower()} `{name}`", source, reached)
    arguments = [expression(argument, reached) for argument in (*source.args, *source.kwargs)]
    return Node(kind, name, [expression(first, reached, captured), *arguments], source.lineno)
