"""Replaces attributes of PyTorch's classes and modules for a while."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .private_api import missing, name_of

# An object, the name of its attribute, and what that is to be.
type Patch = tuple[Any, str, Any]

_ABSENT = object()


def _own(owner: Any, name: str) -> Any:
    """Asking a class would bind a class method to it, and copy what it inherits."""
    is_class = isinstance(owner, type)
    return vars(owner).get(name, _ABSENT) if is_class else getattr(owner, name, _ABSENT)


@contextmanager
def patched(replaced: Sequence[Patch], added: Sequence[Patch] = ()) -> Iterator[None]:
    """What is `replaced` must exist, since nothing would call its replacement otherwise."""
    for owner, name, _ in replaced:
        if not hasattr(owner, name):
            raise missing(name_of(owner, name))
    patches = [*replaced, *added]
    originals = [(owner, name, _own(owner, name)) for owner, name, _ in patches]
    try:
        for patch in patches:
            setattr(*patch)
        yield
    finally:
        for owner, name, original in originals:
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
