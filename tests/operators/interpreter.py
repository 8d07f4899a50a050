"""Runs IR text on PyTorch, and asserts the typing rules of docs/ir.md as it goes.

`Interpreter(text, weights, states).call(function, sizes, inputs)` runs one function, and
`GraphFile(graph, tensors).run(entry, inputs)` an entry of a graph file.
"""

import itertools
import math

import torch

from .ir_parser import evaluate, parse

FLOATS = {torch.float32, torch.float64}
INTEGERS = {torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8}
NUMBERS = FLOATS | INTEGERS
BITS = INTEGERS | {torch.bool}
ORDERED = NUMBERS | {torch.bool}


class CheckFailed(Exception):
    """A `check` node failed."""


class GuardFailed(Exception):
    """No variant accepts the inputs."""


def _divide(a, b):
    if a.dtype in FLOATS:
        return a / b
    safe = torch.where((b == 0) | (b.long() == -1), 1, b)
    quotient = torch.div(a, safe, rounding_mode="trunc")
    return torch.where(b == 0, 0, torch.where(b.long() == -1, -a, quotient))


def _fmod(a, b):
    if a.dtype in FLOATS:
        return torch.fmod(a.double(), b.double()).to(a.dtype)
    return a - _divide(a, b) * b - a * (b == 0)


_FLOAT_FUNCTIONS = (
    "sqrt exp expm1 log log1p tanh sigmoid erf erfc lgamma sin cos tan asin acos atan sinh cosh "
    "asinh acosh atanh floor ceil trunc round atan2 copysign"
)
ELEMENTWISE = {
    **{name: (getattr(torch, name), FLOATS) for name in _FLOAT_FUNCTIONS.split()},
    **{
        name: (getattr(torch, name), NUMBERS) for name in ("neg", "abs", "add", "sub", "mul", "pow")
    },
    **{name: (getattr(torch, name), ORDERED) for name in ("eq", "ne", "lt", "le")},
    **{name: (getattr(torch, f"bitwise_{name}"), BITS) for name in ("not", "and", "or", "xor")},
    "shl": (torch.bitwise_left_shift, INTEGERS),
    "shr": (torch.bitwise_right_shift, INTEGERS),
    "div": (_divide, NUMBERS),
    "fmod": (_fmod, NUMBERS),
    "max": (lambda a, b: torch.where(a == b, a, torch.maximum(a, b)), ORDERED),
    "min": (lambda a, b: torch.where(a == b, a, torch.minimum(a, b)), ORDERED),
}


def _alike(tensors, skip=None):
    shapes = {tuple(n for axis, n in enumerate(t.shape) if axis != skip) for t in tensors}
    assert len(shapes) == 1 and len({t.dim() for t in tensors}) == 1, "shapes differ"


def _positions(length, start, step, count):
    positions = start + step * torch.arange(count)
    assert bool(((positions >= 0) & (positions < length)).all()), "out of bounds"
    return positions


def _reduce(op, x, axes):
    assert axes and axes == sorted(set(axes)) and axes[0] >= 0
    assert x.dtype in (NUMBERS if op in ("sum", "prod") else ORDERED)
    for axis in axes:
        if op in ("sum", "prod"):
            x = getattr(torch, op)(x, axis, keepdim=True, dtype=x.dtype)
        elif x.shape[axis]:
            x = getattr(torch, op)(x, axis, keepdim=True)
        else:
            if x.dtype in INTEGERS:
                limits = torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max
            else:
                limits = (-math.inf, math.inf) if x.dtype in FLOATS else (False, True)
            x = x.new_full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), limits[op == "amin"])
    return x


def _scatter(x, index, values, axis, how):
    assert index.dtype == torch.int64 and index.shape == values.shape and values.dtype == x.dtype
    assert how == "set" or x.dtype in NUMBERS
    _alike([x, index], axis)
    index = index.clamp(0, x.shape[axis] - 1)
    if how == "set":
        return x.scatter(axis, index, values)
    reduction = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[how]
    return x.scatter_reduce(axis, index, values, reduction)


def _convolution(x, filters, sizes, shape):
    assert x.dtype == filters.dtype == torch.float32
    stride, dilation, (top, left) = sizes[:2], sizes[2:4], sizes[4:]
    if 0 in (*shape, *filters.shape):
        return x.new_zeros(shape)
    height, width = (
        (shape[1 + i] - 1) * stride[i] + (filters.shape[2 + i] - 1) * dilation[i] + 1
        for i in (0, 1)
    )
    border = (0, 0, left, width - left - x.shape[2], top, height - top - x.shape[1])
    padded = torch.nn.functional.pad(x, border).permute(0, 3, 1, 2)
    return torch.conv2d(padded, filters, None, stride, 0, dilation).permute(0, 2, 3, 1)


