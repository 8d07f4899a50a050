"""An entry point that takes and gives NumPy's arrays."""

from typing import Any

import numpy as np

from ._arrays import (
    BFLOAT16,
    as_array,
    for_runtime,
    has_whole_strides,
    is_ml_bfloat16,
    storage_offset,
    widened,
)
from ._entry import Entry
from ._errors import GuardError
from ._instance import Instance
from ._native import native


class ArrayEntry(Entry):
    takes_arrays = True
    as_input = staticmethod(as_array)

    def __init__(self, instance: Instance, number: int) -> None:
        super().__init__(instance, number)
        ports = (port for each in self.variants for port in each["inputs"] + each["outputs"])
        self._has_bfloat16 = any(port["dtype"] == "bf16" for port in ports)

    def direct_site(self) -> Any:
        return None if self._has_bfloat16 else super().direct_site()

    @staticmethod
    def check(variant: dict[str, Any], inputs: list[Any]) -> None:
        """An array stands for the tensor that torch.from_numpy would make of it."""
        ports, assumes = variant["inputs"], variant["structure"].get("assumes", {})
        for i in variant["written_inputs"]:
            if not (inputs[i].flags.writeable and has_whole_strides(inputs[i])):
                flaw = "is not aligned" if inputs[i].flags.writeable else "is read-only"
                raise GuardError(f"{ports[i]['name']} is written in place, but {flaw}; pass a copy")
        for i in assumes.get("contiguous", ()):
            if not inputs[i].flags.c_contiguous:
                raise GuardError(
                    f"the model depends on the strides of {ports[i]['name']}, which is not "
                    "contiguous; pass a contiguous copy"
                )
        for i, j in assumes.get("distinct", ()):
            # One argument may have become two arrays.
            if inputs[i].__array_interface__ == inputs[j].__array_interface__:
                raise GuardError(
                    f"the model asks whether {ports[i]['name']} is {ports[j]['name']}, and was "
                    "built for two tensors; copy one of them"
                )
        for i in assumes.get("starts_storage", ()):
            if storage_offset(inputs[i]):
                raise GuardError(
                    f"the model depends on the storage offset of {ports[i]['name']}; clone it"
                )

    def run(self, site: Any, inputs: list[Any]) -> Any:
        reply = self.instance.run(self.number, self._call_site, site, inputs)
        if self._has_bfloat16:
            arrays = (x for x in inputs if type(x) is np.ndarray)
            given = next((x.dtype for x in arrays if is_ml_bfloat16(x.dtype)), None)
            reply = (reply[0], *(_as_result(array, given) for array in reply[1:]))
        return self.builders[reply[0]](reply)

    def _call_site(self, site: Any, inputs: list[Any]) -> Any:
        deadlines = self.instance.deadlines
        seconds = deadlines.seconds_left() if deadlines.ends else None
        if self._has_bfloat16:
            self._check_bfloat16(inputs)
        reply = native().call(site, tuple(inputs), seconds)
        if reply is None:
            readable = (for_runtime(x) if type(x) is np.ndarray else x for x in inputs)
            reply = native().call(site, tuple(readable), seconds)
        return reply

    def _check_bfloat16(self, inputs: list[Any]) -> None:
        """The runtime's own guard would not say how to get such an array."""
        alike = [each["inputs"] for each in self.variants if len(each["inputs"]) == len(inputs)]
        for x, *ports in zip(inputs, *alike, strict=True):
            is_other = type(x) is np.ndarray and x.dtype != BFLOAT16 and not is_ml_bfloat16(x.dtype)
            if is_other and all(port["dtype"] == "bf16" for port in ports):
                raise GuardError(
                    f"{ports[0]['name']} has type {x.dtype}, not bf16, which NumPy lacks; "
                    "install ml_dtypes, and convert it with astype(ml_dtypes.bfloat16)"
                )


def _as_result(array: Any, bfloat16: Any) -> Any:
    is_kept = bfloat16 is not None and array.dtype == BFLOAT16
    return array.view(bfloat16) if is_kept else widened(array)
