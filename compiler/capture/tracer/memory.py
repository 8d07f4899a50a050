"""Functionalisation: reads and writes through views become operations on immutable values."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import sympy
import torch

from ..base.errors import Refusal, refuse, throw
from ..base.source_lines import Position, user_position
from ..base.tensor_kinds import check_dense
from ..ir.nodes import LateSize, Node, Region, Type, Value
from ..lowering import lower, views
from ..lowering.array import Array
from ..lowering.computed import ComputingBuilder
from ..lowering.gradients import varies, without_derivative
from ..lowering.registry import Op, aten
from ..model.weights import Inventory, Stored
from ..sizes.arithmetic import Condition, Size, plain
from ..sizes.oracle import OpenLoop, SizeOracle, refuse_stale
from ..sizes.symbols import MOST_LATE
from .layout import Layout, dense_strides
from .retained_values import Renaming, all_renamed, last_value, only_fixed, recomputed
from .tensors import MayAlias, Step, Storage, Traced, View, next_serial, wrap

# An operator, its arguments and keywords, and the place of the value among its results.
type Recipe = tuple[Op, Any, Any, int]


class Memory:
    def __init__(self, sizes: SizeOracle, inventory: Inventory) -> None:
        self.builder = builder = ComputingBuilder(sizes.needs_fixed)
        builder.decide = sizes.decide
        builder.knows = lambda condition: sizes.domain.proves(condition)
        builder.new_size = self.late_size
        self.sizes = sizes
        self.inventory = inventory
        # Stored tensors' first values. Their nodes join the function when it is finished.
        self.leaves: dict[Stored, Value] = {}
        self.roots: dict[Stored, View] = {}
        # Each write, with the value that it replaced.
        self.journal: list[tuple[Storage, Value]] = []
        # How PyTorch would compute each value, should Python ask for one that is constant.
        self.recipes: dict[Value, Recipe] = {}
        # The storages of tensor objects that became other views, as by `unsqueeze_`.
        self.rebound: list[Storage] = []
        # Clobbers at or after this serial are overlooked.
        self.as_of = math.inf
        # Copies of the constants that earlier calls left in Python state.
        self.prologue = Region()
        # The switches of fake quantizers whose values the prologue checks.
        self.fixed_switches: set[Stored] = set()
        # The symbol for each element that Python has taken from a tensor.
        self.elements: dict[tuple[Value, Any], sympy.Symbol] = {}
        # Whether Python may have the ints that tensors compute from sizes and constants.
        self.knows_size_tensors = False
        # The ranges of the computed ints that the program checks.
        self.checked_ranges: dict[sympy.Symbol, tuple[Any, Any]] = {}
        # Tensors over NumPy's memory, each with the copy that the program has of it.
        self.borrowed: list[tuple[torch.Tensor, Stored, Position | None]] = []
        # Those that an operator either aliased or copied, as its argument's strides decided.
        self.aliased_by_strides: set[Storage] = set()
        self._takes_either_rank = False
        self._written: set[Storage] = set()
        self._open_regions = [builder.current]
        # How many of the oracle's facts are older than each open region.
        self._older_facts = [0]
        # Detached aliases that were written with a gradient, which their storages do not keep.
        self._reattached: set[View] = set()
        self._real_views: dict[int, tuple[torch.Tensor, View]] = {}
        self.enter_loops()

    def enter_loops(self) -> None:
        self.sizes.enter_loops()
        self.builder.ranges.limits = self.sizes.domain.limits | self.checked_ranges

    def late_size(self, most: Size = MOST_LATE) -> LateSize:
        symbol = self.sizes.late_size(most)
        self.enter_loops()
        return self.sizes.late_range(symbol)

    def note(self, fact: Condition) -> None:
        """Something that holds from here to the end of the region."""
        if self.builder.current is self._open_regions[-1]:
            self.sizes.note(fact, is_lasting=len(self._open_regions) == 1)
            self.enter_loops()

    def is_open(self, region: Region) -> bool:
        return region in self._open_regions

    def enter_path(self, owner: OpenLoop, region: Region) -> None:
        """Until `leave_path`, nodes go to the region, and its owner answers for the sizes."""
        self.sizes.loops.append(owner)
        self.enter_loops()
        self.enter(region)

    def leave_path(self, region: Region) -> None:
        self.leave(region)
        self.sizes.loops.pop()
        self.enter_loops()

    def fresh(self, value: Value, layout: Layout | None = None) -> View:
        return View(Storage(value), (), value.type, layout or Layout(dense_strides(value.shape)))

    def tensor(self, view: View) -> Traced:
        for size in view.shape:
            is_compound = not isinstance(size, int | sympy.Symbol)
            if is_compound and not self.sizes.expressible(size):
                self.sizes.needs_fixed(size)
        return wrap(view, self.sizes)

    def checked(self, size: Any, last: Any, message: str) -> sympy.Symbol:
        """A computed int, under a symbol whose range is `0..last`. Outside that, the call fails."""
        self.builder.require(sympy.And(size >= 0, size <= last), message)
        symbol, value = self.sizes.computed_int(), Array.full(self.builder, size, torch.int64)
        self.builder.integers[symbol] = lambda: value
        self.checked_ranges[symbol] = self.builder.ranges.limits[symbol] = 0, plain(last)
        return symbol

    def advanced(self, seed: torch.Tensor) -> Value:
        """Takes the program's random state a step on, and returns it."""
        key = (Array.of(self.builder, self.value_of(seed)) + 1).value()
        self.write(self.view_of(seed), key)
        return key

    def new_tensor(self, value: Value) -> Traced:
        return self.tensor(self.fresh(value))

    def view_of(self, tensor: torch.Tensor) -> View:
        if isinstance(tensor, Traced):
            if tensor.traced_sizes is not self.sizes:
                self._adopt(tensor)
            if tensor.traced_view.may_be_scalar and not self._takes_either_rank:
                message = "squeeze() left one element, and with it no dimension; use squeeze(1)"
                if not self.sizes.truth(is_vector := sympy.Ne(tensor.traced_view.shape[0], 1)):
                    self.sizes.require(is_vector, message)
            return tensor.traced_view
        if id(tensor) not in self._real_views:
            with torch._C.DisableTorchFunction():
                self._real_views[id(tensor)] = tensor, self._view_of_real(tensor)
        return self._real_views[id(tensor)][1]

    @contextmanager
    def taking_either_rank(self) -> Iterator[None]:
        """Around code that passes `may_be_scalar` on, or does not depend on it."""
        outer, self._takes_either_rank = self._takes_either_rank, True
        try:
            yield
        finally:
            self._takes_either_rank = outer

    def _adopt(self, tensor: Traced) -> None:
        """Takes over a tensor that an earlier call cached, if every call computes it alike."""
        view = self.revived(tensor.traced_view, only_fixed) or refuse_stale("tensor")
        tensor.traced_view, tensor.traced_sizes = view, self.sizes

    def revived(self, old: View, rename: Renaming) -> View | None:
        """What an earlier trace's view holds, as a view of this one that nothing may write."""

        def leaf(serial: int) -> Value:
            stored = self.inventory.stored[serial]
            stored.value_taken_at.append(user_position())
            return self.leaf(stored)

        value = last_value(old)
        value = value and recomputed(value, self.prologue, leaf, rename)
        strides = all_renamed(old.layout.strides, rename)
        if value is None or strides is None:
            return None
        view = self.fresh(value, Layout(strides, old.layout.certain))
        view.storage.serial, view.storage.before_write = -1, lambda: refuse_stale("tensor")
        return view

    def value_of(self, tensor: torch.Tensor) -> Value:
        return self.read(self.view_of(tensor))

    def leaf(self, stored: Stored) -> Value:
        if stored not in self.leaves:
            node = Node("stored", sizes=(stored.serial,), origin=self.builder.origin)
            node.results = (Value(stored.type, node),)
            self.leaves[stored] = node.results[0]
            self.builder.varying[node.results[0]] = stored.is_trainable
        return self.leaves[stored]

    def _view_of_real(self, tensor: torch.Tensor) -> View:
        check_dense(tensor, self.inventory.names)
        if tensor.is_complex():
            with torch._C._DisableTorchDispatch():
                pairs = self._view_of_real(torch.view_as_real(tensor.detach().resolve_conj()))
            step = Step(aten.view_as_complex.default, (), Type(tensor.dtype, tensor.shape))
            return self.derive(pairs, step, Layout(tensor.stride()))
        stored = self.inventory.find(tensor)
        if stored not in self.roots:
            stored.first_used_at = stored.first_used_at or user_position()
            storage = Storage(self.leaf(stored), stored, serial=-1)
            self.roots[stored] = View(storage, (), stored.type, Layout(stored.tensor.stride()))
        root = self.roots[stored]
        if self.inventory.is_whole(stored, tensor):
            return root
        order = sorted(range(len(root.shape)), key=lambda axis: -root.layout.strides[axis])
        shape = [root.shape[axis] for axis in order]
        step = Step(aten.permute.default, (order,), Type(root.type.dtype, shape))
        ordered = self.derive(root, step, Layout(dense_strides(tuple(shape))))
        offset = tensor.storage_offset() - stored.tensor.storage_offset()
        placement = (list(tensor.shape), list(tensor.stride()), offset)
        step = Step(aten.as_strided.default, placement, Type(tensor.dtype, tensor.shape))
        return self.derive(ordered, step, Layout(tensor.stride()))

    def derive(self, parent: View, step: Step, layout: Layout, value: Value | None = None) -> View:
        """A view of `parent`, whose present value may be known already."""
        view = View(parent.storage, (*parent.steps, step), step.result, layout, parent)
        if value is not None:
            view.cache = parent.storage.value, value, self.builder.current
        return view

    def read(self, view: View) -> Value:
        self.check_unclobbered(view.storage)
        base = view.storage.value
        stale = []
        while view.parent is not None and not self._is_cached(view):
            stale.append(view)
            view = view.parent
        value = view.cache[1] if view.parent is not None and view.cache else base
        for view in reversed(stale):
            value = self.apply(view.steps[-1], value)
            if view in self._reattached:
                reason = "this line uses a detached tensor that was given a gradient in place"
                value = without_derivative(Array.of(self.builder, value), reason).value()
            view.cache = base, value, self.builder.current
        return value

    def _is_cached(self, view: View) -> bool:
        if view.cache is None:
            return False
        return view.cache[0] is view.storage.value and view.cache[2] in self._open_regions

    def apply(self, step: Step, base: Value) -> Value:
        if step.op is aten.index.Tensor:
            picked: Value = lower(self.builder, step.op, (base, *step.args), {}, step.result)
            return picked
        return self.read_view(step.op, base, step.args)

    def read_view(self, op: Op, base: Value, args: tuple[Any, ...]) -> Value:
        value = views.read(self.builder, op, (base, *args))
        if value is not base:
            self.recipes.setdefault(value, (op, (base, *args), {}, 0))
        return value

    def write(self, view: View, value: Value) -> None:
        """Gives the view a new value of its own type."""
        storage = view.storage
        if storage.before_write is not None:
            storage.before_write()
        while view.parent is not None:
            step, base = view.steps[-1], self.read(view.parent)
            if step.op is aten.detach.default and varies(self.builder, value):
                self._reattached.add(view)
            if step.op is aten.index.Tensor:
                arguments = (base, *step.args, value)
                value = lower(self.builder, aten.index_put.default, arguments, {}, base.type)
            else:
                value = views.write_back(self.builder, step.op, (base, *step.args), value)
            view = view.parent
        self.assign(storage, value)
        self._written.add(storage)
        if len(self._open_regions) == 1:
            storage.clobbers.clear()
        if storage.stored is not None:
            storage.stored.is_state = storage.stored.written_in_place = True
        self.clobber_aliases(storage)

    def has_written_by_strides(self) -> bool:
        """Whether a write reached memory that other strides would have shared otherwise."""
        reached = _reachable(self._written, lambda s: s.aliases + s.sources + s.choices, None)
        return not self.aliased_by_strides.isdisjoint(reached)

    def replace_stored(self, old: View, new: View) -> None:
        """`weight.data = new`. Unlike a write, it leaves the weight's earlier views alone."""
        value, earlier = self.read(new), old.storage
        if old.steps or earlier.stored is None:
            refuse("this line sets .data of a view of a weight or buffer", "use copy_()")
        earlier.stored.is_state = True
        old.storage = Storage(self.leaf(earlier.stored), earlier.stored, serial=-1)
        self.assign(old.storage, value)
        reason = "this line makes two tensors share their memory"
        self.relate(old.storage, new.storage, MayAlias(reason, user_position()))
        self.rebound.append(earlier)

    def assign(self, storage: Storage, value: Value) -> None:
        self.journal.append((storage, storage.value))
        storage.value = self.respelled(value, storage.value.type)

    def respelled(self, value: Value, wanted: Type) -> Value:
        """The value under a type that is equal in the domain."""
        return value if value.type == wanted else self.builder.emit("reshape", [value], wanted)

    def same_type(self, a: Type, b: Type) -> bool:
        if a.dtype != b.dtype or len(a.shape) != len(b.shape):
            return False
        pairs = zip(a.shape, b.shape, strict=True)
        return all(x == y or self.builder.proves(plain(sympy.Eq(x, y))) for x, y in pairs)

    def rewind(self, length: int) -> None:
        """Undoes the writes after the first `length`."""
        while len(self.journal) > length:
            storage, value = self.journal.pop()
            storage.value = value

    @contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        self.enter(region)
        try:
            yield
        finally:
            self.leave(region)

    def enter(self, region: Region) -> None:
        self._open_regions.append(region)
        self._older_facts.append(len(self.sizes.facts))
        self.builder.current = region

    def leave(self, region: Region) -> None:
        depth = self._open_regions.index(region)
        older = self._older_facts[depth]
        del self._open_regions[depth:], self._older_facts[depth:]
        self.builder.current = self._open_regions[-1]
        if len(self.sizes.facts) > older:
            del self.sizes.facts[older:]
            self.enter_loops()

    @staticmethod
    def relate(a: Storage, b: Storage, may_alias: MayAlias) -> None:
        a.aliases.append((b, may_alias))
        b.aliases.append((a, may_alias))

    @staticmethod
    def choose(choice: Storage, source: Storage, may_alias: MayAlias) -> None:
        choice.sources.append((source, may_alias))
        source.choices.append((choice, may_alias))

    @staticmethod
    def origins(storage: Storage) -> list[Storage]:
        """The storages whose memory this one may be, itself included."""
        return _reachable([storage], lambda each: each.aliases + each.sources, None)

    @staticmethod
    def clobber_aliases(written: Storage) -> None:
        now = next_serial()
        for links, goes_up in ((written.aliases + written.sources, True), (written.choices, False)):
            for first, may_alias in links:
                same = (
                    _reachable([first], lambda s: s.aliases + s.sources, written)
                    if goes_up
                    else [first]
                )
                for storage in _reachable(same, lambda s: s.aliases + s.choices, written):
                    storage.clobbers.setdefault(may_alias, now)

    def check_unclobbered(self, storage: Storage) -> None:
        for clobber in [clobber for clobber, time in storage.clobbers.items() if time < self.as_of]:
            if clobber.is_shared is None or clobber.is_shared():
                reason = f"{clobber.reason}, and then one is changed in place and the other is used"
                throw(Refusal(reason, "add .clone() here to make it a copy", clobber.position))


def _reachable(
    starts: Iterable[Storage],
    links: Callable[[Storage], list[tuple[Storage, MayAlias]]],
    barrier: Storage | None,
) -> list[Storage]:
    found, seen = list(starts), {barrier, *starts}
    for storage in found:
        for other, _ in links(storage):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
