"""Finds the function for a TorchScript node. A node that has none is refused when it is reached."""

import functools
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from ...base.context import user_files
from ...base.errors import Refusal, refuse, throw
from ...base.source_lines import Position, user_position
from ...base.structure import flat
from ..source import hooks
from ..source.substitutes import substitute
from . import attributes, container_ops, ragged, scalar_ops, tensor_ops
from .onednn import ONEDNN_NODES
from .positions import shown, source_of
from .values import CLASS, from_script, has_type, specialised, spelled_out, to_script

type Function = Callable[..., Any]

_RUN = torch.jit.ScriptFunction.__call__
_NO_SCHEMA = "(no schema)"
_NO_GRAD = "grad_mode.no_grad"
# Autocast is in the graph as casts by now.
_IDLE_CONTEXTS = ("autocast_mode.autocast", "profiler.record_function")


def function_for(node: Any) -> Function:
    """It takes the node's inputs by position, and returns its output or a tuple of them."""
    if node.kind() in _STRUCTURAL:
        found = _STRUCTURAL[node.kind()](node)
    elif node.kind() in ragged.MAKERS:
        found = ragged.MAKERS[node.kind()]
    elif node.schema() == _NO_SCHEMA:
        found = None
    elif node.kind() in ("aten::tensor", "aten::as_tensor") and _first_kind(node) == "ListType":
        found = functools.partial(tensor_ops.from_list, node.inputsAt(0).type())
    else:
        found = _by_schema(node.schema())
    found = found or functools.partial(_refuse_node, node.kind(), source_of(node))
    reads_tensor = any(value.type().kind() == "TensorType" for value in node.inputs())
    if reads_tensor and node.kind() not in _STRUCTURAL:
        return ragged.with_stand_ins(node.kind(), found)
    return found


def _first_kind(node: Any) -> str:
    return str(node.inputsAt(0).type().kind())


def _refuse_node(name: str, source: Position | None, *operands: Any) -> NoReturn:
    position = shown(source) if source else None
    is_users = source is not None and source.file in user_files()
    refusal = Refusal(
        f"the TorchScript operator {name} is not supported",
        "write this line with other operators, or build the model from its Python",
        position if is_users else user_position() or position,
    )
    if position and position != refusal.position:
        refusal.details.append(f"The script has it at {position}.")
    throw(refusal)


@functools.cache
def _by_schema(text: str) -> Function | None:
    schema = torch._C.parse_schema(text)
    namespace, _, name = schema.name.partition("::")
    overload = schema.overload_name.replace("_hacked_twin", "").replace("hacked_twin", "")
    full_name = f"{schema.name}.{overload}".rstrip(".")
    for key in (full_name, f"{schema.name}.*"):
        if key in tensor_ops.TENSOR_OPERATORS:
            return tensor_ops.TENSOR_OPERATORS[key]
    op = getattr(getattr(getattr(torch.ops, namespace), name, None), overload or "default", None)
    first = schema.arguments[0].type.kind() if schema.arguments else None
    if op is not None and _has_tensors(schema) and torch._C._dispatch_has_kernel(full_name):
        return tensor_ops.dispatched(op)
    if first == "ListType" and name in container_ops.LIST_OPERATORS:
        return container_ops.LIST_OPERATORS[name]
    if first == "DictType":
        return container_ops.DICT_OPERATORS.get(name)
    if op is not None and scalar_ops.is_scalar_operator(schema):
        return scalar_ops.scalar_operator(schema, op)
    return _OTHERS.get(full_name) or _OTHERS.get(f"{schema.name}.*")


def _has_tensors(schema: Any) -> bool:
    return any("Tensor" in str(formal.type) for formal in (*schema.arguments, *schema.returns))


def _text(node: Any) -> Function:
    """Only TorchScript's interpreter can run these operators, so each gets a graph of its own."""
    graph = torch._C.Graph()
    inputs = [graph.addInput("").setType(value.type()) for value in node.inputs()]
    text = graph.insertNode(graph.create(node.kind(), inputs, 1)).output()
    graph.registerOutput(text.setType(node.output().type()))

    def write(*items: Any) -> Any:
        if any(isinstance(item, torch.Tensor | SimpleNamespace) for item in flat(items)):
            refuse(
                "a script makes text of a tensor or an object, and goes on to use it",
                "use that text only in print, raise and assert",
            )
        items = specialised(items)
        with torch._C.DisableTorchFunction():
            return _RUN(torch._C._create_function_from_graph("text", graph), *items)

    return write


def _unwrap(item: Any) -> Any:
    if item is None:
        raise RuntimeError("unwrapping a null optional")
    return item


def _make_dict(pairs: Any = ()) -> dict[Any, Any]:
    return container_ops.make_dict(*(part for pair in spelled_out(pairs) for part in pair))


_OTHERS: dict[str, Function] = {
    "aten::dict.*": _make_dict,
    "aten::mul.right_": lambda count, items: hooks.repeated(items, count),
    "aten::_unwrap_optional": _unwrap,
    "aten::eq.enum": operator.eq,
    "aten::ne.enum": operator.ne,
    "prim::EnumName": operator.attrgetter("name"),
    "prim::EnumValue.*": operator.attrgetter("value"),
    "prim::ModuleContainerIndex.*": lambda modules, key: _submodule(modules, specialised(key)),
}


