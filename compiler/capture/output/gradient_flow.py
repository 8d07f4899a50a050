"""Follows gradients through a trace, and refuses those that would not be eager's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..base.errors import Position, Refusal
from ..ir.analysis import walk
from ..ir.nodes import Node, Value
from ..lowering.gradients import OP
from ..model.subject import Subject
from ..search.trace import Trace

_NO_DERIVATIVE = {
    "while": ("a loop whose length depends on data", "write it as a for loop with torch.where"),
    "external": ("an operator that LibTorch runs", "write it with other operators, or detach it"),
}


def check_hooks(subject: Subject) -> None:
    remedy = "remove it, or write it as a torch.autograd.Function"
    for name, module in subject.root.named_modules():
        if module._backward_hooks or module._backward_pre_hooks:
            raise Refusal(f"{name or 'the model'} has a backward hook", remedy)
    for name, parameter in subject.root.named_parameters():
        if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
            raise Refusal(f"{name} has a hook", "register it on the loaded program's parameter")


def check_gradients(traces: Sequence[Trace]) -> None:
    """Takes pruned traces."""
    for trace in traces:
        for stored, value in trace.final.items():
            if stored.is_trainable:
                reason = f"an entry changes {stored.name}, which is trained"
                raise Refusal(reason, "change it between calls, or freeze it", _position(value))
    flows = [_Flow(trace) for trace in traces if trace.settings.is_differentiated]
    read = {s for flow in flows for s, leaf in flow.trace.leaves.items() if leaf in flow.useful}
    for flow in flows:
        flow.check_nodes()
        for stored, value in flow.trace.final.items():
            if stored in read and value in flow.varied:
                raise Refusal(
                    f"{stored.name} would carry a gradient from one call to the next",
                    "store a detach() of the value, or pass it as an argument",
                    _position(value),
                )


def _position(value: Value) -> Position | None:
    return getattr(value.node and value.node.origin, "position", None)


def _links(node: Node) -> Iterator[tuple[Value, Value]]:
    """Pairs of a value and one that its gradient passes to."""
    if node.op == OP or not node.regions:
        sources = node.operands[len(node.results) if node.op == OP else 0 :]
        yield from ((result, source) for result in node.results for source in sources)
        return
    first = int(node.op == "while")
    for region in node.regions:
        for i, result in enumerate(node.results):
            ends = [region.results[first + i], *node.operands[first + i :][: node.op != "if"]]
            for start in (result, *region.parameters[i : i + 1]):
                yield from ((start, end) for end in ends)


def _reached(starts: Iterable[Value], links: dict[Value, list[Value]]) -> set[Value]:
    pending = [value for value in starts if value.dtype.is_floating_point]
    found = set(pending)
    for value in pending:
        fresh = {v for v in links[value] if v not in found and v.dtype.is_floating_point}
        found |= fresh
        pending += fresh
    return found


class _Flow:
    def __init__(self, trace: Trace) -> None:
        self.trace, body = trace, trace.body
        above: dict[Value, list[Value]] = defaultdict(list)
        below: dict[Value, list[Value]] = defaultdict(list)
        for node in walk(body):
            for value, source in _links(node):
                above[value].append(source)
                below[source].append(value)
        sources = [leaf for stored, leaf in trace.leaves.items() if stored.is_trainable]
        sources += [p for i, p in enumerate(body.parameters) if i not in trace.written_inputs]
        self.count = len(body.results) - len(trace.written_inputs)
        self.varied, self.useful = (
            _reached(sources, below),
            _reached(body.results[: self.count], above),
        )

    def check_nodes(self) -> None:
        for node in walk(self.trace.body):
            place = getattr(node.origin, "position", None)
            needed = self.useful.intersection(node.results)
            if node.op == OP and node.text and needed:
                raise Refusal(node.text, "write detach().clone() to make it a copy", place)
            # The backward pass may repeat a region, and takes its sizes from the inputs.
            is_inner = getattr(node.use, "is_random", False) and node not in self.trace.body.nodes
            if node.late or is_inner:
                what = "draws random numbers in a loop or branch" if is_inner else "finds a size"
                raise Refusal(f"LibTorch {what} here", "do that before the entry is called", place)
            if node.op in _NO_DERIVATIVE and needed & self.varied:
                what, remedy = _NO_DERIVATIVE[node.op]
                raise Refusal(f"{what} has no backward pass", remedy, place)
        written = self.trace.body.results[self.count :]
        for number, value in zip(self.trace.written_inputs, written, strict=True):
            if value in self.varied:
                name = self.trace.inputs[number]["name"]
                raise Refusal(
                    f"this line writes a value that has a gradient into the argument {name}",
                    "return the value, or write a detach() of it",
                    _position(value),
                )
