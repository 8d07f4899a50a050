"""The real tensors that a model holds: each stored once, under all of its names."""

import copy
import functools
import hashlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ..base.errors import Kind, Refusal
from ..base.source_lines import Position, defined_at
from ..base.tensor_kinds import is_dense, unwrapped
from ..ir.nodes import DTYPE_NAMES, Type
from .packed_weights import PackedWeights
from .tensor_files import tensor_bytes

OBSERVER_SWITCH = "observer_enabled"


@dataclass(eq=False)
class Stored:
    """`kind` is the graph file's. `serial` identifies it until the graph numbers it."""

    tensor: torch.Tensor
    kind: str
    serial: int
    names: list[str] = field(default_factory=list)
    # How the user's code spells it, if that is none of the names.
    label: str = "a tensor"
    first_used_at: Position | None = None
    is_state: bool = False
    written_in_place: bool = False
    is_trainable: bool = False
    # Where Python code took its value, which is sound only if nothing ever changes it.
    value_taken_at: list[Position | None] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.names[0] if self.names else self.label

    @property
    def is_switch(self) -> bool:
        """Whether it turns a part of a fake quantizer on or off. Python may have its value."""
        is_flag = self.kind == "buffer" and self.tensor.numel() == 1
        return is_flag and self.name.rpartition(".")[2] in (OBSERVER_SWITCH, "fake_quant_enabled")

    @property
    def type(self) -> Type:
        return Type(self.tensor.dtype, self.tensor.shape)

    @property
    def identity(self) -> Any:
        """Equal for nameless constants that have the same value."""
        is_literal = self.kind == "constant" and not self.is_state and not self.names
        return (self.type, self.digest) if is_literal else self

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(tensor_bytes(self.tensor)).hexdigest()


def _usage(stored: Stored) -> dict[str, Any]:
    names = ("label", "first_used_at", "is_state", "written_in_place", "value_taken_at")
    return {name: copy.copy(getattr(stored, name)) for name in names}


class Notes(NamedTuple):
    usages: list[dict[str, Any]]
    joined: list[tuple[Stored, Stored]]


