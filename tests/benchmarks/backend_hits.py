"""What the first graph of a new process costs torch.compile, by what the cache holds.

Usage: tools/python tests/benchmarks/backend_hits.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

ROUNDS = 3


def first_call_seconds(cache: str, layer_name: str) -> float:
    """From Dynamo's call of the back end to the graph's first result, without Dynamo's own time."""
    import torch
    from torch import nn

    times = []

    def timed(graph: torch.fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        start = time.perf_counter()
        from ingot._backend import backend

        run = backend(graph, inputs, {"cache": cache})
        run(*inputs)
        times.append(time.perf_counter() - start)
        return run

    model = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.LayerNorm(32))
    model.add_module(layer_name, nn.Linear(32, 4))
    x = torch.randn(8, 16)
    with torch.no_grad():
        torch.testing.assert_close(torch.compile(model, backend=timed)(x), model(x))
    (seconds,) = times
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:

        def seconds(layer_name: str) -> float:
            return float(subprocess.check_output([sys.executable, __file__, cache, layer_name]))

        print(f"Nothing cached: {seconds('head'):.2f} s")
        rounds = [(seconds(f"head{i}"), seconds("head")) for i in range(ROUNDS)]
        renamed, same = map(statistics.median, zip(*rounds, strict=True))
        print(f"A renamed layer, which is captured again: {renamed:.2f} s")
        print(f"The same graph: {same:.2f} s")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(first_call_seconds(*sys.argv[1:]))
    else:
        main()
