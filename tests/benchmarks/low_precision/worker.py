"""One contender's process: checks it against eager, then answers a request on each line of input.

Usage: python -m tests.benchmarks.low_precision.worker MODEL FORM ROOT THREADS [flash]
"""

import json
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from ..avx2_only import apply_limit
from ..rounds import open_replies, time_block
from .closeness import Floats, check_cosine, check_divergence, divergence, mean_cosine
from .jobs import DECODER, LENGTH, LONG, SENTENCES, WINDOW, Job
from .runners import Decoder, Encoder, load_decoder, load_encoder

CHECKED_STEPS = 16

type Requests = dict[str, Callable[..., Any]]


def timer(call: Callable[[], Floats]) -> Callable[[], float]:
    """Times blocks of `call`, which must go on giving what it gives now."""
    first = call().copy()

    def block() -> float:
        seconds = time_block(call)
        np.testing.assert_allclose(call(), first, rtol=0, atol=1e-3 * np.abs(first).max())
        return seconds

    return block


def decoder_requests(job: Job, decoder: Decoder, reference: Any) -> Requests:
    ids, logits = reference.get_tensor("ids"), reference.get_slice("logits")

    def divergences(window: int, prompt: int, end: int) -> Iterator[float]:
        """After a prompt, and after each further token."""
        for start, stop in zip([0, *range(prompt, end)], range(prompt, end + 1), strict=True):
            actual = decoder(ids[window : window + 1, start:stop], start)
            yield divergence(logits[window, stop - 1], actual)

    def quality(tokens: str) -> float:
        values: list[float] = []
        for window, start in enumerate(range(0, int(tokens), WINDOW)):
            values += divergences(window, 1, min(WINDOW, int(tokens) - start))
        return check_divergence(job.form, statistics.mean(values))

    check_divergence(job.form, statistics.mean(divergences(0, LENGTH, LENGTH + CHECKED_STEPS)))
    text = ids.reshape(1, -1)

    @lru_cache(maxsize=1)
    def decoding_after(length: int) -> Callable[[], float]:
        decoder(text[:, :length], 0)
        return timer(partial(decoder, text[:, length : length + 1], length))

    # All blocks of one request come before the next request's, so the cache stays filled.
    return {
        "prompt": timer(partial(decoder, ids[:1, :LENGTH], 0)),
        "decode": lambda: decoding_after(LENGTH)(),
        "decode_late": lambda: decoding_after(LONG)(),
        "quality": quality,
    }


def encoder_requests(job: Job, encoder: Encoder, reference: Any) -> Requests:
    def sentence_cosine(index: int) -> float:
        sentence = reference.get_tensor(f"sentence.{index}")
        embedding = encoder(sentence, np.ones_like(sentence))[0].mean(0)
        cosine = mean_cosine(reference.get_tensor(f"embedding.{index}"), embedding)
        return check_cosine(job.form, cosine)

    ids = reference.get_tensor("ids")
    encode = partial(encoder, ids, np.ones_like(ids))
    cosine = check_cosine(job.form, mean_cosine(reference.get_tensor("states"), encode()))
    return {
        "encode": timer(encode),
        "tokens": lambda: cosine,
        "sentences": lambda: [sentence_cosine(index) for index in range(SENTENCES)],
    }


def main() -> None:
    model, form, root, threads, *settings = sys.argv[1:]
    replies = open_replies()
    apply_limit()
    job = Job(model, form, Path(root))
    reference = safe_open(job.reference, "numpy")
    if model == DECODER:
        decoder = load_decoder(job, int(threads), "flash" in settings)
        requests = decoder_requests(job, decoder, reference)
    else:
        requests = encoder_requests(job, load_encoder(job, int(threads)), reference)
    print(json.dumps("ready"), file=replies)
    for line in sys.stdin:
        name, *arguments = line.split()
        print(json.dumps(requests[name](*arguments)), file=replies)


if __name__ == "__main__":
    main()