def _attention(causal, scale, q, k, v, bias=None):
    assert q.dtype == torch.float32 and q.dim() == 4
    _alike([q, k], 1)
    _alike([k, v], 3)
    scores = torch.einsum("blhd,bshd->bhls", q, k) * scale
    if bias is not None:
        assert bias.shape == scores.shape
        scores = scores + bias
    if causal:
        scores = scores.masked_fill(
            ~torch.ones(scores.shape[2:], dtype=torch.bool).tril(), -math.inf
        )
    weights = scores.softmax(3).masked_fill((scores == -math.inf).all(3, keepdim=True), 0)
    return torch.einsum("bhls,bshe->blhe", weights, v)


def _primitive(op, sizes, operands, text, dtype, shape):
    x = operands[0] if operands else None
    if op not in ("select", "gather", "scatter"):
        assert len({operand.dtype for operand in operands}) <= 1, "element types differ"
    if op in ELEMENTWISE:
        function, allowed = ELEMENTWISE[op]
        assert x.dtype in allowed, f"{op} does not take {x.dtype}"
        _alike(operands)
        return function(*operands)
    match op, sizes:
        case "fill", []:
            number = float(text) if dtype.is_floating_point else int(text)
            return torch.full(shape, number, dtype=dtype)
        case "size", [size]:
            return torch.tensor(size)
        case "iota", []:
            return torch.arange(shape[0])
        case "cast", []:
            return x.to(dtype)
        case "select", []:
            assert x.dtype == torch.bool and operands[1].dtype == operands[2].dtype
            _alike(operands)
            return torch.where(*operands)
        case "reshape", []:
            return x.reshape(shape)
        case "broadcast", []:
            assert x.dim() == len(shape)
            return x.expand(shape)
        case "permute", axes:
            assert sorted(axes) == list(range(x.dim()))
            return x.permute(axes)
        case "slice", [axis, start, step]:
            return x.index_select(axis, _positions(x.shape[axis], start, step, shape[axis]))
        case "window", [axis, step, dilation]:
            count, size = shape[axis : axis + 2]
            rows = [_positions(x.shape[axis], i * step, dilation, size) for i in range(count)]
            index = torch.cat([torch.arange(0), *rows])
            return x.index_select(axis, index).unflatten(axis, (count, size))
        case "concat", [axis]:
            _alike(operands, axis)
            return torch.cat(operands, axis)
        case "update", [axis, start, step]:
            _alike(operands, axis)
            part = operands[1]
            return x.index_copy(
                axis, _positions(x.shape[axis], start, step, part.shape[axis]), part
            )
        case "gather", [axis]:
            assert operands[1].dtype == torch.int64
            _alike(operands, axis)
            return x.gather(axis, operands[1].clamp(0, x.shape[axis] - 1))
        case "scatter", [axis]:
            return _scatter(*operands, axis, text)
        case (("sum" | "prod" | "amax" | "amin"), axes):
            return _reduce(op, x, axes)
        case (("argmax" | "argmin"), [axis]):
            assert x.dtype in NUMBERS
            return getattr(torch, op)(x, axis, keepdim=True)
        case "scan", [axis]:
            assert x.dtype in NUMBERS
            if text in ("max", "min"):
                return getattr(torch, f"cum{text}")(x, axis).values
            return {"add": torch.cumsum, "mul": torch.cumprod}[text](x, axis, dtype=x.dtype)
        case "argsort", [axis, descending]:
            assert x.dtype in NUMBERS
            return x.argsort(dim=axis, descending=bool(descending), stable=True)
        case "matmul", []:
            b = operands[1]
            assert x.dtype in NUMBERS
            assert b.dim() == 2 or (x.dim() == b.dim() > 2 and x.shape[:-2] == b.shape[:-2])
            return x @ b
        case "convolution", [_, _, _, _, _, _]:
            return _convolution(x, operands[1], sizes, shape)
        case "attention", [causal]:
            return _attention(causal, float(text), *operands)
    raise AssertionError(f"unknown operator {op}<{sizes}>")


def _assert_types(tensors, types, symbols):
    actual = [(tensor.dtype, list(tensor.shape)) for tensor in tensors]
    declared = [(type.dtype, evaluate(type.sizes, symbols)) for type in types]
    assert actual == declared, f"got {actual} for the declared {declared}"


