"""Whether a program's results are eager's: within PyTorch's tolerance, or as accurate."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch

from ..python_state import Snapshot
from ..structure import children, path_name, rebuilt

# Of two orders of one sum, each is as likely to round worse than the other.
ERROR_RATIO = 2
# Eager's error on one input is a matter of luck, so it is the largest over this many close ones.
_TRIALS = 4

type Call = Callable[[Any, dict[str, Any]], Any]


def by_path(item: Any, path: tuple[Any, ...] = ()) -> dict[tuple[Any, ...], Any]:
    parts = children(item)
    if parts is None:
        return {path: item}
    return {p: leaf for key, part in parts for p, leaf in by_path(part, (*path, key)).items()}


def copied(item: Any, change: Callable[[torch.Tensor], torch.Tensor] = torch.clone) -> Any:
    def leaf(path: tuple[Any, ...], x: Any) -> Any:
        return (change if x.is_floating_point() else torch.clone)(x) if torch.is_tensor(x) else x

    return rebuilt(item, leaf, ("a value",))


class Judge:
    """`model` and `arguments` are as they were before the call. `call` gives what is compared."""

    def __init__(self, call: Call, model: Any, arguments: dict[str, Any]) -> None:
        self.call, self.model, self.arguments = call, model, arguments
        self._exact: dict[tuple[Any, ...], Any] | None = None
        self._errors: dict[tuple[Any, ...], float] = {}

    def difference(self, ours: Any, eager: Any) -> str | None:
        found, wanted = by_path(ours), by_path(eager)
        if found.keys() != wanted.keys():
            return f"the program gives {_names(found)}, but eager {_names(wanted)}"
        for path, expected in wanted.items():
            if problem := self._difference(path, found[path], expected):
                return f"{path_name(path)} {problem}"
        return None

    def _difference(self, path: tuple[Any, ...], ours: Any, eager: Any) -> str | None:
        if isinstance(ours, float) and isinstance(eager, float):
            ours, eager = torch.tensor(ours), torch.tensor(eager)
        if not (torch.is_tensor(ours) and torch.is_tensor(eager)):
            return (
                None
                if type(ours) is type(eager) and ours == eager
                else f"is {ours!r}, not {eager!r}"
            )
        if (ours.dtype, ours.shape) != (eager.dtype, eager.shape):
            return f"is {ours.dtype}{list(ours.shape)}, not {eager.dtype}{list(eager.shape)}"
        rtol, atol = torch.testing._comparison.default_tolerances(ours)
        is_right = torch.isclose(ours, eager, rtol, atol, equal_nan=True)
        if (
            not is_right.all()
            and ours.is_floating_point()
            and (exact := self._exact_at(path)) is not None
        ):
            allowed = max(atol, ERROR_RATIO * self._errors[path])
            is_right |= torch.isclose(ours.double(), exact, rtol, allowed, equal_nan=True)
        if is_right.all():
            return None
        place = tuple((~is_right).nonzero()[0].tolist())
        return (
            f"differs in {int((~is_right).sum())} of {ours.numel()} elements, first at "
            f"{list(place)}: {ours[place].item():.8g}, not {eager[place].item():.8g}"
        )

    def _exact_at(self, path: tuple[Any, ...]) -> Any:
        if self._exact is None:
            self._exact = {}
            try:
                self._measure()
            except (RuntimeError, TypeError):
                self._exact = {}
        return self._exact.get(path)

    def _measure(self) -> None:
        """Runs eager in float64, and finds its own error in the model's types."""
        for trial in range(_TRIALS):
            near = copied(self.arguments, functools.partial(_nudged, 3 * trial))
            default = torch.get_default_dtype()
            torch.set_default_dtype(torch.float64)
            try:
                exact = by_path(
                    self.call(duplicate(self.model, True), copied(near, torch.Tensor.double))
                )
            finally:
                torch.set_default_dtype(default)
            for path, own in by_path(self.call(duplicate(self.model), near)).items():
                if isinstance(own, float) or (torch.is_tensor(own) and own.is_floating_point()):
                    truth = torch.as_tensor(exact[path], dtype=torch.float64)
                    miss = (truth - own).abs().nan_to_num(0, 0).flatten()
                    self._errors[path] = max(
                        [self._errors.get(path, 0), *miss.topk(min(1, len(miss)))[0].tolist()]
                    )
                    assert self._exact is not None
                    self._exact.setdefault(path, truth)


def _nudged(steps: int, x: torch.Tensor) -> torch.Tensor:
    return x * (1 + steps * torch.finfo(x.dtype).eps)


def _names(leaves: dict[tuple[Any, ...], Any]) -> str:
    return ", ".join(map(path_name, leaves)) or "nothing"


def duplicate(model: Any, in_double: bool = False) -> Any:
    """A copy whose calls leave the model as it is. It shares parameters, unless in float64."""
    memo = {}
    for item in Snapshot([("", model)]).seen.values():
        if torch.is_tensor(item):
            is_parameter = isinstance(item, torch.nn.Parameter)
            wide = torch.float64 if in_double and item.is_floating_point() else item.dtype
            data = item.detach().to(wide, copy=not is_parameter)
            memo[id(item)] = torch.nn.Parameter(data, False) if is_parameter else data
    return copy.deepcopy(model, memo)
