"""What it means to agree with eager PyTorch."""

import copy
import dataclasses

import torch
from torch.utils import _pytree as pytree

# Of two orders of one sum, each is as likely to round worse than the other.
ERROR_RATIO = 2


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
                wide = _by_name(_in_double(eager), names)
                exact = exact or tensors_in(wide(*_map_floats(torch.Tensor.double, inputs)))
            except (RuntimeError, TypeError):
                raise error from None
            if not _is_as_accurate(ours, theirs, exact[number].double()):
                raise


def _is_as_accurate(ours, eager, exact):
    rtol, atol = torch.testing._comparison.default_tolerances(ours)
    eager_error = (eager.double() - exact).abs().nan_to_num(0, 0).max().item()
    ours, allowed = ours.double(), max(atol, ERROR_RATIO * eager_error)
    near_eager = torch.isclose(ours, eager.double(), rtol, atol, equal_nan=True)
    return bool((near_eager | torch.isclose(ours, exact, rtol, allowed, equal_nan=True)).all())


def assert_same_zeros(actual, expected):
    for ours, eager in zip(actual, expected, strict=True):
        if eager.is_floating_point():
            flipped = (ours == 0) & (eager == 0) & (ours.signbit() != eager.signbit())
            assert not flipped.any(), f"zeros of the wrong sign at {flipped.nonzero().tolist()[:4]}"