def _submodule(modules: Any, key: int | str) -> Any:
    children = torch._C.ModuleDict(modules).items()
    return dict(children)[key] if isinstance(key, str) else children[key][1]


def _constant(node: Any) -> Function | None:
    try:
        item = node.output().toIValue()
    except RuntimeError:
        return None
    kind = node.output().type()
    if kind.kind() == "TensorType":
        return lambda: item
    return None if item is None else lambda: to_script(item, kind)


def _is_instance(node: Any) -> Function:
    kinds, own = node.tys("types"), node.inputsAt(0).type()
    is_union = own.kind() in ("OptionalType", "UnionType")
    candidates = own.containedTypes() if is_union else [own]

    def test(item: Any) -> bool:
        # The declared type may tell what an empty container would hold.
        possible = [kind for kind in candidates if has_type(item, kind) is not False]
        answers = [has_type(item, kind) for kind in kinds]
        if any(answers) or None not in answers:
            return any(answers)
        if len(possible) != 1 or possible[0].kind() == "AnyType":
            refuse("a script asks for a type that its value does not show", "annotate it exactly")
        return any(possible[0].isSubtypeOf(kind) for kind in kinds)

    return test


def _identity(node: Any) -> Function | None:
    """TorchScript compares bools by value, and finds no two numbers identical."""
    kinds = {value.type().kind() for value in node.inputs()}
    is_negated: bool = node.kind() == "aten::__isnot__"

    def test(a: Any, b: Any) -> bool:
        if "NoneType" in kinds or a is None or b is None:
            return (a is b) != is_negated
        if isinstance(a, bool | torch.SymBool) and isinstance(b, bool | torch.SymBool):
            return (bool(a) == bool(b)) != is_negated
        if not isinstance(a, torch.Tensor | ragged.StandIn | list | dict | SimpleNamespace):
            refuse("a script compares numbers, strings or tuples with `is`", "use ==")
        return hooks.identical(a, b) != is_negated

    return test


def _python_call(node: Any) -> Function:
    """A function that the script leaves to Python, or an `autograd.Function` in a trace."""
    function, convention, scalars = node.pyobj(), node.cconv(), node.scalar_args()
    inputs, outputs = ([x.type() for x in side] for side in (node.inputs(), node.outputs()))

    def call(*operands: Any) -> Any:
        given = {"c": iter(scalars), "d": map(from_script, operands, inputs)}
        result = substitute(function)(*(next(given[letter]) for letter in convention))
        if len(outputs) == 1:
            return to_script(result, outputs[0])
        return tuple(map(to_script, result, outputs))

    return call


def _context(node: Any) -> Function | None:
    name, enters = node.inputsAt(0).type().annotation_str, node.kind() == "prim::Enter"
    name = ".".join(part for part in name.split(".") if not part.startswith("___torch_mangle"))

    def switch_gradients(context: Any) -> None:
        if enters:
            context.prev = torch.is_grad_enabled()
        torch.set_grad_enabled(False if enters else context.prev)

    if name.endswith(_NO_GRAD):
        return switch_gradients
    return (lambda context: context) if name.endswith(_IDLE_CONTEXTS) else None


def _new_object(node: Any) -> Function | None:
    name = node.output().type().qualified_name()
    is_native = name.startswith("__torch__.torch.classes.")
    return None if is_native else lambda: SimpleNamespace(**{CLASS: name})


def _chunks(node: Any) -> Function:
    count, axis = node.i("chunks"), node.i("dim")
    return lambda tensor: spelled_out(tensor.chunk(count, axis)) if count > 1 else tensor


# For the nodes whose meaning lies in their attributes or their types.
_STRUCTURAL: dict[str, Callable[[Any], Function | None]] = {
    **ONEDNN_NODES,
    "prim::Constant": _constant,
    "prim::GetAttr": lambda node: functools.partial(
        attributes.get_attribute, node.s("name"), node.output().type()
    ),
    "prim::SetAttr": lambda node: functools.partial(
        attributes.set_attribute, node.s("name"), node.inputsAt(1).type()
    ),
    "prim::CreateObject": _new_object,
    "prim::DictConstruct": lambda node: container_ops.make_dict,
    "prim::TupleIndex": lambda node: container_ops.LIST_OPERATORS["__getitem__"],
    "prim::TupleSlice": lambda node: operator.itemgetter(slice(node.i("beg"), node.i("end"))),
    **dict.fromkeys(("aten::str", "aten::format", "aten::percentFormat"), _text),
    "prim::isinstance": _is_instance,
    "aten::__is__": _identity,
    "aten::__isnot__": _identity,
    "prim::tolist": lambda node: tensor_ops.to_list,
    "prim::PythonOp": _python_call,
    "prim::Enter": _context,
    "prim::Exit": _context,
    "prim::ConstantChunk": _chunks,
    "prim::VarConcat": lambda node: lambda *operands: torch.cat(operands[:-1], operands[-1]),
    "prim::VarStack": lambda node: lambda *operands: torch.stack(operands[:-1], operands[-1]),
}
