"""The tree that runtime/chat/tree.h describes, and its bytes."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto


class Kind(IntEnum):
    UNSUPPORTED = 0
    UNDEFINED = auto()
    NONE = auto()
    BOOL = auto()
    INT = auto()
    STRING = auto()
    LIST = auto()
    TUPLE = auto()
    DICT = auto()
    FUNCTION = auto()
    INPUT = auto()
    NAME = auto()
    ATTRIBUTE = auto()
    ITEM = auto()
    SLICE = auto()
    NOT = auto()
    AND = auto()
    OR = auto()
    CHOICE = auto()
    ARITHMETIC = auto()
    CONCAT = auto()
    COMPARE = auto()
    CALL = auto()
    METHOD = auto()
    FILTER = auto()
    TEST = auto()
    NAMED = auto()
    CAPTURE = auto()
    MACRO = auto()
    BLOCK = auto()
    SCOPE = auto()
    OUTPUT = auto()
    IF = auto()
    FOR = auto()
    ASSIGN = auto()
    BREAK = auto()
    CONTINUE = auto()


@dataclass(frozen=True)
class Node:
    kind: Kind
    text: str = ""
    children: Sequence["Node"] = ()
    line: int = 0

    def serialize(self) -> bytes:
        text = self.text.encode()
        header = struct.pack("<4I", self.kind, self.line, len(text), len(self.children))
        return b"".join([header, text, *(child.serialize() for child in self.children)])


def named(name: str, value: Node) -> Node:
    return Node(Kind.NAMED, name, [value])


def constant(value: object) -> Node | None:
    """None for a value that the runtime cannot hold."""
    match value:
        case None:
            return Node(Kind.NONE)
        case bool():
            return Node(Kind.BOOL, str(int(value)))
        case int() if -(2**63) <= value < 2**63:
            return Node(Kind.INT, str(value))
        case str() if not any("\ud800" <= character <= "\udfff" for character in value):
            return Node(Kind.STRING, value)
        case list():
            return _container(Kind.LIST, value)
        case tuple():
            return _container(Kind.TUPLE, value)
        case dict():
            return _container(Kind.DICT, list(value.items()))
    return None


def _container(kind: Kind, items: Sequence[object]) -> Node | None:
    children = [child for child in map(constant, items) if child]
    return Node(kind, "", children) if len(children) == len(items) else None
