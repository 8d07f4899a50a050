"""What it means to agree with eager PyTorch."""

import copy
import dataclasses

import torch
from torch.utils import _pytree as pytree

# Of two orders of one sum, each is as likely to round worse than the other.
ERROR_RATIO = 2
# Eager's error on a single input is a matter of luck, so it is the largest over this many.
ERROR_TRIALS = 8


def tensors_in(result):
    """The tensors and numbers of a nested result, as a flat list of tensors."""
    found = []
    for leaf in pytree.tree_leaves(result):
        if dataclasses.is_dataclass(leaf):
            found += tensors_in(list(vars(leaf).values()))
        elif isinstance(leaf, float):
            found.append(torch.tensor(leaf, dtype=torch.float64))
        elif leaf is not None:
            found.append(torch.as_tensor(leaf).detach())
    return found


def _map_floats(function, inputs):
    def mapped(x):
        return function(x) if x.is_floating_point() else x.clone()

    return pytree.tree_map_only(torch.Tensor, mapped, list(inputs))


def _in_double(eager):
    owner = getattr(eager, "__self__", eager)
    if not isinstance(owner, torch.nn.Module):
        return eager
    wide = copy.deepcopy(owner).double()
    return wide if owner is eager else getattr(wide, eager.__name__)


def _by_name(eager, names):
    return (lambda *inputs: eager(**dict(zip(names, inputs, strict=True)))) if names else eager


def _exact_and_errors(eager, wide, inputs):
    """Eager's results in float64, and its own largest error in each, on inputs close to these."""
    exact, errors = None, []
    for trial in range(ERROR_TRIALS):
        near = _map_floats(lambda x, n=trial: x * (1 + 3 * n * torch.finfo(x.dtype).eps), inputs)
        truth = tensors_in(wide(*_map_floats(torch.Tensor.double, near)))
        exact = exact or truth
        pairs = zip(tensors_in(eager(*near)), truth, strict=True)
        misses = [(a.double() - b.double()).abs().nan_to_num(0, 0).flatten() for a, b in pairs]
        errors.append([max(miss.max().item() if len(miss) else 0, 0) for miss in misses])
    return exact, [max(column) for column in zip(*errors, strict=True)]


@torch.no_grad()
def assert_agree(actual, eager, inputs, names=()):
    """Each result is within `torch.testing`'s tolerance of `eager(*inputs)`, or as accurate as it.

    Accuracy is measured against eager in float64. `eager` must keep no state between calls. With
    `names`, it takes the inputs as keywords.
    """
    narrow = _by_name(eager, names)
    actual, expected = tensors_in(actual), tensors_in(narrow(*_map_floats(torch.clone, inputs)))
    assert len(actual) == len(expected), f"{len(actual)} results in place of {len(expected)}"
    exact = None
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        try:
            torch.testing.assert_close(ours, theirs, equal_nan=True)
        except AssertionError as error:
            error.add_note(f"in result {number}")
            if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
                raise
            if not ours.is_floating_point():
                raise
            try:
                exact = exact or _exact_and_errors(
                    narrow, _by_name(_in_double(eager), names), inputs
                )
            except (RuntimeError, TypeError):
                raise error from None
            if not _is_as_accurate(ours, theirs, exact[0][number].double(), exact[1][number]):
                raise


def _is_as_accurate(ours, eager, exact, eager_error):
    rtol, atol = torch.testing._comparison.default_tolerances(ours)
    ours, allowed = ours.double(), max(atol, ERROR_RATIO * eager_error)
    near_eager = torch.isclose(ours, eager.double(), rtol, atol, equal_nan=True)
    return bool((near_eager | torch.isclose(ours, exact, rtol, allowed, equal_nan=True)).all())


def assert_same_zeros(actual, expected):
    for ours, eager in zip(actual, expected, strict=True):
        if eager.is_floating_point():
            flipped = (ours == 0) & (eager == 0) & (ours.signbit() != eager.signbit())
            assert not flipped.any(), f"zeros of the wrong sign at {flipped.nonzero().tolist()[:4]}"
