"""Refusals and other interrupts: how they leave the user's code, and how they are reported."""

import enum
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from .context import current
from .packages import PACKAGE_FOLDER
from .source_lines import Position, library_position, model_files, raised_at, user_position

PYTHON_RANDOMNESS = (
    "this line draws a random number in Python, which would freeze in the program",
    "draw it in the caller, and pass it as an argument",
)


class Interrupt(BaseException):
    """Stops the user's code. It is no Exception, so that few handlers of theirs see it."""


class Retrace(Interrupt):
    """The trace has learned something that it needed from its start."""


class Kind(enum.Enum):
    """What a refusal is about: its name in messages, and the advice for one that has no other."""

    DECLARATION = "declaration", "correct how the model is declared"
    MODEL_ERROR = "model error", "mend the model's code"
    DYNAMIC = "dynamic value", "use tensor operations"
    STATE = "state", "keep state in a buffer (register_buffer), or pass it as an argument"
    UNSUPPORTED = "unsupported", "write this with other operations"
    MISMATCH = "mismatch", "write this in another way, and please report it"
    BUG = "bug", "this is a bug in Ingot, please report it"

    def __init__(self, title: str, advice: str) -> None:
        self.title, self.advice = title, advice


class Refusal(Interrupt):
    """Ends the build. `{srcs}`, `{dims}` and so on in its text become attributes or flags."""

    def __init__(
        self,
        reason: str,
        remedy: str = "",
        position: Position | None = None,
        kind: Kind = Kind.UNSUPPORTED,
    ) -> None:
        super().__init__(reason)
        self.reason, self.remedy, self.kind = reason, remedy, kind
        self.position = position or user_position() or library_position(sys._getframe())
        self.details: list[str] = []
        self.files: list[str] = model_files(
            frame for frame, _ in traceback.walk_stack(sys._getframe())
        )

    def message(self, label: str) -> str:
        text = f"{self.reason}; {self.remedy or self.kind.advice} [{self.kind.title}]"
        for attribute, flag in _FLAGS.items():
            text = text.replace(f"{{{attribute}}}", f"`{attribute}`" if label else flag)
        choice = '`fallback = "libtorch"`' if label else "--fallback libtorch"
        text = text.replace("{the fallback}", choice)
        text = text.replace("{srcs or deps}", "`srcs` or `deps`" if label else "--src")
        headline = ": ".join(filter(None, [label or "ingot", str(self.position or ""), text]))
        option = '`quantize = "int8"`' if label else "--quantize int8"
        return "\n  ".join([headline, *self.details]).replace("{Ingot's quantization}", option)


_FLAGS = {
    "srcs": "--src",
    "data": "--data",
    "dims": "--dim",
    "model": "--model",
    "entries": "--entry",
    "examples": "--examples",
    "weights": "--weights",
    "backward": "--backward",
    "fallback": "--fallback",
    "max_state_length": "--max-state-length",
    "context": "--context",
    "dtype": "--dtype",
    "encoder_input": "--encoder-input",
}


def throw(interrupt: Interrupt) -> NoReturn:
    """Raises the interrupt and remembers it, since `except:` or PyTorch's C++ may swallow it."""
    context = current()
    context.thrown = context.thrown or interrupt
    raise context.thrown


def refuse(reason: str, remedy: str = "", kind: Kind = Kind.UNSUPPORTED) -> NoReturn:
    throw(Refusal(reason, remedy, kind=kind))


def rethrow() -> None:
    """Raises again an interrupt that was swallowed."""
    if thrown := current().thrown:
        raise thrown


def forget_thrown(error: BaseException) -> None:
    """Lets the trace go on after a refusal that the tracer has found a way around."""
    thrown = current().thrown
    if thrown and not isinstance(thrown, Refusal):
        raise thrown from error
    current().thrown = None


@contextmanager
def interrupts() -> Iterator[None]:
    """Runs the user's code. An interrupt comes out of it, whatever became of it inside."""
    current().thrown = None
    try:
        yield
        rethrow()
    except BaseException:
        rethrow()
        raise
    finally:
        current().thrown = None


def reporting(label: str, command: Callable[[], None]) -> int:
    """Runs a command, and returns its exit status."""
    try:
        command()
    except (Interrupt, Exception) as error:
        if os.environ.get("INGOT_DEBUG"):
            raise
        refusal = error if isinstance(error, Refusal) else as_bug(error)
        print(refusal.message(label), file=sys.stderr)
        return 1
    return 0


def as_bug(error: BaseException) -> Refusal:
    """For an exception that Ingot's own code raised."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if frame.filename.startswith(PACKAGE_FOLDER)]
    refusal = Refusal(f"Ingot failed ({describe(error)})", "", raised_at(error), Kind.BUG)
    for frame in ours[-1:]:
        file = frame.filename.removeprefix(PACKAGE_FOLDER)
        refusal.details.append(f"It failed in {frame.name}, at {file}:{frame.lineno}.")
    return refusal


def describe(error: BaseException) -> str:
    """An exception of the user's code, in one line."""
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    first = next((line.strip() for line in text.splitlines() if line.strip()), "").rstrip(".")
    first = first if len(first) <= 300 else first[:300] + "..."
    return f"{type(error).__name__}: {first}" if first else type(error).__name__


class Unsupported(Exception):
    """The model needs something that the IR cannot express."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(f"{reason}; {remedy}" if remedy else reason)
        self.reason = reason
        self.remedy = remedy
