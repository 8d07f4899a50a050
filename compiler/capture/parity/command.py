"""Compares a compiled program with its model in eager PyTorch."""

import argparse
import json
import os
import subprocess
from collections.abc import Sequence
from typing import Any

import torch

import ingot

from ..capture import finish, trace_entries
from ..cases import Case
from ..checks.eager import compare_calls, eagerly
from ..checks.inputs import allowed_point, arguments_at
from ..domain import Point
from ..entries import Entry
from ..errors import Refusal, describe, raised_at
from ..export import reporting
from ..loading import Loaded, model_parser
from ..signatures import find_target
from ..subject import SEED_NAME, Subject
from ..trace import Trace
from . import culprit
from .agreement import Judge, copied, duplicate
from .sizes import choices


def main(arguments: list[str]) -> int:
    parser = model_parser(__doc__)
    parser.add_argument("--weights", action="append", default=[])
    parser.add_argument("--program", required=True)
    parser.add_argument("--device", default="cpu")
    # These three serve only to find the module at fault.
    for flag in ("graph", "compiler", "command"):
        parser.add_argument(f"--{flag}", default="")
    options = parser.parse_args(arguments)
    return reporting(options.label, lambda: _Parity(options).run())


def _read_weights(paths: Sequence[str]) -> dict[str, torch.Tensor]:
    found: dict[str, torch.Tensor] = {}
    for path in paths:
        with open(path, "rb") as file:
            start = file.read(9)
        if start[8:] == b"{":
            import safetensors.torch

            found |= safetensors.torch.load_file(path)
        elif start.lstrip().startswith(b"{"):
            with open(path, encoding="utf-8") as index:
                shards = sorted(set(json.load(index)["weight_map"].values()))
            found |= _read_weights([os.path.join(os.path.dirname(path), shard) for shard in shards])
        else:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            nested = [part for part in checkpoint.values() if isinstance(part, dict)]
            for table in (*reversed(nested), checkpoint):
                found |= {name: item for name, item in table.items() if torch.is_tensor(item)}
    return found


class _Parity:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.loaded = loaded = Loaded(options)
        self.program = ingot.load(options.program, device=options.device)
        self.subject = Subject(loaded.model, trains=bool(options.backward))
        # The program's random numbers are not eager's.
        if any(SEED_NAME in state["names"] for state in self.program.describe()["states"]):
            print("The model draws random numbers, so it is compared in eval mode")
            self.subject.root.eval()
            self.subject.snapshot = self.subject.look()
            self.program.eval()
        weights = _read_weights(options.weights)
        for stored in self.subject.inventory.registered:
            for name in [
                name for name in stored.names if name in weights and stored.kind != "constant"
            ]:
                stored.tensor.detach().copy_(weights[name].reshape(stored.tensor.shape))
        with loaded.users_code():
            self.traces = trace_entries(self.subject, loaded.entries, loaded.dims, loaded.examples)
        self.seed = 0

    def run(self) -> None:
        for trace in self.traces:
            for choice in choices(trace):
                sizes = trace.case.point_in_words(choice.point)
                if choice.wanted is not None:
                    skipped = trace.case.point_in_words(choice.wanted)
                    print(f"{trace.case.name}: skipped {skipped}, which is over the budget")
                self._compare([(trace.case, choice.point)] * 2)
                self._compare_calls(trace, choice.point)
                print(f"{trace.case.name}: agrees{f' at {sizes}' if sizes else ''}", flush=True)
        if any(trace.final for trace in self.traces) and len(self.traces) > 1:
            points = [(trace.case, allowed_point(trace.case, 2)) for trace in self.traces]
            self._compare([(case, point) for case, point in points if point is not None] * 2)
            print("The entries agree when they are called in turn")

    def _compare_calls(self, trace: Trace, point: Point) -> None:
        for piece in trace.pieces or [trace]:
            if piece.case.domain.nearest(point) == point:
                with self.subject.unchanged():
                    compare_calls(self.subject, piece, point)

    def _compare(self, calls: list[tuple[Case, Point]]) -> None:
        """Makes the calls one after another, from the first state."""
        self.program.reset_state()
        with self.subject.unchanged():
            for number, (case, point) in enumerate(calls):
                self.seed += 1
                if not self._compare_call(case, point, number):
                    break

    def _compare_call(self, case: Case, point: Point, number: int) -> bool:
        """False if both fail, as they may once a cache is full."""

        def eager(model: Any, arguments: dict[str, Any]) -> Any:
            with eagerly(self.subject):
                result = find_target(model, Entry(case.name, case.arguments))(arguments)
            return {"result": result, "argument": arguments}

        given, sizes = arguments_at(case, point, self.seed), case.point_in_words(point)
        where = f"{case.name}{f' at {sizes}' if sizes else ''}, call {number + 1}"
        has_state = any(trace.final for trace in self.traces)
        before = duplicate(self.subject.model) if has_state else self.subject.model
        ours: Any = copied(given)
        try:
            with torch.no_grad():
                ours = {"result": getattr(self.program, case.name)(**ours), "argument": ours}
        except ingot.Error as error:
            ours = error
        try:
            theirs = eager(self.subject.model, copied(given))
        except Exception as error:
            if number and isinstance(ours, ingot.Error):
                return False
            remedy = "give the values that it takes in {entries}, as in `ids: i64[T] in 0..999`"
            reason = f"{where}: eager fails on generated inputs ({describe(error)})"
            raise Refusal(reason, remedy, raised_at(error)) from error
        if isinstance(ours, ingot.Error):
            raise Refusal(f"{where}: the program fails, but eager does not ({describe(ours)})")
        if problem := Judge(eager, before, given).difference(ours, theirs):
            refusal = Refusal(f"{where}: {problem}")
            module = self._culprit(case, lambda model: eager(model, copied(given)), before)
            refusal.details.append(f"The first difference is in {module}.")
            raise refusal
        return True

    def _culprit(self, case: Case, run: Any, model: Any) -> str:
        options = self.options
        found = culprit.by_weights(self.subject, self.program)
        if not found and options.graph:
            self.subject.snapshot.restore()
            found = culprit.by_graph(options.graph, finish(self.subject, self.traces), case.name)
        if not found and options.compiler:
            try:
                found = culprit.by_probing(options, model, run)
            except (OSError, subprocess.CalledProcessError) as error:
                return f"a module that could not be found ({describe(error)})"
        return found or f"{culprit.ROOT}, or in how its modules are fused"
