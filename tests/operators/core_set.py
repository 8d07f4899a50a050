"""A call of each operator of the Core ATen set, as a sample."""

import contextlib
import functools

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .samples import make_sample, operators

aten = torch.ops.aten
_CALLS_OF_EACH = 3


@functools.cache
def core_operators():
    names = (name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    parts = (name.removeprefix("aten::").partition(".") for name in sorted(names))
    found = (getattr(getattr(aten, name), overload or "default") for name, _, overload in parts)
    return [op for op in found if torch.Tag.core in op.tags]


class _Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.samples = {}

    def add(self, op, args, kwargs):
        kept = self.samples.setdefault(op, [])
        tensors = [x for x in args if isinstance(x, torch.Tensor)]
        if len(kept) < _CALLS_OF_EACH and all(x.numel() > 1 for x in tensors[:1]):
            kept += filter(None, [make_sample(str(op), str(op), op, (args, kwargs))])

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if torch.Tag.core in op.tags:
            self.add(op, args, kwargs or {})
        return op(*args, **(kwargs or {}))


def _record_database(recorder):
    """The calls that OpInfo's samples and their gradients make."""
    for op in operators().values():
        supported = op.supported_dtypes("cpu")
        dtype = next((d for d in (torch.float32, torch.int64) if d in supported), None)
        if dtype is None or op.name.startswith(("linalg", "special", "masked", "signal")):
            continue
        wants_gradient = op.name.startswith("nn.") and op.supports_autograd
        wants_gradient = wants_gradient and dtype.is_floating_point
        for _, given in zip(range(8), op.sample_inputs("cpu", dtype, wants_gradient), strict=False):
            with recorder, contextlib.suppress(RuntimeError, AssertionError):
                result = op(given.input, *given.args, **given.kwargs)
                if isinstance(result, torch.Tensor) and result.requires_grad:
                    result.backward(torch.rand(result.shape))


def _written_calls():
    """Calls of operators that Python's functions do not reach as they are."""
    x, n = torch.randn(2, 3, 4, 6), torch.arange(1, 7)
    return []


@functools.cache
def core_samples():
    """Each operator's samples."""
    torch.manual_seed(0)
    recorder = _Recorder()
    _record_database(recorder)
    for op, *args in _written_calls():
        recorder.add(op, tuple(args), {})
    return {op: recorder.samples.get(op, []) for op in core_operators()}
