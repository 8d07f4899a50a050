"""Turns a prepared TorchScript graph into a Python function, with the script's own line numbers."""

import ast
import math
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ...base.context import user_files
from ...base.errors import refuse
from ...control.joinable import Line
from ..source.rewriting import compile_source
from . import control
from .graphs import nodes_in
from .operators import function_for
from .positions import source_of
from .tensor_ops import SPLITTERS

type Function = Callable[..., Any]
# The answer that a bool must have for the call to go on, and the error's text otherwise.
type Requirement = tuple[bool, str]

_ALIASES = ("prim::unchecked_cast", "prim::unchecked_unwrap_optional")
_READERS = ("aten::len", "aten::__getitem__", "prim::ListUnpack")


class _Functions:
    """What the translation calls. As a class of ours, it keeps snapshots out of them."""

    Error = torch.jit.Error


def translated(
    original: Any, graph: Any, call_for: Callable[[Any], Function], levels: dict[Line, int]
) -> Function:
    """`call_for` gives the function for a `prim::CallMethod`. `levels` are as in `Marks`."""
    sources = [source for node in nodes_in(original) if (source := source_of(node))]
    first = next((s for s in sources if s.file in user_files()), sources[0] if sources else None)
    file, line = (first.file, first.line) if first else ("<TorchScript>", 1)
    writer = _Writer(file, line, call_for)
    writer.function(graph)
    namespace = {"__name__": "torchscript", "__file__": file, "script": writer.functions}
    try:
        tree: Any = ast.parse("\n".join(text for text, _ in writer.lines))
        for node in (node for node in ast.walk(tree) if hasattr(node, "lineno")):
            line = writer.lines[node.lineno - 1][1]
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        own = {number: level for (name, number), level in levels.items() if name == file}
        exec(compile_source(tree, file, own), namespace)
    except (SyntaxError, RecursionError):
        refuse("a script's loops and branches nest too deeply", "split it into submodules")
    function: Any = namespace.pop("run")
    return function  # type: ignore[no-any-return]


