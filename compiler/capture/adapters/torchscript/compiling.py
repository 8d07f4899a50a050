"""`torch.jit.script`, `trace`, `load` and `freeze` inside an entry. They run outside the tracer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ...base.context import activated, active, is_tracing
from ...base.errors import refuse
from ...base.patching import Patch, patched
from ...base.structure import map_nested
from ...model.weights import storage_key
from ...tracer.known_values import known_tensor
from ...tracer.memory import Memory
from ...tracer.tensors import Traced

type Function = Callable[..., Any]

_C: Any = torch._C
_REMEDY = "do that in the function that makes the model"


def _tensors_of(module: Any) -> list[torch.Tensor]:
    items = _C._jit_debug_module_iterators(module)["named_attributes_r"]
    return [item for _, item in items if isinstance(item, torch.Tensor)]


def _example(item: Any) -> Any:
    if not isinstance(item, Traced):
        return item
    memory = active(Memory)
    known = known_tensor(memory, memory.value_of(item))
    if known is None:
        refuse("this line traces with an example that depends on the entry's arguments", _REMEDY)
    return known


class _Compilers:
    """`originals` undo the patches that TorchScript's compiler must not see."""

    def __init__(self, originals: Sequence[Patch]) -> None:
        self.originals = list(originals)

    @contextmanager
    def _untraced(self) -> Iterator[None]:
        stored = active(Memory).inventory.stored if is_tracing() else []
        with (
            patched(self.originals),
            activated(),
            torch._C.DisableTorchFunction(),
            _disable_current_modes(),
        ):
            versions = [each.tensor._version for each in stored]
            yield
            for each, version in zip(stored, versions, strict=True):
                if each.tensor._version != version:
                    refuse(f"this line traces code that changes {each.name}", _REMEDY)

    def running_it(self, original: Function) -> Function:
        def run(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = map_nested(_example, (args, kwargs))
            with self._untraced():
                return original(*args, **kwargs)

        return run

    def scripting(self, original: Function) -> Function:
        def script(obj: Any, optimize: Any = None, _frames_up: int = 0, **options: Any) -> Any:
            with self._untraced():
                # A class finds its names in the caller's frame.
                return original(obj, optimize, _frames_up + 1, **options)

        return script

    def loading(self, original: Function) -> Function:
        def load(*args: Any, **kwargs: Any) -> Any:
            module = self.running_it(original)(*args, **kwargs)
            # In eager each call has its own copy, where the program would keep state.
            for tensor in _tensors_of(module) if is_tracing() else ():
                active(Memory).view_of(tensor).storage.before_write = lambda: refuse(
                    "this line changes a tensor of a module that the entry loads", _REMEDY
                )
            return module

        return load

    def copying(self, original: Function) -> Function:
        def copy(module: Any, *args: Any, **kwargs: Any) -> Any:
            weights = active(Memory).inventory.registered if is_tracing() else []
            with self._untraced():
                copied = set(map(storage_key, _tensors_of(module)))
                for stored in weights:
                    if storage_key(stored.tensor) in copied:
                        reason = f"this line freezes or saves {stored.name}, which may change"
                        refuse(reason, _REMEDY)
                return original(module, *args, **kwargs)

        return copy


def compiler_patches(others: Sequence[Patch]) -> list[Patch]:
    """`others` are all the other patches that are about to be applied."""
    wrappers: list[tuple[Any, str, Callable[[_Compilers, Function], Function]]] = [
        (torch.jit._script, "_script_impl", _Compilers.scripting),
        (torch.jit._trace, "_trace_impl", _Compilers.running_it),
        (_C, "_jit_pass_optimize_frozen_graph", _Compilers.running_it),
        (_C, "import_ir_module", _Compilers.loading),
        (_C, "import_ir_module_from_buffer", _Compilers.loading),
        (_C, "_freeze_module", _Compilers.copying),
        (_C.ScriptModule, "save", _Compilers.copying),
        (_C.ScriptModule, "save_to_buffer", _Compilers.copying),
    ]
    # PyTorch 2.16 no longer has TorchScript's public names.
    if hasattr(torch.jit, "trace_module"):
        wrappers.append((torch.jit, "trace_module", _Compilers.running_it))
    places = [(owner, name) for owner, name, _ in (*others, *wrappers)]
    compilers = _Compilers([(owner, name, getattr(owner, name)) for owner, name in places])
    return [(owner, name, wrap(compilers, getattr(owner, name))) for owner, name, wrap in wrappers]
