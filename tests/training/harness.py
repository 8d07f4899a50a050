"""Gradients from eager PyTorch, from the reference interpreter and from a compiled program."""

import json
import os
import subprocess

import torch

from compiler.capture.verify.graph import Graph
from compiler.capture.verify.interpreter import Interpreter
from compiler.capture.verify.ir_parser import evaluate, parse
from tests.capture.commands import Refused
from tests.operators import runners

COMPILED = bool(os.environ.get("INGOT_COMPILED"))


def seeds_for(outputs):
    generator = torch.Generator().manual_seed(7)
    return [
        torch.randn(y.shape, generator=generator, dtype=torch.float32).to(y.dtype) for y in outputs
    ]


def through_autograd(function, parameters, inputs):
    """The flat outputs, and each gradient by the input's number or the parameter's name."""
    leaves = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    outputs = [y for y in torch.utils._pytree.tree_leaves(function(*leaves)) if torch.is_tensor(y)]
    sources = {key: x for key, x in [*enumerate(leaves), *parameters] if x.requires_grad}
    pairs = [
        pair for pair in zip(outputs, seeds_for(outputs), strict=True) if pair[0].requires_grad
    ]
    found = [None] * len(sources)
    if pairs:
        varied, seeds = zip(*pairs, strict=True)
        found = torch.autograd.grad(varied, [*sources.values()], seeds, allow_unused=True)
    gradients = {key: g for key, g in zip(sources, found, strict=True) if g is not None}
    return [y.detach() for y in outputs], gradients


def check_gradients(built):
    """The step of a build that follows capture. Raises Refused."""
    command = [os.environ["INGOT"], "check-gradients", f"--out-graph={built.folder / 'checked'}"]
    command += [f"--{name}={built.folder / name}" for name in ("graph", "source-map")]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise Refused(done.stderr)


def differentiated(captured):
    """The graph's IR and entries, as the compiler has them right after differentiation."""
    command = [os.environ["INGOT_PRINT_HALVES"]]
    done = subprocess.run(command, input=json.dumps(captured.graph), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def interpreted(captured):
    """`run(entry, inputs)`, which gives what `through_autograd` does."""
    halves = differentiated(captured)
    graph = Graph(captured.graph)
    interpreter = graph.interpreter(Interpreter, captured.tensors)
    interpreter.module = parse(halves["ir"])

    @torch.no_grad()
    def run(entry, inputs):
        variant, sizes = graph.choose(f"{entry}.saving", inputs)
        number = variant.number
        forward, backward = (
            halves["entries"][f"{entry}.{half}"][number] for half in ("saving", "backward")
        )
        about = forward["structure"]["backward"]["gradients"]
        seeded = sorted({output for gradient in about for output in gradient["outputs"]})
        # The backward half takes the inputs, the seeds, one opaque tensor and the saved values.
        body = interpreter.module.functions[backward["function"]]
        opaque_type, *saved_types = body.types[len(inputs) + len(seeded) :]
        # The forward half gives the outputs, the written inputs and the saved values.
        results = interpreter.call(forward["function"], sizes, inputs)
        first_saved = len(results) - len(saved_types)
        written = len(variant.described["written_inputs"])
        outputs, saved = results[: first_saved - written], results[first_saved:]
        shape = evaluate(opaque_type.sizes, dict(zip(body.symbols, sizes, strict=True)))
        seeds = [seed for i, seed in enumerate(seeds_for(outputs)) if i in seeded]
        given = [*inputs, *seeds, torch.empty(shape, dtype=torch.int64), *saved]
        found = interpreter.call(backward["function"], sizes, given)
        return outputs, {gradient["of"]: g for gradient, g in zip(about, found, strict=True)}

    return run


def compiled(captured, folder):
    program = runners.load(captured, folder)
    return lambda entry, inputs: through_autograd(
        getattr(program, entry), program.named_parameters(), inputs
    )


def runner(captured, folder):
    """The reference interpreter, or with INGOT_COMPILED the real compiler."""
    return compiled(captured, folder) if COMPILED else interpreted(captured)


def assert_same_gradients(ours, eager, **tolerances):
    """A gradient that one side lacks must be zero on the other."""
    for key in ours.keys() | eager.keys():
        zeros = torch.zeros_like(ours.get(key, eager.get(key)))
        torch.testing.assert_close(
            ours.get(key, zeros),
            eager.get(key, zeros),
            msg=lambda text, key=key: f"the gradient of {key!r}: {text}",
            **tolerances,
        )
