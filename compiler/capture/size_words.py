"""Spells sizes for messages and signatures."""

from typing import Any

_INFIX = {"FloorDiv": "//", "CleanDiv": "//", "Mod": "%", "PythonMod": "%"}


def size_words(size: Any, nested: bool = False) -> str:
    """A size or a condition, as Python would spell it."""
    kind, parts = type(size).__name__, getattr(size, "args", ())
    if not parts:
        return str(size)
    if kind in ("Min", "Max", "Abs", "Indicator"):
        name = "int" if kind == "Indicator" else kind.lower()
        return f"{name}({', '.join(map(size_words, parts))})"
    if getattr(size, "is_Relational", False):
        text = f" {size.rel_op} ".join(map(size_words, parts))
    elif kind == "Add":
        text = " + ".join(map(size_words, size.as_ordered_terms())).replace("+ -", "- ")
    elif kind == "Mul":
        text = "*".join(size_words(part, True) for part in parts)
        text = "-" + text[3:] if text.startswith("-1*") else text
    elif kind in _INFIX or kind in ("And", "Or"):
        text = f" {_INFIX.get(kind, kind.lower())} ".join(size_words(p, True) for p in parts)
    else:
        return str(size)
    return f"({text})" if nested else text
