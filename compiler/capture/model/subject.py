"""The model under capture: its methods, its tensors and its Python state."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ..base.context import user_files
from ..base.introspection import instance_dict, is_a
from ..base.tensor_kinds import is_dense
from ..heap.library_watch import LibraryWatch
from ..heap.snapshots import Snapshot
from ..ir.libtorch_uses import Use
from .cases import Case
from .entries import Entry
from .module_root import root_module
from .signatures import Target, find_target
from .weights import Inventory

RANDOM_STATE = "Python's random state"
SEED_NAME = "ingot.seed"


class Subject:
    def __init__(self, model: Any, trains: bool = False, max_state_length: int = 0) -> None:
        self.model = model
        self.root = root_module(model)
        self.inventory = Inventory(self.root)
        # The state of the random generator. Only a program that draws from it stores it.
        self.seed = torch.zeros(1, dtype=torch.int64, device="cpu")
        self.inventory.find(self.seed).names.append(SEED_NAME)
        self.trains = trains
        # Unless it is 0, attributes may change their shapes. See search/growing_state.py.
        self.max_state_length = max_state_length
        if trains:
            for stored in self.inventory.registered:
                stored.is_trainable = stored.kind == "parameter" and stored.tensor.requires_grad
        self.module_names = {id(module): name for name, module in self.root.named_modules()}
        # The operators that cannot be compiled, and where they are used.
        self.unsupported: list[Use] = []
        self.libraries = LibraryWatch()
        self.snapshot = self.look()
        # Whether a trace changed something that cannot be put back.
        self.is_spoiled = False
        # What eager needs in order to run it. See verify/reference.py.
        self.names_cuda = self.needs_dynamo = False

    def look(self) -> Snapshot:
        """The Python state as it is now."""
        sources = [m for m in list(sys.modules.values()) if _file_of(m) in user_files()]
        generators = [random.random, getattr(sys.modules.get("numpy.random"), "random", None)]
        roots: list[tuple[str, Any]] = [
            ("self", self.model),
            ("os.environ", os.environ),
            *(("", module) for module in sources),
        ]
        roots += [(RANDOM_STATE, generator) for generator in generators]
        return self.libraries.snapshot(roots)

    def target(self, case: Case) -> Target:
        return find_target(self.model, Entry(case.name, case.arguments))

    def forget_cached_tensors(self) -> None:
        """Lets the next run start as the first did. What a full cache does is checked later."""
        self.libraries.saw_hidden_state |= self.snapshot.empty_tensor_caches()

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Undoes what a run on real tensors does to the model."""
        known = self.inventory.stored
        changing = {id(s.tensor): s.tensor for s in known if s.is_state or s.kind != "parameter"}
        # Eager may write to a tensor that no trace has met.
        reached = (item for item in self.snapshot.seen.values() if type(item) is torch.Tensor)
        others = [x for x in reached if id(x) not in changing and is_dense(x) and x.is_cpu]
        versions = {id(x): x._version for x in others if not x.is_inference()}
        changing |= {id(x): x for x in others if id(x) in versions}
        saved = [(x, x.data, x.detach().clone()) for x in changing.values()]
        self.forget_cached_tensors()
        try:
            yield
        finally:
            self.snapshot.empty_tensor_caches()
            self.snapshot.restore()
            for tensor, data, value in saved:
                tensor.data = data
                # One that nothing wrote may lie in memory that cannot be written.
                is_unwritten = id(tensor) in versions and versions[id(tensor)] == tensor._version
                if is_unwritten and torch.equal(data, value):
                    continue
                if 0 not in data.stride() or data.numel() <= 1:
                    data.copy_(value)


def _file_of(module: Any) -> Any:
    return (instance_dict(module) or {}).get("__file__") if is_a(module, type(sys)) else None
