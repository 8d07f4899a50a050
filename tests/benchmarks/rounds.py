"""Contenders in processes of their own, which take turns at timing blocks of calls."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TextIO

BLOCK_SECONDS = 0.25
# Lets the last contender's threads stop spinning.
PAUSE_SECONDS = 0.25


@dataclass
class Contender:
    process: "subprocess.Popen[str]"
    build_seconds: dict[str, float]
    blocks: list[float] = field(default_factory=list)
    request: str = ""  # Which call to time, if the process has several.

    @property
    def latency(self) -> float:
        return statistics.median(self.blocks)

    def take_turn(self) -> bool:
        """Times one more block. Returns whether the process lived to report it."""
        time.sleep(PAUSE_SECONDS)
        print(self.request, file=self.process.stdin, flush=True)
        if (seconds := reply_of(self.process)) is None:
            return False
        self.blocks.append(seconds)
        return True


def open_replies() -> TextIO:
    """In a contender's process. Libraries print too, so replies get a stream of their own."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return replies


def time_block(call: Callable[[], Any]) -> float:
    """Returns the median seconds of single calls."""
    times: list[float] = []
    deadline = time.perf_counter() + BLOCK_SECONDS
    end = 0.0
    while len(times) < 3 or end < deadline:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        times.append(end - start)
    return statistics.median(times)


def reply_of(process: "subprocess.Popen[str]") -> Any:
    """None if the process has ended."""
    assert process.stdout
    return json.loads(process.stdout.readline() or "null")


def speedup(ours: Contender, peers: list[Contender]) -> str:
    """Against the fastest of `peers`: the median of the rounds' ratios, and their range."""
    if not peers:
        return ""
    fastest = min(peers, key=lambda peer: peer.latency)
    ratios = [theirs / mine for theirs, mine in zip(fastest.blocks, ours.blocks, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
