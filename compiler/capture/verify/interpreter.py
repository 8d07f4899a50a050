"""Runs the IR on PyTorch, and asserts the typing rules of docs/ir.md as it goes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import primitives
from .costs import Cost, cost_of_node
from .execution_path import ExecutionPath
from .external import call_operator
from .ir_parser import Module, Node, Region, Type, evaluate

# A `while` may never end on made-up values.
MOST_WHILE_ITERATIONS = 10_000
# The slopes of these may be infinite where a `select` has dropped their results.
_UNBOUNDED_SLOPES = set(primitives.ELEMENTWISE) - {"add", "sub", "neg", "abs", "max", "min"}

type Symbols = dict[str, int]
# Each visible name's tensor and declared type.
type Values = dict[str, tuple[Tensor, Type]]


class CheckFailed(Exception):
    """The program refuses these values."""


class Endless(CheckFailed):
    """These values take a loop or a size further than the interpreter may go."""


class _WithGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rule: Callable[..., list[Tensor]], count: int, *operands: Tensor) -> Any:
        ctx.rule, ctx.count = rule, count
        return tuple(operand.clone() for operand in operands[:count])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return None, None, *[None] * ctx.count, *ctx.rule(*gradients)


def _keep_zero_gradients(result: Tensor) -> None:
    """As in a compiled backward pass, a gradient of 0 stays 0 whatever the slope is."""

    def hook(passed: Any, given: Any) -> Any:
        if given[0] is None:
            return None
        return tuple(None if g is None else g.masked_fill(given[0] == 0, 0) for g in passed)

    if result.grad_fn is not None:
        result.grad_fn.register_hook(hook)


class Interpreter:
    """With gradients enabled, autograd follows it from the weights and inputs that require them."""

    def __init__(self, module: Module, weights: Sequence[Tensor], states: Sequence[Tensor]) -> None:
        self.module, self.weights = module, list(weights)
        self.states = [state.detach().clone() for state in states]
        self._stored: dict[int, Tensor] = {}
        # The nodes that are running `call`s, from the outermost.
        self.calls: list[Node] = []
        # The ranges of the running entry's late symbols.
        self._late: dict[str, tuple[int, int]] = {}
        # What a call may cost. Values can make that far more than the inputs' sizes suggest.
        self.allowance: Cost | None = None
        self.path = ExecutionPath()

    def call(self, function: int, sizes: Sequence[int], inputs: Sequence[Tensor]) -> list[Tensor]:
        """The function's results. `sizes` are the values of its symbols."""
        self._stored, self.calls, self.path = {}, [], ExecutionPath()
        self._late = self.module.functions[function].late
        results = self._function(function, sizes, inputs)
        for number, tensor in self._stored.items():
            self.states[number] = tensor.detach().clone()
        return [result.clone(memory_format=torch.contiguous_format) for result in results]

    def computed_as(self, dtype: torch.dtype) -> torch.dtype:
        """The type in which a value of this declared type is held."""
        return dtype

    def compute(
        self, node: Node, sizes: list[int], operands: list[Tensor], values: Values, shape: list[int]
    ) -> Tensor:
        dtype = node.types[0].dtype
        result = primitives.compute(node.op, sizes, operands, node.text, dtype, shape)
        if node.op in _UNBOUNDED_SLOPES:
            _keep_zero_gradients(result)
        return result

    def call_external(
        self, node: Node, sizes: list[int], operands: list[Tensor], values: Values
    ) -> list[Tensor]:
        try:
            return call_operator(node, sizes, operands)
        except (RuntimeError, IndexError, ValueError) as error:
            raise CheckFailed(str(error)) from error

    def stored_value(self, tensor: Tensor) -> Tensor:
        return tensor

    def as_operand(self, tensor: Tensor) -> Tensor:
        return tensor

    def _assert_types(self, tensors: Sequence[Tensor], types: list[Type], symbols: Symbols) -> None:
        actual = [(self.computed_as(x.dtype), list(x.shape)) for x in tensors]
        declared = [(self.computed_as(t.dtype), evaluate(t.sizes, symbols)) for t in types]
        assert actual == declared, f"got {actual} for the declared {declared}"

    def _function(
        self, number: int, sizes: Sequence[int], inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        body = self.module.functions[number]
        for size, (first, last) in zip(sizes, body.ranges, strict=True):
            assert first <= size <= last, f"{size} is outside {first}..{last}"
        return self._region(body, sizes, inputs, {}, {})

    def _region(
        self,
        region: Region,
        sizes: Sequence[int],
        inputs: Sequence[Tensor],
        symbols: Symbols,
        values: Values,
    ) -> list[Tensor]:
        self._spend(Cost(nodes=1))
        symbols = symbols | dict(zip(region.symbols, sizes, strict=True))
        self._assert_types(inputs, region.types, symbols)
        values.update(zip(region.parameters, zip(inputs, region.types, strict=True), strict=True))
        for node in region.nodes:
            try:
                results = self._node(node, symbols, values)
                symbols.update(self._late_sizes(node, results))
                self._assert_types(results, node.types, symbols)
            except CheckFailed:
                raise
            except Exception as error:
                error.add_note(f"in `{node.line}` with {symbols}")
                raise
            values.update(zip(node.results, zip(results, node.types, strict=True), strict=True))
            for name in node.last_uses:
                del values[name]
        return [values[name][0] for name in region.results]

    def _node(self, node: Node, symbols: Symbols, values: Values) -> list[Tensor]:
        sizes = evaluate(node.sizes, symbols)
        operands = [self.as_operand(values[name][0]) for name in node.operands]
        if node.op in ("check", "while") or (node.op == "if" and operands):
            assert operands[0].dtype == torch.bool and operands[0].dim() == 0
        match node.op:
            case "weight":
                return [self.stored_value(self.weights[sizes[0]])]
            case "state":
                return [self.stored_value(self.states[sizes[0]])]
            case "set_state":
                self._assert_types(operands, [self.module.states[sizes[0]]], {})
                self._stored[sizes[0]] = operands[0]
                return []
            case "check":
                if not operands[0]:
                    raise CheckFailed(node.text)
                return []
            case "external":
                return self.call_external(node, sizes, operands, values)
            case "extent":
                return [self._extent(node, operands[0])]
            case "with_gradient":
                return self._with_gradient(node, operands, symbols, values)
            case "call":
                self.calls.append(node)
                results = self._function(sizes[0], sizes[1:], operands)
                self.calls.pop()
                return results
            case "loop":
                for iteration in range(sizes[0]):
                    operands = self._iteration(node, [iteration], operands, symbols, values)
                return operands
            case "if":
                side = 0 if (sizes or operands)[0] else 1
                self.path.enter(node, side)
                return self._region(node.regions[side], [], [], symbols, values)
            case "while":
                for _ in range(MOST_WHILE_ITERATIONS):
                    if not operands[0]:
                        return operands[1:]
                    self.path.enter(node, 0)
                    operands = self._iteration(node, [], operands[1:], symbols, values)
                raise Endless(f"a loop does not end within {MOST_WHILE_ITERATIONS} iterations")
        shape = evaluate(node.types[0].sizes, symbols)
        if node.op == "broadcast":
            axes = values[node.operands[0]][1].axes
            for axis, old, new in zip(axes, operands[0].shape, shape, strict=True):
                assert axis == "1" or old == new, "only axes of the literal size 1 grow"
        if self.allowance is not None:
            cost = cost_of_node(node, shape, [x.shape for x in operands])
            # A reduction may read far more than was ever stored, through a broadcast.
            terms = operands[0].numel() if node.op in ("sum", "prod", "amax", "amin") else 0
            self._spend(cost.then(Cost(multiplications=terms)))
        return [self.compute(node, sizes, operands, values, shape)]

    def _spend(self, cost: Cost) -> None:
        if self.allowance is not None:
            self.path.spent = self.path.spent.then(cost)
            if not self.path.spent.fits(self.allowance):
                raise Endless("a loop does not end, or a size does not stay, within the budget")

    def _iteration(
        self, node: Node, sizes: list[int], carried: list[Tensor], symbols: Symbols, values: Values
    ) -> list[Tensor]:
        body = node.regions[0]
        assert body.types == node.types or not node.binds, "a body's parameters are as the results"
        return self._region(body, sizes, carried, symbols | self._late_sizes(node, carried), values)

    def _extent(self, node: Node, count: Tensor) -> Tensor:
        assert count.dtype == torch.int64 and count.dim() == 0
        assert len(node.binds) == 1, "an extent binds one symbol"
        self._check_range(node, node.binds[0].symbol, int(count))
        # Views cost nothing until they are used, as a result may be.
        self._spend(Cost(largest_bytes=int(count)))
        return torch.empty(int(count), 0, dtype=torch.bool)

    def _late_sizes(self, node: Node, results: Sequence[Tensor]) -> Symbols:
        found = {symbol: results[result].shape[axis] for symbol, result, axis in node.binds}
        for symbol, size in found.items():
            self._check_range(node, symbol, size)
            self.path.bind(size)
        return found

    def _check_range(self, node: Node, symbol: str, size: int) -> None:
        first, last = self._late[symbol]
        if not first <= size <= last:
            words = f"a size that depends on tensor values is {size}, outside {first}..{last}"
            # The range of what a branch or a loop gives is capture's own claim.
            raise AssertionError(words) if node.regions else CheckFailed(words)

    def _with_gradient(
        self, node: Node, operands: list[Tensor], symbols: Symbols, values: Values
    ) -> list[Tensor]:
        count = len(node.results)
        if not node.regions or not torch.is_grad_enabled():
            return [operand.detach() for operand in operands[:count]]
        visible = dict(values)

        def rule(*gradients: Tensor) -> list[Tensor]:
            return self._region(node.regions[0], [], gradients, symbols, visible)

        return list(_WithGradient.apply(rule, count, *operands))
