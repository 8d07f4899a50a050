"""The source line that a TorchScript node was scripted or traced from."""

import re
from typing import Any

from ...base.context import user_files
from ...base.packages import PACKAGE_FOLDER
from ...base.source_lines import Position

_SCRIPTED = re.compile(r'\s*(?:Serialized\s+)?File "(.+)", line (\d+)')
# A traced node has Python's stack, from the innermost frame.
_TRACED = re.compile(r"^(.+)\((\d+)\): \S+$", re.MULTILINE)


def source_of(node: Any) -> Position | None:
    """The file is spelled as code objects spell it."""
    text = node.sourceRange()
    if found := _SCRIPTED.match(text):
        return Position(found[1], int(found[2]))
    frames = [Position(file, int(line)) for file, line in _TRACED.findall(text)]
    models = [f for f in frames if "/torch/" not in f.file and PACKAGE_FOLDER not in f.file]
    users = [frame for frame in frames if frame.file in user_files()]
    return next(iter(sorted(models[:1] + users[:1], key=frames.index) or frames), None)


def shown(source: Position) -> Position:
    """Without the folders, which differ between machines."""
    return Position(user_files().get(source.file, source.file.rpartition("/")[2]), source.line)
