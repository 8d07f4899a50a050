"""The model in eager PyTorch, made from the user's sources as they are."""

import argparse
import contextlib
import os
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor
from torch.nn import Module

from ..base.errors import Kind, Refusal
from ..base.tensor_kinds import unwrapped
from ..model.construction import Construction
from ..model.devices import cuda_on_cpu, cuda_patches, unseen
from ..model.examples import completed
from ..model.loading import Loaded
from ..model.module_root import root_module
from ..model.packed_weights import PackedWeights
from ..model.seeding import seed_everything, seeding_patches
from ..model.signatures import find_target
from .calls import Call
from .graph import Graph
from .outcomes import Outcome, named, python_outcome
from .overloads import overloads_of


class Reference:
    """CUDA and the meta device take a function mode, so only code that names them gets one."""

    def __init__(
        self,
        options: argparse.Namespace,
        source_map: Mapping[str, Any],
        load: Callable[[Module], object] = lambda root: None,
    ) -> None:
        self.names_cuda = bool(source_map.get("makes_on_cuda"))
        self.loaded, self._packed = Loaded(options), PackedWeights()
        for patch in (*cuda_patches(), *seeding_patches()):
            setattr(*patch)
        seed_everything()
        construction = Construction() if source_map.get("makes_on_meta") else None
        with unseen(construction) if construction else self._devices():
            self.model = self.loaded.make_model()
            self.root = root_module(self.model)
            if construction:
                construction.meta_tape.materialise(self.root)
            load(self.root)
            examples = self.loaded.make_examples(self.model)
        entries, repeated = (
            completed(self.model, self.loaded.entries, examples, self.loaded.dims, each)
            for each in (False, True)
        )
        self.overloads = overloads_of(entries, self.loaded.dims, repeated)

    def prepare_for(self, source_map: Mapping[str, Any]) -> None:
        self.names_cuda |= source_map["names_cuda"]
        # `scan` and `while_loop` keep containers only through Dynamo. What `torch.compile` has
        # wrapped by now stays plain Python.
        if source_map["needs_dynamo"]:
            os.environ.pop("TORCHDYNAMO_DISABLE", None)

    def _devices(self) -> contextlib.AbstractContextManager[Any]:
        return cuda_on_cpu() if self.names_cuda else contextlib.nullcontext()

    def tensors(self) -> dict[str, Tensor]:
        """Its parameters and buffers as they are now, under the names that a program has."""
        found = dict(self.root.named_buffers(remove_duplicate=False))
        found |= self.root.named_parameters(remove_duplicate=False)
        for prefix, owner in self.root.named_modules(remove_duplicate=False):
            found.update(self._packed.named_tensors(prefix, owner))
        return dict(part for name, tensor in found.items() for part in unwrapped(name, tensor))

    def graph_tensors(self, graph: Graph, captured: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The graph's weights and state: constants as they were captured, and the rest its own."""
        own, found = self.tensors(), {}
        for group, types in (("weight", graph.module.weights), ("state", graph.module.states)):
            for number, row in enumerate(graph.file[f"{group}s"]):
                key, name = f"{group}.{number}", "".join(row["names"][:1])
                tensor = captured.get(key) if row["kind"] == "constant" else own.get(name)
                declared = types[number]
                if tensor is None or (tensor.dtype, [*map(str, tensor.shape)]) != (
                    declared.dtype,
                    declared.axes,
                ):
                    reason = (
                        f"the graph's {name or key} is not among the tensors of the model in eager"
                    )
                    raise Refusal(
                        reason, "have {model} make the same model each time", kind=Kind.MISMATCH
                    )
                # A buffer is copied, or a write of eager's that the graph lacks would reach both.
                found[key] = tensor.detach().clone() if row["kind"] == "buffer" else tensor
        return found

    def run(
        self,
        graph: Graph,
        call: Call,
        arguments: dict[str, Any],
        observer: contextlib.AbstractContextManager[Any] | None = None,
    ) -> Outcome:
        def states() -> dict[str, Tensor]:
            own = self.tensors()
            return {name: own[name] for name in named(graph, "states")}

        def function(arguments: dict[str, Any]) -> Any:
            with self._devices(), observer or contextlib.nullcontext():
                return find_target(self.model, call.overload.entry)(arguments)

        own = self.tensors() if call.has_gradients else {}
        parameters = {name: own[name] for name in named(graph, "weights", "trainable") if own}
        return python_outcome(call, arguments, function, states, parameters)
