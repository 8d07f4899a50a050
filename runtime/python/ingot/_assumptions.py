"""What a trace assumed of its tensors, where the runtime sees only their memory or a copy."""

from typing import Any

from ._errors import GuardError


def check_assumptions(variant: dict[str, Any], inputs: list[Any]) -> None:
    assumes = variant["structure"].get("assumes")
    if assumes is None:
        return
    names = [port["name"] for port in variant["inputs"]]
    for i in assumes.get("contiguous", ()):
        if not inputs[i].is_contiguous():
            raise GuardError(
                f"the model depends on the strides of {names[i]}, which is not contiguous; "
                "pass a contiguous copy"
            )
    for i, j in assumes.get("distinct", ()):
        if inputs[i] is inputs[j]:
            raise GuardError(
                f"the model asks whether {names[i]} is {names[j]}, and was built for two tensors; "
                "clone one of them"
            )
    for i in assumes.get("starts_storage", ()):
        if inputs[i].storage_offset():
            raise GuardError(f"the model depends on the storage offset of {names[i]}; clone it")
    for i in assumes.get("needs_no_gradient", ()):
        if inputs[i].requires_grad:
            raise GuardError(f"the model asks whether {names[i]} requires a gradient; detach it")
