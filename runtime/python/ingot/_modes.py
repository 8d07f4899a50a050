"""Training and evaluation: the mode of an instance, and the state that training learns."""

import functools
from collections.abc import Callable
from typing import Any

from ._errors import Error

_NORM_BUFFERS = ("running_mean", "running_var", "num_batches_tracked")


def built_mode(entry: dict[str, Any]) -> str | None:
    """The model's mode, "train" or "eval", if the entry depends on it."""
    mode: str | None = entry["variants"][0]["structure"].get("mode")
    return mode


class Mode:
    """A program has code for the whole model in one mode or in the other, and none between."""

    def __init__(self, entries: list[dict[str, Any]]) -> None:
        self.trains = any("." in entry["name"] for entry in entries)
        self._matters = any(map(built_mode, entries))
        # The modules that were built in eval mode, in a model that was training.
        structures = (entry["variants"][0]["structure"] for entry in entries)
        self.frozen = {path for structure in structures for path in structure.get("frozen", ())}
        # The paths of the other modules whose `training` is false, and of those where it is true.
        self._paths: tuple[set[str], set[str]] = set(), set()

    def switch(self, path: str, is_training: bool) -> None:
        if path in self.frozen:
            if is_training:
                raise Error(f"{path} was built in eval mode; build the program again to train it")
            return
        # Without `backward`, a file of the first release does not say whether the mode matters.
        matters = self._matters or (is_training and not self.trains)
        if path and matters and "" not in self._paths[is_training]:
            method = "train" if is_training else "eval"
            raise Error(
                f"{path} cannot be in {method} mode while the program is not; call "
                f"program.{method}(), or build it from a model whose modules are as you need them"
            )
        self._paths[not is_training].discard(path)
        self._paths[is_training].add(path)

    def name(self) -> str:
        evaluating, training = self._paths
        if evaluating and training and self._matters:
            raise Error("the program's modules are in different modes; call train() or eval()")
        return "train" if "" in training else "eval"


def wrong_mode(name: str, mode: str | None) -> Error:
    return Error(
        f"{name} was built in {mode} mode, and may differ in the other; "
        f"call program.{mode}(), or build it from a model in the mode that you need"
    )


def only_in_built_mode(
    function: Callable[..., Any], entry: dict[str, Any], mode: Mode
) -> Callable[..., Any]:
    built = built_mode(entry)

    @functools.wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if mode.name() != built:
            raise wrong_mode(entry["name"], built)
        return function(*args, **kwargs)

    return function if built is None else checked


def statistics(description: dict[str, Any]) -> list[str]:
    """The states that are the model's, as its weights are. The rest are one user's."""
    learning = [entry for entry in description["entries"] if built_mode(entry) == "train"]
    noted = {n for e in learning for n in e["variants"][0]["structure"].get("statistics", ())}
    # Files of the first release have no such note, so a norm's are known by name too.
    stored = {n for each in description["weights"] + description["states"] for n in each["names"]}
    found = []
    for name in (each["names"][0] for each in description["states"] if each["names"]):
        path, dot, member = name.rpartition(".")
        is_norm = member in _NORM_BUFFERS and all(path + dot + b in stored for b in _NORM_BUFFERS)
        if name in noted or (is_norm and learning):
            found.append(name)
    return found