class _Writer:
    def __init__(self, file: str, line: int, call_for: Callable[[Any], Function]) -> None:
        self.file, self.line, self.call_for = file, line, call_for
        self.functions = _Functions()
        # Each line of Python, and the script's line that it stands for.
        self.lines: list[tuple[str, int]] = []
        self._depth = 0
        self._spellings: dict[int, str] = {}
        self._required: dict[int, Requirement] = {}

    def function(self, graph: Any) -> None:
        self._emit(f"def run({self._names(graph.inputs())}):")
        self._depth += 1
        self._block(graph)
        results = [self._name(value) for value in graph.outputs()]
        self._emit(f"return {', '.join(results)}")

    def _emit(self, text: str) -> None:
        self.lines.append((" " * self._depth + text, self.line))

    def _name(self, value: Any) -> str:
        if isinstance(known := control.constant(value), int):
            return f"({known})"
        return self._spellings.get(value.unique(), f"v{value.unique()}")

    def _names(self, values: Iterable[Any]) -> str:
        return "".join(f"{self._name(value)}, " for value in values)

    def _assign(self, targets: Iterable[Any], values: Iterable[Any]) -> None:
        pairs = [(a, b) for a, b in zip(targets, values, strict=True) if a.uses()]
        if len(pairs) == 1:
            self._emit(f"{self._name(pairs[0][0])} = {self._name(pairs[0][1])}")
        elif pairs:
            left, right = map(self._names, zip(*pairs, strict=True))
            self._emit(f"{left} = {right}")

    def _block(self, block: Any) -> None:
        nodes = list(block.nodes())
        for node in reversed(nodes):
            self._find_requirements(node)
            if update := control.masked_update(node):
                self._spellings |= {part.output().unique(): "None" for part in update.parts}
        for node in nodes:
            if node.kind() != "prim::Constant":
                self._locate(node)
            self._node(node)

    def _locate(self, node: Any) -> None:
        source = source_of(node)
        if source is not None and source.file == self.file:
            self.line = source.line

    def _node(self, node: Any) -> None:
        kind, inputs = node.kind(), self._names(node.inputs())
        outputs = list(node.outputs())
        required = self._required.get(outputs[0].unique()) if outputs else None
        if outputs and outputs[0].unique() in self._spellings:
            return
        if kind == "prim::If":
            self._branch(node)
        elif kind == "prim::Loop":
            self._loop(node)
        elif kind == "prim::RaiseException":
            self._emit(f"raise script.Error({control.message_of(node.inputsAt(0))!r})")
        elif required and kind in ("aten::Bool", "aten::__not__"):
            wanted, message = required
            self._check(node.inputsAt(0), (wanted == (kind == "aten::Bool"), message))
            self._spellings[outputs[0].unique()] = str(wanted)
        elif update := control.masked_update(node):
            target, mask, value = map(self._name, (update.target, update.mask, update.value))
            source = value if update.symbol else f"{value}[{mask}]"
            self._emit(f"{target}[{mask}] {update.symbol}= {source}")
        elif kind in _ALIASES:
            self._spellings[outputs[0].unique()] = self._name(node.inputsAt(0))
        elif _is_literal(node):
            self._spellings[outputs[0].unique()] = str(_literal(node))
        elif kind in ("prim::ListConstruct", "prim::TupleConstruct"):
            display = f"[{inputs}]" if kind == "prim::ListConstruct" else f"({inputs})"
            self._emit(f"{self._name(outputs[0])} = {display}")
        elif kind in ("prim::ListUnpack", "prim::TupleUnpack"):
            self._emit(f"({self._names(outputs)}) = {self._name(node.inputsAt(0))}")
        elif not control.is_call_site(node):
            self._call(node, inputs, outputs)

    def _call(self, node: Any, inputs: str, outputs: list[Any]) -> None:
        is_call = node.kind() == "prim::CallMethod"
        function = self.call_for(node) if is_call else function_for(node)
        name = f"f{len(vars(self.functions))}"
        setattr(self.functions, name, _as_ours(function))
        call = f"script.{name}({inputs})"
        if node.kind() in SPLITTERS and any(
            u.user.kind() not in _READERS for u in outputs[0].uses()
        ):
            call = f"list({call})"
        targets = ", ".join(map(self._name, outputs))
        self._emit(f"{targets} = {call}" if targets else call)

    # An assertion about tensors' values becomes a check that each call makes. For that, Python
    # must see `if not tensor: raise`, so the requirement moves back to where the bool is made.

    def _failure(self, node: Any, side: int) -> str | None:
        block = list(node.blocks())[side]
        if (message := control.failure_of(block)) is not None:
            return message
        for output, value in zip(node.outputs(), block.outputs(), strict=True):
            wanted, message = self._required.get(output.unique(), (None, ""))
            if wanted is not None and control.constant(value) is (not wanted):
                return message
        return None

    def _guard(self, node: Any) -> Requirement | None:
        """For a `prim::If` that fails on just one side."""
        then, otherwise = self._failure(node, 0), self._failure(node, 1)
        if (then is None) == (otherwise is None):
            return None
        return then is None, then or otherwise or ""

    def _require(self, value: Any, user: Any, requirement: Requirement) -> None:
        is_local = value.node().owningBlock() == user
        if is_local and len(value.uses()) == 1:
            self._required[value.unique()] = requirement

    def _find_requirements(self, node: Any) -> None:
        if node.kind() == "prim::If" and (guard := self._guard(node)):
            self._require(node.inputsAt(0), node.owningBlock(), guard)
        elif node.kind() == "aten::__not__" and node.output().unique() in self._required:
            wanted, message = self._required[node.output().unique()]
            self._require(node.inputsAt(0), node.owningBlock(), (not wanted, message))

    def _check(self, value: Any, requirement: Requirement) -> None:
        wanted, message = requirement
        if self._name(value).strip("()") != str(wanted):
            self._emit(f"if {'not ' * wanted}{self._name(value)}: raise script.Error({message!r})")

    def _side(self, node: Any, block: Any) -> None:
        if (message := control.failure_of(block)) is not None:
            self._locate(block.findNode("prim::RaiseException"))
            self._emit(f"raise script.Error({message!r})")
            return
        pairs = list(zip(node.outputs(), block.outputs(), strict=True))
        required = [
            (v, self._required[o.unique()]) for o, v in pairs if o.unique() in self._required
        ]
        for value, requirement in required:
            self._require(value, block, requirement)
        self._block(block)
        for value, requirement in required:
            self._check(value, requirement)
        free = [pair for pair in pairs if pair[0].unique() not in self._required]
        self._assign([output for output, _ in free], [value for _, value in free])

    def _branch(self, node: Any) -> None:
        blocks = list(node.blocks())
        if guard := self._guard(node):
            self._check(node.inputsAt(0), guard)
            self._side(node, blocks[not guard[0]])
        else:
            # The sides can share a variant only if they leave their own variables alike.
            inner = (each for block in blocks for each in nodes_in(block))
            own = (value for each in inner if not _is_literal(each) for value in each.outputs())
            forget = "".join(f"v{value.unique()} = " for value in own) + "None"
            self._emit(forget)
            headers = f"if {self._name(node.inputsAt(0))}:", "else:"
            for header, block in zip(headers, blocks, strict=True):
                self._locate(node)
                self._emit(header)
                self._depth += 1
                self._side(node, block)
                self._emit(forget)
                self._depth -= 1
        for output in node.outputs():
            if output.unique() in self._required:
                self._spellings[output.unique()] = str(self._required[output.unique()][0])

    def _loop(self, node: Any) -> None:
        body = next(node.blocks())
        count, starts_running, *starts = node.inputs()
        index, *carried = body.inputs()
        goes_on, *ends = body.outputs()
        names = [self._name(value) for value in carried]
        for name, start, output in zip(names, starts, node.outputs(), strict=True):
            self._emit(f"{name} = {self._name(start)}")
            self._spellings[output.unique()] = name
        updates = dict(zip(names, ends, strict=True))
        outer, flag = self._depth, f"goes_on{index.unique()}"
        leave, step = "break", "pass"
        if control.is_while(node) and (counting := control.counting(node)):
            counter = names[counting.place]
            self._emit(f"while {counter} {counting.comparison} {self._name(counting.limit)}:")
            self._spellings |= {test.unique(): "True" for test in counting.tests}
            updates[f"last_{counter}"] = updates.pop(counter)
            leave = f"{counter} = last_{counter}; break"
            step = f"{counter} = {counter} {counting.sign} {self._name(counting.step)}"
        else:
            if control.constant(starts_running) is not True:
                self._emit(f"if {self._name(starts_running)}:")
                self._depth += 1
            header = f"for {self._name(index)} in range({self._name(count)}):"
            self._emit("while True:" if control.is_while(node) else header)
        self._depth += 1
        self._block(body)
        self._locate(node)
        updates[flag] = goes_on
        self._emit(f"{', '.join(updates)}, = {self._names(updates.values())}")
        self._emit(f"if not {flag}: {leave}")
        self._emit(step)
        self._depth = outer


def _is_literal(node: Any) -> bool:
    return node.kind() in ("prim::Constant", "prim::Uninitialized") and _literal(node) is not None


def _literal(node: Any) -> str | None:
    """Python's text for a constant, if it has one."""
    kind = node.output().type().kind()
    if kind == "FunctionType" or not node.hasAttributes():
        return "None"
    if kind not in ("IntType", "FloatType", "BoolType", "StringType"):
        return None
    item = node.output().toIValue()
    return None if isinstance(item, float) and not math.isfinite(item) else f"({item!r})"


def _as_ours(function: Function) -> Function:
    """Rewritten code gives a list of a symbolic length only to functions that it knows."""
    return lambda *operands: function(*operands)
