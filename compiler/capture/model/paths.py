"""Files under the names that the user knows them by."""

import os
import re
from collections.abc import Iterable


def shown(path: str, root: str = "") -> str:
    """Relative to the workspace, if it is inside. `root` is a rule's tree of links to its files."""
    if root and root in path:
        return os.path.normpath(path.partition(root)[2])
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


def without_root(text: str, root: str) -> str:
    """For a message that quotes paths."""
    return re.sub(rf"[^\s'\"(]*{re.escape(root)}", "", text) if root else text


def namesakes(missing: str, declared: Iterable[str], root: str) -> list[str]:
    """The declared files of the same name in the folders below where one was looked for."""
    folder, name = os.path.split(missing)
    found = {shown(path, root) for path in declared if os.path.basename(path) == name}
    return sorted(path for path in found if os.path.dirname(os.path.dirname(path)) == folder)