class Interpreter:
    def __init__(self, text, weights=(), states=()):
        self.module = parse(text)
        self.weights = [weight.detach() for weight in weights]
        self.states = [state.detach().clone() for state in states]
        _assert_types(self.weights + self.states, self.module.weights + self.module.states, {})
        self._stored = {}

    def call(self, function, sizes, inputs):
        """The function's results. `sizes` are the values of its symbols."""
        self._stored = {}
        results = self._function(function, sizes, [tensor.detach() for tensor in inputs])
        for number, tensor in self._stored.items():
            self.states[number] = tensor.clone()
        return [result.clone(memory_format=torch.contiguous_format) for result in results]

    def _function(self, number, sizes, inputs):
        body = self.module.functions[number]
        for size, (first, last) in zip(sizes, body.ranges, strict=True):
            assert first <= size <= last, f"{size} is outside {first}..{last}"
        return self._region(body, sizes, inputs, {}, {})

    def _region(self, region, sizes, inputs, symbols, values):
        """`values` maps each visible name to its tensor and its declared type."""
        symbols = symbols | dict(zip(region.symbols, sizes, strict=True))
        _assert_types(inputs, region.types, symbols)
        values = values | dict(zip(region.parameters, zip(inputs, region.types), strict=True))  # noqa: B905
        for node in region.nodes:
            try:
                results = self._node(node, symbols, values)
                _assert_types(results, node.types, symbols)
            except CheckFailed:
                raise
            except Exception as error:
                error.add_note(f"in `{node.line}` with {symbols}")
                raise
            for name, result, type in zip(node.results, results, node.types, strict=True):
                values[name] = result, type
        return [values[name][0] for name in region.results]

    def _node(self, node, symbols, values):
        sizes = evaluate(node.sizes, symbols)
        operands = [values[name][0] for name in node.operands]
        if node.op in ("check", "while") or (node.op == "if" and operands):
            assert operands[0].dtype == torch.bool and operands[0].dim() == 0
        match node.op:
            case "weight":
                return [self.weights[sizes[0]]]
            case "state":
                return [self.states[sizes[0]]]
            case "set_state":
                _assert_types(operands, [self.module.states[sizes[0]]], {})
                self._stored[sizes[0]] = operands[0]
                return []
            case "check":
                if not operands[0]:
                    raise CheckFailed(node.text)
                return []
            case "call":
                return self._function(sizes[0], sizes[1:], operands)
            case "loop":
                for turn in range(sizes[0]):
                    operands = self._region(node.regions[0], [turn], operands, symbols, values)
                return operands
            case "if":
                taken = node.regions[0 if (sizes or operands)[0] else 1]
                return self._region(taken, [], [], symbols, values)
            case "while":
                while operands[0]:
                    operands = self._region(node.regions[0], [], operands[1:], symbols, values)
                return operands[1:]
        dtype, shape = node.types[0].dtype, evaluate(node.types[0].sizes, symbols)
        if node.op == "broadcast":
            ones = values[node.operands[0]][1].literal_ones()
            for one, old, new in zip(ones, operands[0].shape, shape, strict=True):
                assert one or old == new, "only axes of the literal size 1 grow"
        return [_primitive(node.op, sizes, operands, node.text, dtype, shape)]


class GraphFile:
    """`graph` is the parsed JSON, and `tensors` maps `weight.0`, `state.0`, … to their values."""

    def __init__(self, graph, tensors):
        self.entries = {entry["name"]: entry["variants"] for entry in graph["entries"]}
        weights = [tensors[f"weight.{i}"] for i in range(len(graph["weights"]))]
        states = [tensors[f"state.{i}"] for i in range(len(graph["states"]))]
        self.interpreter = Interpreter(graph["ir"], weights, states)

    def run(self, entry, inputs):
        """The flat outputs for the flat inputs. Written inputs are updated in place."""
        for variant in self.entries[entry]:
            sizes = self._bind(variant, inputs)
            if sizes is not None:
                results = self.interpreter.call(variant["function"], sizes, inputs)
                count = len(results) - len(variant["written_inputs"])
                for number, value in zip(variant["written_inputs"], results[count:], strict=True):
                    inputs[number].copy_(value)
                return results[:count]
        raise GuardFailed(f"no variant of {entry} takes {[list(x.shape) for x in inputs]}")

    def _bind(self, variant, inputs):
        """The values of the variant's symbols, or None if it does not take the inputs."""
        body = self.interpreter.module.functions[variant["function"]]
        symbols = dict.fromkeys(body.symbols, 0)
        for port, tensor, type in zip(variant["inputs"], inputs, body.types, strict=True):
            if tensor.dtype != type.dtype or tensor.dim() != len(type.literal_ones()):
                return None
            if "equals" in port and int(tensor) != port["equals"]:
                return None
            if "dim" in port:
                symbols[body.symbols[port["dim"]]] = int(tensor)
        zeros = dict.fromkeys(body.symbols, 0)
        for name, (tensor, type) in itertools.product(
            body.symbols, zip(inputs, body.types, strict=True)
        ):
            lows, highs = (evaluate(type.sizes, zeros | {name: n}) for n in (0, 1))
            for low, high, size in zip(lows, highs, tensor.shape, strict=True):
                if low != high:
                    symbols[name] = (size - low) // (high - low)
        sizes = list(symbols.values())
        shapes = [evaluate(type.sizes, symbols) for type in body.types]
        fits = (
            shapes == [list(tensor.shape) for tensor in inputs]
            and all(a <= size <= b for size, (a, b) in zip(sizes, body.ranges, strict=True))
            and all(evaluate(guard["holds"], symbols)[0] for guard in variant["guards"])
        )
        return sizes if fits else None
