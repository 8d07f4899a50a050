"""Points a refusal that transformers' `generate` led to at the rule that does without it.

Only the message knows that function. Tracing treats it as any other code.
"""

import os
import traceback
from collections.abc import Iterable
from types import CodeType, FrameType

from ..base.errors import Kind, Refusal
from ..base.packages import is_library, is_model_code
from ..base.source_lines import call_entry, raised_in_library

_GENERATOR = "generate with the rule `ingot_generator` (docs/generation.md) in place of generate()"


def _is_generate(code: CodeType) -> bool:
    return code.co_name == "generate" and "transformers" in code.co_filename.split(os.sep)


def _frames(error: BaseException | None) -> list[FrameType]:
    """Those that it and its causes passed through, from the outermost."""
    if error is None:
        return []
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)] + _frames(error.__cause__)


def advise_generator(refusal: Refusal, started: Iterable[CodeType]) -> None:
    """`started` is the code that has run, for what is refused once an entry has returned."""
    frames = _frames(refusal)
    running = [frame.f_code for frame in frames]
    is_in_entry = call_entry.__code__ in running
    is_mistake = refusal.kind in (Kind.DECLARATION, Kind.MODEL_ERROR)
    if is_mistake or not any(map(_is_generate, running if is_in_entry else started)):
        return
    modules = [f.f_globals for f in frames if is_model_code(f.f_globals)]
    # Advice on how to rewrite a line is of no use where the line is the library's.
    if is_in_entry and is_library(modules[-1]):
        refusal.remedy = _GENERATOR
        if position := raised_in_library(refusal.__cause__ or refusal):
            refusal.details.append(f"The library's line is {position}.")
    else:
        refusal.remedy = f"{refusal.remedy or refusal.kind.advice}, or {_GENERATOR}"
