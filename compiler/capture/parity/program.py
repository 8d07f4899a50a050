"""A compiled program, called as its users call it."""

from typing import Any

import torch

import ingot

from ..verify.calls import Call
from ..verify.graph import Graph
from ..verify.outcomes import Outcome, Refused, named, python_outcome


class Compiled:
    def __init__(self, graph: Graph, path: str, device: str) -> None:
        self.graph, self.program = graph, ingot.load(path, device=device)
        self._is_training = self.program.training

    def tensors(self) -> dict[str, torch.Tensor]:
        found = dict(torch.nn.Module.named_buffers(self.program, remove_duplicate=False))
        return found | dict(torch.nn.Module.named_parameters(self.program, remove_duplicate=False))

    def __call__(self, call: Call, arguments: dict[str, Any]) -> Outcome:
        def function(arguments: dict[str, Any]) -> Any:
            return getattr(self.program, call.overload.entry.name)(**arguments)

        def states() -> dict[str, torch.Tensor]:
            own = self.tensors() if self.graph.module.states else {}
            return {name: own[name].clone() for name in named(self.graph, "states")}

        ingot.Program.train(self.program, self._is_training and not call.is_in_eval_mode)
        trained = named(self.graph, "weights", "trainable") if call.has_gradients else []
        parameters = {name: torch.nn.Module.get_parameter(self.program, name) for name in trained}
        try:
            return python_outcome(call, arguments, function, states, parameters)
        except ingot.CheckError as error:
            raise Refused(str(error)) from error
