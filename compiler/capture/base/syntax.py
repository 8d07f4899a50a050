"""The syntax trees of the files that are running."""

import ast
import linecache

from .context import lasting


class _Trees(dict[str, ast.Module]):
    pass


def syntax_of(file: str) -> ast.Module:
    """It is empty for code that has no file. It is shared, so change only a copy."""
    trees = lasting(_Trees)
    if file not in trees:
        trees[file] = ast.parse("".join(linecache.getlines(file)), file)
    return trees[file]


def suppresses(statement: ast.With) -> bool:
    """Whether it reads as `contextlib.suppress`, which is a handler."""
    return any("suppress" in ast.unparse(item.context_expr) for item in statement.items)
