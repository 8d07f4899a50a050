"""Random operators draw from the program's generator, so a call may name only the default one."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..base.errors import Kind, refuse
from ..base.structure import map_nested
from ..lowering.registry import Op


def without_generator(
    op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Op, Sequence[Any], Mapping[str, Any]]:
    def checked(item: Any) -> Any:
        if not isinstance(item, torch.Generator):
            return item
        if item._cdata != torch.default_generator._cdata:  # type: ignore[attr-defined]
            refuse(
                f"{op._opname} is given a generator, whose numbers a program cannot draw",
                "leave it out and seed the program's instance, or draw them once into a buffer",
                kind=Kind.STATE,
            )
        return None

    args, kwargs = map_nested(checked, (args, kwargs))
    words = op._overloadname.split("_")
    if "generator" in words and not op._schema.is_mutable:
        # As `rand.generator` is for `rand`. Those overloads take no symbolic sizes.
        words.remove("generator")
        op = getattr(op.overloadpacket, "_".join(words) or "default")
        kwargs = {name: value for name, value in kwargs.items() if name != "generator"}
    return op, args, kwargs
