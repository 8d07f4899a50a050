"""The methods that a program has with PyTorch and without."""

import contextlib
import json
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NoReturn

from ._errors import Error
from ._instance import Instance
from ._native import native


class BaseProgram:
    _ingot: Instance

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        names = ", ".join(entry["name"] for entry in self._ingot.entries())
        raise Error(f"the program has no entry 'forward'; it has {names}")

    def cancel(self) -> None:
        """From any thread, makes the calls that are running or waiting raise `Cancelled`."""
        native().cancel(self._ingot.handle)

    def deadline(self, seconds: float) -> contextlib.AbstractContextManager[None]:
        """Inside the block, calls raise `Cancelled` once that long has passed since its start."""
        return self._ingot.deadlines.within(seconds)

    def load_weights(
        self, *paths: str | os.PathLike[str], key: str | None = None, unused: Iterable[str] = ()
    ) -> None:
        """Takes every weight, or none, from safetensors, checkpoints or an index of shards.

        `key` names one of a checkpoint's state dicts, or with "" its top level. `unused` lists
        names in the files that the model may lack, as in "cls.*".
        """
        files = [os.fsencode(path) for path in paths]
        patterns = [unused] if isinstance(unused, str) else list(unused)
        self._ingot.load_weights(files, "" if key is None else key or ".", patterns)

    def verify_weights(self) -> None:
        """Reads all the weights in the file, and compares their checksum."""
        native().verify_weights(self._ingot.program)

    def describe(self) -> dict[str, Any]:
        """The hashes, entries, guards and weights, and the code and threads in use."""
        description: dict[str, Any] = json.loads(native().describe(self._ingot.program))
        return description

    def extra_repr(self) -> str:
        variants = (variant for entry in self._ingot.entries() for variant in entry["variants"])
        return "\n".join(dict.fromkeys(variant["signature"] for variant in variants))

    def _compare_keys(
        self, own: Collection[str], given: Mapping[str, Any], strict: bool
    ) -> tuple[list[str], list[str]]:
        """The missing and the unexpected keys of a state dict."""
        ignored = frozenset(self._ingot.description["ignored_names"])
        missing = [name for name in own if name not in given and not is_optional(name)]
        unexpected = [name for name in given if name not in own and name not in ignored]
        if strict and (missing or unexpected):
            raise Error(f"the state dict has missing keys {missing}, unexpected keys {unexpected}")
        return missing, unexpected

    def __reduce__(self) -> NoReturn:
        raise TypeError("a program cannot be copied or pickled; use new_instance() or ingot.load")


def is_optional(name: str) -> bool:
    """As in PyTorch, a batch norm keeps its own count of batches if it is given none."""
    return name.rpartition(".")[2] == "num_batches_tracked"
