"""Runs work in a copy of this process, which leaves the model and its libraries as they were."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import torch

from .errors import Refusal, as_bug
from .openmp import remove_registration


class Crashed(Exception):
    """The copy ended on a signal, or exited."""


def _serve(work: Callable[[], Any], pipe: Connection) -> None:
    remove_registration()
    # A thread pool does not survive a fork.
    torch.set_num_threads(1)
    try:
        pipe.send((work(), None))
    except Refusal as refusal:
        pipe.send((None, vars(refusal)))
    except Exception as error:
        pipe.send((None, vars(as_bug(error))))


def forked[T](work: Callable[[], T]) -> T:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, writer))
    process.start()
    writer.close()
    try:
        result, refused = reader.recv()
    except EOFError:
        process.join()
        code = process.exitcode or 0
        raise Crashed(signal.strsignal(-code) if code < 0 else f"exit status {code}") from None
    process.kill()
    process.join()
    if refused is not None:
        refusal = Refusal("")
        vars(refusal).update(refused)
        raise refusal
    return result  # type: ignore[no-any-return]
