"""Compares a compiled program with its model in eager PyTorch."""

import argparse
import functools

import torch

from ..base.errors import Kind, Refusal, describe, reporting
from ..base.source_lines import raised_at
from ..checkpoints import choosing
from ..model.loading import model_parser
from ..parity.culprit import explain
from ..parity.program import Compiled
from ..parity.quantized import RoundedActivations, quantized_weights, take_quantized
from ..parity.sizes import chosen_calls, default_calls
from ..verify import captured as captured_files
from ..verify.calls import Call, entry_forms, interleaved
from ..verify.captured import Captured
from ..verify.reference import Reference
from ..verify.rounding import Float64Interpreter
from ..verify.verdict import RANDOM, Checker, Verdict


def main(arguments: list[str]) -> int:
    parser = model_parser(__doc__)
    captured_files.add_flags(parser)
    choosing.add_flags(parser)
    parser.add_argument("--size", action="append", default=[])
    # The last two serve only to find the module at fault.
    for flag in ("program", "compiler", "command"):
        parser.add_argument(f"--{flag}", required=True)
    parser.add_argument("--device", default="cpu")
    for flag in ("rtol", "atol"):
        parser.add_argument(f"--{flag}")
    options = parser.parse_args(arguments)
    return reporting(options.label, lambda: _test(options))


def _tolerance(options: argparse.Namespace) -> tuple[float, float] | None:
    def number(name: str, text: str) -> float:
        try:
            if 0 <= float(text) < float("inf"):
                return float(text)
        except ValueError:
            pass
        raise Refusal(
            f"`{name}` is {text!r}", 'write a number such as "1e-3"', kind=Kind.DECLARATION
        )

    if options.rtol is None and options.atol is None:
        return None
    return number("rtol", options.rtol or "0"), number("atol", options.atol or "0")


def _test(options: argparse.Namespace) -> None:
    tolerance, captured = _tolerance(options), Captured(options)
    quantized = quantized_weights(options.program)

    def load(root: torch.nn.Module) -> None:
        if options.weights:
            choosing.load_weights(root, options)

    try:
        reference = Reference(options, captured.source_map, load)
    except Exception as error:
        reason = f"eager cannot make the model ({describe(error)})"
        raise Refusal(reason, "", raised_at(error), Kind.MODEL_ERROR) from error
    take_quantized(reference.root, options.program, quantized)
    reference.prepare_for(captured.source_map)
    graph = captured.graph
    checker = Checker(
        reference,
        graph,
        captured.tensors,
        lambda _: Compiled(graph, options.program, options.device),
        functools.partial(explain, options, captured),
        tolerance,
        RoundedActivations if "int8-dynamic" in quantized.values() else Float64Interpreter,
    )
    forms = entry_forms(graph, reference.overloads)
    if options.size:
        calls = chosen_calls(forms, options.size)
    else:
        made, too_large = zip(*map(default_calls, forms), strict=True)
        calls = interleaved(list(made))
        for call in interleaved(list(too_large)):
            print(f"{call.name}: skipped {call.sizes}, which is over the budget")
    checker.check([call for call in calls for _ in range(2)])
    _conclude(calls, checker.verdict)


def _conclude(calls: list[Call], verdict: Verdict) -> None:
    for line in dict.fromkeys(
        f"{c.name}: agrees{f' at {c.sizes}' * bool(c.point)}" for c in verdict.agreed
    ):
        print(line)
    for line in verdict.skipped:
        print(f"Skipped {line}")
    compared = {call.overload for call in verdict.agreed}
    for call in calls:
        if call.overload not in compared and not (
            call.is_random and verdict.has_skipped(call, RANDOM)
        ):
            remedy = "give the values that it takes in {entries}, as in `ids: i64[T] in 0..999`"
            raise Refusal(
                f"no call of {call.name} could be compared", remedy, kind=Kind.DECLARATION
            )
    if not calls:
        raise Refusal(
            "every size is over the budget", "choose some in `sizes`", kind=Kind.DECLARATION
        )
