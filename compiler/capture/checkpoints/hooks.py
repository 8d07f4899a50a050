"""What a model's `load_state_dict` does beyond copying tensors by name."""

import types
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, override

import torch
from torch.nn import Module
from torch.overrides import TorchFunctionMode

from ..base.forking import Crashed, forked
from ..base.tensor_kinds import is_wrapper
from ..heap.snapshots import Snapshot
from ..model.packed_weights import packed_attributes

# The runtime does what these do.
_PLAIN_LOADERS = (
    Module._load_from_state_dict,
    torch.nn.BatchNorm1d._load_from_state_dict,
    torch.nn.InstanceNorm1d._load_from_state_dict,
)
_ASKS_FOR_NO_VALUE = {
    *("shape", "size", "dim", "ndim", "numel", "dtype", "device", "is_meta", "requires_grad"),
    "_set_grad_enabled",
}


def _wrappers(root: Module) -> list[torch.Tensor]:
    return [tensor for tensor in (*root.parameters(), *root.buffers()) if is_wrapper(tensor)]


def has_inner_weights(root: Module) -> bool:
    """Whether its state dict has objects, such as quantized weights, where a program has parts."""
    return bool(_wrappers(root)) or any(map(packed_attributes, root.modules()))


def _hooks(root: Module) -> Iterator[str]:
    def is_own(module: Module, name: str, *plain: Callable[..., Any]) -> bool:
        method = getattr(module, name)
        return getattr(method, "__func__", method) not in plain

    if is_own(root, "load_state_dict", Module.load_state_dict):
        yield f"{type(root).__name__}.load_state_dict"
    for path, module in root.named_modules():
        kind = type(module).__name__
        if is_own(module, "set_extra_state", Module.set_extra_state):
            yield f"{kind}.set_extra_state"
        if is_own(module, "_load_from_state_dict", *_PLAIN_LOADERS):
            yield f"{kind}._load_from_state_dict"
        if module._load_state_dict_pre_hooks or module._load_state_dict_post_hooks:
            yield f"a load hook of {path or kind}"
    yield from (f"{type(tensor).__name__}.copy_" for tensor in _wrappers(root))


def load_hook(root: Module) -> str | None:
    """Names the first Python of the model's own that loading would run."""
    return next(_hooks(root), None)


class _Computes(BaseException):
    """No handler of the hook's is to catch it."""


class _Copies(TorchFunctionMode):
    """Notes copies without making them, and stops at any other use of a value."""

    def __init__(self) -> None:
        super().__init__()
        self.pairs: set[tuple[int, int]] = set()

    @override
    def __torch_function__(
        self,
        func: Callable[..., Any],
        kinds: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func is torch.Tensor.copy_:
            self.pairs.add((id(args[0]), id(args[1])))
            return args[0]
        is_getter = isinstance(func, types.MethodWrapperType) and func.__name__ == "__get__"
        named: Any = getattr(func, "__self__") if is_getter else func  # noqa: B009
        if getattr(named, "__name__", "") not in _ASKS_FOR_NO_VALUE:
            raise _Computes
        return func(*args, **(kwargs or {}))


def _only_copies(root: Module) -> bool:
    own, snapshot = root.state_dict(keep_vars=True), Snapshot([("self", root)])
    for with_versions in (True, False):
        given = OrderedDict((name, torch.empty_like(tensor)) for name, tensor in own.items())
        if with_versions:
            vars(given).update(vars(own))
        with _Copies() as copies:
            root.load_state_dict(given)
        if copies.pairs != {(id(own[name]), id(given[name])) for name in own}:
            return False
    return not snapshot.changes() and snapshot.lasting_change() is None


def hook_computes(root: Module) -> bool:
    """False only if, given tensors under the model's own names, its hooks just copy them."""

    def only_copies() -> bool:
        try:
            return _only_copies(root)
        except (_Computes, Exception):
            return False

    if has_inner_weights(root) or any(hook.endswith("set_extra_state") for hook in _hooks(root)):
        return True
    try:
        return not forked(only_copies)
    except Crashed:
        return True
