"""The syntax that the rewriter knows. What a later Python adds is refused until it is listed."""

import ast

from ...base.context import user_files
from ...base.errors import Refusal
from ...base.source_lines import Position

# Each has a hook in `rewriting`.
_HOOKED = """
    FunctionDef AsyncFunctionDef Lambda ClassDef Assign AugAssign AnnAssign For While If IfExp With
    Match Try TryStar ExceptHandler Assert Attribute Subscript Starred Call BinOp BoolOp UnaryOp
    Compare ListComp comprehension
"""
# These reach a stand-in only through its own methods, which give eager's answer or refuse.
_PLAIN = """
    Module Return Delete Raise Import ImportFrom Global Nonlocal Expr Pass Break Continue TypeAlias
    AsyncFor AsyncWith Await Yield YieldFrom NamedExpr Dict Set List Tuple SetComp DictComp
    GeneratorExp JoinedStr FormattedValue Constant Name Slice arguments arg keyword alias withitem
    match_case MatchValue MatchSingleton MatchSequence MatchMapping MatchClass MatchStar MatchAs
    MatchOr TypeVar ParamSpec TypeVarTuple Load Store Del And Or Add Sub Mult MatMult Div Mod Pow
    LShift RShift BitOr BitXor BitAnd FloorDiv Invert Not UAdd USub Eq NotEq Lt LtE Gt GtE Is IsNot
    In NotIn
"""
KNOWN = frozenset(_HOOKED.split() + _PLAIN.split())


def check_syntax(tree: ast.Module, filename: str) -> None:
    for node in ast.walk(tree):
        if type(node).__name__ not in KNOWN:
            position = Position(user_files().get(filename, filename), getattr(node, "lineno", 1))
            reason = f"capture does not know Python's {type(node).__name__} syntax"
            raise Refusal(reason, "write this line as Python 3.13 allows", position)
