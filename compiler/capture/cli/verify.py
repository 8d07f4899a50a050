"""Compares a graph file with its model in eager PyTorch."""

import argparse
import functools
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from ..base.errors import Refusal, describe, reporting
from ..base.source_lines import raised_at
from ..checkpoints.protocol import load_state
from ..checkpoints.reading import read_checkpoint
from ..model.loading import model_parser
from ..verify import captured as captured_files
from ..verify.branches import Branches
from ..verify.calls import Plan, entry_forms
from ..verify.captured import Captured, uniform_parameters, vary
from ..verify.comparison import Comparison, Difference
from ..verify.culprit import first_difference, mismatch
from ..verify.head_start import HeadStart, TooLarge
from ..verify.interpreter import Interpreter
from ..verify.outcomes import Interpreted
from ..verify.reference import Reference
from ..verify.side_search import check_sides
from ..verify.verdict import Checker, Verdict

MOST_WEIGHT_BYTES = 8 << 30


class _Restart(Exception):
    """A failed construction leaves modules half imported, so the next one takes a new process."""


def main(arguments: list[str]) -> int:
    parser = model_parser(__doc__)
    captured_files.add_flags(parser)
    parser.add_argument("--state-dict")
    parser.add_argument("--out-verdict", required=True)
    parser.add_argument("--head-start", action=argparse.BooleanOptionalAction, default=False)
    options = parser.parse_args(arguments)

    def command() -> None:
        try:
            with _silenced():
                verdict = _verify(options)
        except _Restart:
            os.execv(sys.executable, [*sys.orig_argv, "--no-head-start"])
        with open(options.out_verdict, "w", encoding="utf-8") as file:
            json.dump(verdict.described(), file)
        if verdict.skipped:
            reasons = "; ".join(verdict.skipped)
            print(
                f"{options.label or 'ingot'}: not verified against eager: {reasons}",
                file=sys.stderr,
            )

    return reporting(options.label, command)


@contextmanager
def _silenced() -> Iterator[None]:
    """Capture has shown what the model prints."""
    saved, nowhere, folder = [os.dup(1), os.dup(2)], os.open(os.devnull, os.O_WRONLY), os.getcwd()
    for number in () if os.environ.get("INGOT_DEBUG") else (1, 2):
        os.dup2(nowhere, number)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os.chdir(folder)
        for number, original in enumerate(saved, 1):
            os.dup2(original, number)


def _early_reference(options: argparse.Namespace) -> Reference:
    head_start = HeadStart()
    try:
        with head_start.running():
            return Reference(options, {})
    except (TooLarge, Refusal, Exception, SystemExit):
        raise _Restart from None
    finally:
        head_start.wait()


def _verify(options: argparse.Namespace) -> Verdict:
    reference = _early_reference(options) if options.head_start else None
    captured = Captured(options)
    is_special = ("makes_on_cuda", "makes_on_meta", "has_state_dict")
    if reference is not None and any(captured.source_map[key] for key in is_special):
        raise _Restart
    if captured.weight_bytes > MOST_WEIGHT_BYTES:
        return Verdict(notes=[f"its weights are over the budget of {MOST_WEIGHT_BYTES >> 30} GiB"])

    def load(root: torch.nn.Module) -> None:
        if captured.source_map["has_state_dict"]:
            load_state(root, read_checkpoint(options.state_dict))

    try:
        reference = reference or Reference(options, captured.source_map, load)
    except (Exception, SystemExit) as error:
        where = f" at {position}" if (position := raised_at(error)) else ""
        return Verdict(notes=[f"eager cannot make the model ({describe(error)}{where})"])
    reference.prepare_for(captured.source_map)
    return _check(reference, captured)


def _explain(captured: Captured, comparison: Comparison, difference: Difference) -> Refusal:
    refusal = mismatch(comparison, difference, first_difference(comparison, difference))
    if lines := captured.source_map["skipped_tests"]:
        refusal.remedy = (
            f"{lines[0]} needs a tensor's value unless torch.compiler.is_compiling(), "
            "so compute the same on both of its paths, as with torch.where"
        )
    return refusal


def _check(reference: Reference, captured: Captured) -> Verdict:
    graph = captured.graph
    checker = Checker(
        reference,
        graph,
        captured.tensors,
        lambda tensors: Interpreted(graph, graph.interpreter(Interpreter, tensors)),
        functools.partial(_explain, captured),
    )
    forms = entry_forms(graph, reference.overloads)
    # Code that asks whether it is being compiled does so to skip a test of values.
    plan = Plan(forms, captured.source_map["says_compiling"])
    has_weights, uniform = captured.load_into(reference), uniform_parameters(reference.tensors())
    if not has_weights:
        vary(uniform)
    checker.check(plan.calls)
    if has_weights and uniform:
        checker.check(
            [replace(call, is_required=False) for call in plan.firsts], lambda: vary(uniform)
        )
    branches = Branches(graph, captured.source_map)
    check_sides(checker, forms, plan.calls, branches)
    checker.verdict.notes += [*plan.unreached, *branches.notes(checker.verdict.sides)]
    for line in captured.source_map["skipped_tests"]:
        checker.verdict.notes.append(
            f"{line} tests a tensor's value unless is_compiling(), and only some values were tried"
        )
    for call, reason in plan.skipped:
        checker.verdict.skip(call, reason)
    return checker.verdict