def storage_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _placement(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.dtype, tensor.storage_offset(), tuple(tensor.shape), tensor.stride()


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    """The bytes of its storage, from the first that it uses to just past the last."""
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    count = 1 + sum((size - 1) * stride for size, stride in axes) if tensor.numel() else 0
    start = int(tensor.storage_offset()) * tensor.element_size()
    return start, start + count * tensor.element_size()


def _covers(whole: torch.Tensor, part: torch.Tensor) -> bool:
    (start, end), (first, last) = _span(whole), _span(part)
    axes = zip(whole.shape, whole.stride(), strict=True)
    dense = end - start == whole.nbytes and all(stride or size == 1 for size, stride in axes)
    return dense and whole.dtype == part.dtype and start <= first < last <= end


class Inventory:
    def __init__(self, module: torch.nn.Module | None) -> None:
        self.root = module if module is not None else torch.nn.Module()
        self.stored: list[Stored] = []
        # Pairs that an entry makes one tensor, as by `self.previous = self.current`.
        self.joined: list[tuple[Stored, Stored]] = []
        self._by_storage: dict[int, list[Stored]] = {}
        self.packed = PackedWeights()
        whole = _named_tensors(self.root, self.packed)
        named = [(*part, kind) for name, x, kind in whole for part in unwrapped(name, x)]
        # By id, for messages. A tensor that cannot be stored is refused only if an entry uses it.
        self.names = {id(tensor): name for name, tensor, _ in whole + named}
        saved = [name for name, _, kind in named if kind != "constant"]
        named = [row for row in named if is_dense(row[1]) and row[1].dtype in DTYPE_NAMES]
        # The largest come first, so that their views are found inside them.
        for _, tensor, kind in sorted(
            named, key=lambda row: (row[2] == "constant", -row[1].nbytes)
        ):
            self.find(tensor, kind)
        order: dict[Stored, None] = {}
        for name, tensor, _ in named:
            stored = self.find(tensor)
            order[stored] = None
            if self.is_whole(stored, tensor):
                stored.names.append(name)
        self.registered = list(order)
        stored_names = {name for stored in order for name in stored.names}
        self.ignored_names = [name for name in saved if name not in stored_names]

    def find(self, tensor: torch.Tensor, kind: str = "constant") -> Stored:
        """The stored tensor that is, or that contains, this one."""
        siblings = self._by_storage.setdefault(storage_key(tensor), [])
        for stored in siblings:
            if self.is_whole(stored, tensor) or _covers(stored.tensor, tensor):
                return stored
        siblings.append(self.add(tensor, kind))
        return siblings[-1]

    def add(self, tensor: torch.Tensor, kind: str = "constant") -> Stored:
        self.stored.append(Stored(tensor, kind, len(self.stored)))
        return self.stored[-1]

    def notes(self) -> Notes:
        """What traces have recorded about the tensors so far."""
        return Notes([_usage(stored) for stored in self.stored], list(self.joined))

    def restore(self, notes: Notes) -> None:
        for stored in self.stored:
            is_known = stored.serial < len(notes.usages)
            usage = (
                notes.usages[stored.serial] if is_known else _usage(Stored(stored.tensor, "", 0))
            )
            vars(stored).update({name: copy.copy(item) for name, item in usage.items()})
        self.joined[:] = notes.joined

    @staticmethod
    def is_whole(stored: Stored, tensor: torch.Tensor) -> bool:
        return _placement(stored.tensor) == _placement(tensor)

    def check_state(self) -> None:
        """Refuses state that would not change as eager's does."""
        for a, b in self.joined:
            if a.written_in_place or b.written_in_place:
                raise Refusal(
                    f"an entry makes {a.name} share memory with {b.name}, and writes to one",
                    "assign a clone() of it",
                    a.first_used_at,
                    kind=Kind.STATE,
                )
        for siblings in self._by_storage.values():
            for stored in (stored for stored in siblings if stored.is_state):
                name = stored.name
                if stored.value_taken_at:
                    raise Refusal(
                        f"Python uses the value of {name}, which changes between calls",
                        "keep the value in tensors: torch.where, index_copy_ and index_select",
                        stored.value_taken_at[0],
                        kind=Kind.STATE,
                    )
                start, end = _span(stored.tensor)
                spans = [_span(other.tensor) for other in siblings if other is not stored]
                if any(first < end and start < last for first, last in spans):
                    raise Refusal(
                        f"an entry changes {name}, which overlaps another tensor in memory",
                        "register the whole of that memory as one buffer, or clone the parts",
                        stored.first_used_at,
                        kind=Kind.STATE,
                    )


def _check_no_cycle(root: torch.nn.Module) -> None:
    """Its tensors would have endless names. PyTorch's own `state_dict` fails on it too."""
    ancestors: dict[str, set[int]] = {}
    for name, module in root.named_modules(remove_duplicate=False):
        above = ancestors[name.rpartition(".")[0]] if name else set()
        if id(module) in above:
            raise Refusal(
                f"the submodule {name} is a module that contains it",
                "hold it in a list, as in `self.parent = [parent]`, so that it is no submodule",
                defined_at(root),
                Kind.MODEL_ERROR,
            )
        ancestors[name] = above | {id(module)}


def _named_tensors(
    module: torch.nn.Module, packed: PackedWeights
) -> list[tuple[str, torch.Tensor, str]]:
    _check_no_cycle(module)
    found: list[tuple[str, torch.Tensor, str]] = []
    for prefix, owner in module.named_modules(remove_duplicate=False):
        for name, tensor in [*owner._parameters.items(), *owner._buffers.items()]:
            path = f"{prefix}.{name}".lstrip(".")
            if tensor is None:
                continue
            kind = "parameter" if name in owner._parameters else "buffer"
            lasting = name not in owner._non_persistent_buffers_set
            found.append((path, tensor, kind if lasting else "constant"))
        found += [(*part, "parameter") for part in packed.named_tensors(prefix, owner)]
    return found
