"""One contender's process: builds a case, then times a block of calls for each line of input.

Usage: python -m tests.benchmarks.worker CONTENDER CASE FOLDER THREADS
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from .avx2_only import apply_limit
from .contenders import CONTENDERS, Job, as_tensors
from .rounds import open_replies, time_block

TOLERANCE = 1e-4  # Of the largest magnitude in each result.


def check(result: Any, expected: dict[str, torch.Tensor]) -> None:
    for actual, key in zip(as_tensors(result), sorted(expected, key=int), strict=True):
        allowed = TOLERANCE * float(expected[key].abs().max())
        torch.testing.assert_close(actual, expected[key], rtol=0, atol=allowed)


def main() -> None:
    contender, name, folder, threads = sys.argv[1:]
    replies = open_replies()
    apply_limit()
    torch.set_num_threads(int(threads))
    torch.set_grad_enabled(False)
    job = Job(name, Path(folder), int(threads))
    ready = CONTENDERS[contender](job)
    expected = load_file(job.expected)
    check(ready.call(), expected)
    print(json.dumps(ready.build_seconds), file=replies)
    for _ in sys.stdin:
        seconds = time_block(ready.call)
        check(ready.call(), expected)
        print(json.dumps(seconds), file=replies)


if __name__ == "__main__":
    main()
