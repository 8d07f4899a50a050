"""An entry point as a Python function, whatever it is called on."""

import abc
import json
from collections.abc import Callable
from typing import Any

from ._arguments import GivenArray, Mismatch, Signature
from ._errors import CheckError, GuardError
from ._instance import Instance
from ._native import native
from ._results import builder


class Entry(abc.ABC):
    takes_arrays: bool

    def __init__(self, instance: Instance, number: int) -> None:
        description = instance.description["entries"][number]
        self.instance, self.number = instance, number
        self.name: str = description["name"]
        self.variants: list[dict[str, Any]] = description["variants"]
        self.builders = [builder(variant["structure"]["result"]) for variant in self.variants]
        alike: dict[str, list[int]] = {}
        for index, variant in enumerate(self.variants):
            alike.setdefault(json.dumps(variant["structure"]["arguments"]), []).append(index)
        self.sites: list[tuple[Signature, Any]] = []
        self.groups = list(alike.values())
        for indices in self.groups:
            signature = Signature(self.variants[indices[0]]["structure"], self.as_input)
            self.sites.append((signature, self.new_site(number, indices, signature.kinds)))

    def new_site(self, number: int, variants: list[int], kinds: str) -> Any:
        handle = self.instance.handle
        return native().new_call_site(handle, number, variants, kinds, self.takes_arrays)

    def direct_site(self) -> Any:
        """The call site that can take positional arguments as they come, if there is one."""
        signature, site = self.sites[0]
        writes = any(variant["written_inputs"] for variant in self.variants)
        assumes = any("assumes" in variant["structure"] for variant in self.variants)
        return site if signature.takes_inputs_in_order() and not writes and not assumes else None

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        failures: list[str] = []
        mismatches: list[str] = []
        has_array = False
        for exact in (True, False):
            mismatches.clear()
            for (signature, site), group in zip(self.sites, self.groups, strict=True):
                try:
                    inputs = signature.match(args, kwargs, exact)
                    for index in group:
                        self.check(self.variants[index], inputs)
                    return self.run(site, inputs)
                except GivenArray:
                    has_array = True
                except Mismatch as mismatch:
                    mismatches.append(str(mismatch))
                except CheckError:
                    raise
                except GuardError as error:
                    failures.append(str(error).removeprefix(f"{self.name}: "))
        if has_array and (other := self.for_arrays()):
            return other.call(args, kwargs)
        raise GuardError(f"{self.name}: " + "; ".join(dict.fromkeys(failures or mismatches)))

    def for_arrays(self) -> "Entry | None":
        """The entry that takes the calls in which `as_input` raises GivenArray."""
        return None

    @staticmethod
    @abc.abstractmethod
    def as_input(value: Any, path: str) -> Any:
        """The argument as this entry's kind of tensor, or else raises Mismatch."""

    @staticmethod
    @abc.abstractmethod
    def check(variant: dict[str, Any], inputs: list[Any]) -> None:
        """Raises GuardError for what the variant needs, and the runtime cannot see."""

    @abc.abstractmethod
    def run(self, site: Any, inputs: list[Any]) -> Any:
        """Returns the results in eager's structure."""


def entry_function(entry: Entry) -> Callable[..., Any]:
    instance = entry.instance
    call, site, builders = native().call, entry.direct_site(), entry.builders
    lent, held, deadlines = instance.lent_weights, instance.lent_state, instance.deadlines.ends
    has_others = len(entry.sites) > 1

    # Every statement here counts: a small model's whole call takes about a microsecond.
    def function(*args: Any, **kwargs: Any) -> Any:
        if lent:
            instance.push_weights()
        if site is not None and not (kwargs or held or deadlines):
            try:
                reply = call(site, args, None)
            except GuardError as error:
                if not has_others or isinstance(error, CheckError):
                    raise
                reply = None
            if reply is not None:
                if held:  # Another thread has asked for a buffer meanwhile.
                    instance.pull_state(entry.number, reply[0])
                return builders[reply[0]](reply)
        return entry.call(args, kwargs)

    function.__name__ = function.__qualname__ = entry.name
    function.__doc__ = "\n".join(
        dict.fromkeys(variant["signature"] for variant in entry.variants),
    )
    return function
