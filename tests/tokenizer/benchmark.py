"""Times the published tokenizers against `tokenizers`, on one thread.

Usage: tools/bazel run //tests/tokenizer:benchmark
"""

import os
import statistics
import time
from collections.abc import Callable
from pydoc_data.topics import topics
from random import Random

from tokenizers import Tokenizer

from tests.benchmarks.tables import print_table
from tests.tokenizer import driver, published, texts

ROUNDS = 5


def corpora() -> list[list[str]]:
    """Paragraphs of Python's manual, and the tests' text in many scripts."""
    english = [part for topic in topics.values() for part in topic.split("\n\n") if part]
    random = Random(0)
    return [english, [" ".join(texts.text(random) for _ in range(4)) for _ in range(1000)]]


def nanoseconds(work: Callable[[], object]) -> int:
    start = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - start


def race(ours: driver.Driver, theirs: Tokenizer, corpus: list[str]) -> list[float]:
    """The median times of our loading, encoding and decoding, and of their last two.

    They get their fastest call, which tracks no offsets, and a warm cache of words.
    """
    rows = [row.ids for row in theirs.encode_batch_fast(corpus)]
    rounds = [
        [
            *ours.ask("time", *corpus),
            nanoseconds(lambda: theirs.encode_batch_fast(corpus)),
            nanoseconds(lambda: theirs.decode_batch(rows)),
        ]
        for _ in range(ROUNDS)
    ]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def measure(model: str) -> list[str]:
    theirs = Tokenizer.from_str(published.tokenizer_json(model))
    theirs.no_padding()
    theirs.no_truncation()
    cells = []
    with driver.start(theirs.to_str()) as ours:
        for corpus in corpora():
            load, encode, decode, their_encode, their_decode = race(ours, theirs, corpus)
            rate = 1e3 * len("".join(corpus).encode()) / encode
            cells.append(f"{rate:.1f} ({their_encode / encode:.1f}×)")
        size = f"{ours.prepared_size / 1e6:.1f}"
    return [size, f"{load / 1e6:.2f}", *cells, f"{their_decode / decode:.1f}×"]


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    headings = ["Tokenizer", "MB", "Load, ms", "English, MB/s", "Many scripts, MB/s", "Decoding"]
    print_table(headings, {model.split("/")[1]: measure(model) for model in published.REVISIONS})


if __name__ == "__main__":
    main()
