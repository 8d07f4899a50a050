"""Prepares a copy of a TorchScript graph, as TorchScript's executor does before it runs one."""

from collections.abc import Container, Iterator
from typing import Any

import torch

_C: Any = torch._C
# A node with this attribute does nothing, and has the source line of the inlined call below it.
CALL_SITE = "call_site"


def nodes_in(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from nodes_in(inner)


def prepared(original: Any, kept_functions: Container[str]) -> Any:
    """Calls of submodules stay, and those of `kept_functions` become calls of a method."""
    graph = original.copy()
    _C._jit_pass_inline_fork_wait(graph)
    # The autocast pass inserts its casts only into what is inlined.
    keeps_modules = not (_C._is_any_autocast_enabled() or graph.findNode("prim::Enter"))
    receivers = []
    for node in list(nodes_in(graph)):
        if node.kind() not in ("prim::CallMethod", "prim::CallFunction"):
            continue
        callee = node.inputsAt(0)
        if node.kind() == "prim::CallMethod" and keeps_modules and _is_module(callee.type()):
            receivers.append((callee, callee.type()))
        elif node.kind() == "prim::CallFunction" and callee.node().s("name") in kept_functions:
            _keep_call(graph, node)
        else:
            site = graph.create("prim::Print", [], 0).i_(CALL_SITE, 1)
            site.copyMetadata(node)
            site.insertBefore(node)
    # The inliner passes over a receiver whose class it cannot see.
    for value, _ in receivers:
        value.setType(_C.AnyType.get())
    _C._jit_pass_inline(graph)
    for value, kind in receivers:
        value.setType(kind)
    _C._jit_pass_inline_fork_wait(graph)
    _C._jit_pass_constant_propagation_immutable_types(graph)
    _C._jit_pass_autocast(graph)
    _drop_reports(graph)
    return graph


def _is_module(kind: Any) -> bool:
    if kind.kind() != "ClassType":
        return False
    try:
        _C.ConcreteModuleType.from_jit_type(kind)
    except RuntimeError:
        return False
    return True


def _keep_call(graph: Any, node: Any) -> None:
    call = graph.create("prim::CallMethod", list(node.inputs()), 1)
    call.s_("name", node.inputsAt(0).node().s("name"))
    call.copyMetadata(node)
    call.output().setType(node.output().type())
    call.insertBefore(node)
    node.replaceAllUsesWith(call)
    node.destroy()


def _drop_reports(graph: Any) -> None:
    """A program prints nothing, so it needs nothing that only a message does."""
    for node in list(nodes_in(graph)):
        if node.kind() in ("prim::Print", "aten::warn") and not node.hasAttribute(CALL_SITE):
            node.destroy()
    _C._jit_pass_dce(graph)
