"""A call of each operator of the Core ATen set, as a sample."""

import contextlib
import functools

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .samples import database_samples, make_sample, operators
from .sweep import Verdict, interpret, mistakes_in

aten = torch.ops.aten
_CALLS_OF_EACH = 2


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
        is_trivial = (
            op is not aten._local_scalar_dense.default and tensors and tensors[0].numel() < 2
        )
        if len(kept) < _CALLS_OF_EACH and not is_trivial:
            function = _DEFINED_PARTS.get(op, op)
            kept += filter(None, [make_sample(str(op), str(op), function, (args, kwargs))])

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
        for _, given in zip(range(8), database_samples(op, dtype, wants_gradient), strict=False):
            with recorder, contextlib.suppress(RuntimeError, AssertionError):
                result = op(given.input, *given.args, **given.kwargs)
                if isinstance(result, torch.Tensor) and result.requires_grad:
                    result.backward(torch.rand(result.shape))


def _written_calls():
    """Calls of operators that the database's samples do not reach as they are."""
    x, n, channel = torch.randn(2, 3, 4, 6), torch.arange(1, 7), torch.rand(3)
    norm = x, channel, channel + 1
    return [
        (aten._local_scalar_dense.default, torch.tensor(1.5)),
        (aten._native_batch_norm_legit.default, *norm, channel, channel, False, 0.1, 1e-5),
        (aten._native_batch_norm_legit.no_stats, *norm, True, 0.1, 1e-5),
        (aten._native_batch_norm_legit_no_training.default, *norm, channel, channel, 0.1, 1e-5),
        (aten.adaptive_avg_pool1d.default, x[0], [4]),
        (aten.avg_pool1d.default, x[0], [3], [2], [1]),
        *((op.Scalar, n, 5) for op in (aten.bitwise_and, aten.bitwise_or, aten.bitwise_xor)),
        (aten.col2im.default, x[0].mT[:, :4].clone(), [2, 5], [2, 2], [1, 1], [0, 0], [1, 1]),
        (aten.copy.default, x, n),
        (aten.div.Scalar_mode, x, 0.3, "floor"),
        (aten.fmod.Scalar, x, 0.3),
        (aten.ge.Scalar, x, 0.3),
        (aten.masked_scatter.default, x, x > 0, x * 2),
        (aten.native_dropout.default, x, 0.5, False),
        (aten.pow.Scalar, 2.0, x),
        # Enough numbers that a wrong distribution shows.
        *((op.default, [50, 40]) for op in (aten.rand, aten.randn)),
        (aten.randperm.default, 200),
        (aten.reflection_pad3d.default, x, [1, 2, 0, 1, 2, 1]),
        (aten.replication_pad3d.default, x, [1, 2, 0, 1, 2, 1]),
        (aten.scatter.value, x[0, 0], 1, n[None, :3], 2.0),
        (aten.sym_is_contiguous.default, x),
        (aten.sym_numel.default, x),
        (aten.sym_size.int, x, 1),
        (aten.sym_storage_offset.default, x),
        (aten.sym_stride.int, x, 1),
        (aten.upsample_bilinear2d.vec, x, [5, 9], False, None),
        (aten.upsample_nearest2d.vec, x, None, [2.0, 1.5]),
        (aten.var.dim, x, [1]),
    ]


# These leave some of their results undefined, or write to an argument.
_DEFINED_PARTS = {
    aten._embedding_bag.default: lambda *args: aten._embedding_bag(*args)[0],
    aten.empty.memory_format: lambda size, **_: aten.empty.memory_format(size).fill_(1),
    aten.empty_strided.default: lambda x: aten.empty_strided([2, 3], [1, 2]).copy_(x),
    aten.atan2.out: lambda x: aten.atan2.out(x, x + 1, out=torch.zeros_like(x)),
    aten.resize_.default: lambda x: aten.resize_(x.clone(), [3, 2]),
}


def _core_samples():
    """Each operator's samples."""
    torch.manual_seed(0)
    recorder = _Recorder()
    for op, *args in _written_calls():
        positional = sum(not formal.kwarg_only for formal in op._schema.arguments)
        names = [formal.name for formal in op._schema.arguments[positional:]]
        recorder.add(op, args[:positional], dict(zip(names, args[positional:], strict=False)))
    for op in (aten.empty_strided.default, aten.atan2.out, aten.resize_.default):
        recorder.add(op, [torch.randn(2, 3)], {})
    _record_database(recorder)
    return {op: recorder.samples.get(op, []) for op in core_operators()}


def missing_operators():
    """Those of which no sample compiles without LibTorch. No sample may be wrong."""
    missing = []
    for op, samples in _core_samples().items():
        outcomes = [interpret(sample) for sample in samples]
        assert not (mistakes := mistakes_in(outcomes)), "\n".join(mistakes)
        if not any(outcome.verdict is Verdict.RIGHT for outcome in outcomes):
            missing.append(str(op).removeprefix("aten."))
    return missing
