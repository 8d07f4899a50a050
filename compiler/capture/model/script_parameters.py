"""The parameters of a scripted function or method. One from a file has no Python signature."""

from inspect import Parameter
from typing import Any

import torch


def script_parameters(script: Any) -> list[Parameter]:
    formals = script.schema.arguments[isinstance(script, torch.ScriptMethod) :]
    return [
        Parameter(
            # A trace may call a parameter `input.1`.
            formal.name if formal.name.isidentifier() else f"argument_{place}",
            Parameter.KEYWORD_ONLY if formal.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
            default=formal.default_value if formal.has_default_value() else Parameter.empty,
        )
        for place, formal in enumerate(formals)
    ]
