"""The running statistics of batch and instance norms in training mode."""

from typing import Any

from ..lowering.array import Array
from ..lowering.gradients import detached
from ..lowering.moments import mean_and_variance
from ..lowering.scalars import as_array
from ..sizes.arithmetic import product
from .memory import Memory


def update_statistics(memory: Memory, given: dict[str, Any], per_instance: bool) -> None:
    """`given` holds the operator's arguments by name."""
    builder = memory.builder
    source = Array.of(builder, memory.value_of(given["input"]))
    if source.count == 0:
        return
    x = source.widen()
    axes = [*([] if per_instance else [0]), *range(2, x.rank)]
    count = x.filled(product(x.shape[axis] for axis in axes))
    # As in eager, the deviations are from the mean as it is rounded.
    mean, _ = mean_and_variance(x, axes, x.dtype != source.dtype)
    variance = ((x - mean) * (x - mean)).mean(axes) * (count / (count - 1))
    momentum = as_array(builder, memory.sizes.operand(given["momentum"]), x.dtype)
    for name, statistic in (("running_mean", mean), ("running_var", variance)):
        view = memory.view_of(given[name])
        old = Array.of(builder, memory.read(view)).cast(x.dtype)
        new = detached(statistic).mean([0]).reshape(old.shape) * momentum + old * (1 - momentum)
        memory.write(view, (count > 0).select(new, old).cast(view.type.dtype).value())
