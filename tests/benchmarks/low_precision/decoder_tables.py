"""The speed and the quality of a language model, beside llama.cpp's."""

import statistics
from contextlib import ExitStack

from ..machine import limits_probe
from ..rounds import Contender, speedup
from ..tables import print_table
from .bench import Bench, Worker, stored_bytes
from .jobs import DECODER, DECODER_FORMS, LENGTH, LLAMA_PEERS, LONG


def _fastest(workers: list[Worker], request: str) -> dict[str, Contender]:
    """Each form's timing under the better of its settings."""
    slowest_first = sorted(workers, key=lambda worker: -worker.timings[request].latency)
    return {worker.job.form: worker.timings[request] for worker in slowest_first}


def _ratio(timings: dict[str, Contender], form: str, other: str | None) -> str:
    return speedup(timings[form], [timings[other]]) if other in timings and other != form else ""


def _time_decoding(bench: Bench, workers: list[Worker]) -> list[float]:
    """Returns memory's bandwidth in each round, in GB/s."""
    bandwidths = []
    with limits_probe(bench.threads, bench.avx2) as measure:
        for _ in range(bench.rounds):
            bandwidths.append(measure().gigabytes_per_second)
            for worker in workers:
                worker.take_turn("decode")
    return bandwidths


def print_speed(bench: Bench) -> None:
    jobs = bench.jobs(DECODER, DECODER_FORMS)
    with ExitStack() as stack:
        workers = [bench.start(job, stack) for job in jobs]
        workers += [bench.start(job, stack, "flash") for job in jobs if not job.is_ingot]
        bandwidths = _time_decoding(bench, workers)
        bench.time(workers, "decode_late")
        bench.time(workers, "prompt")
    decoding, reading = _fastest(workers, "decode"), _fastest(workers, "prompt")
    late = _fastest(workers, "decode_late")
    bandwidth = statistics.median(bandwidths)
    print(f"\nMemory gave {bandwidth:.0f} GB/s ({min(bandwidths):.0f} to {max(bandwidths):.0f})")
    rows = {}
    for job in jobs:
        size, peer = stored_bytes(job), LLAMA_PEERS.get(job.form)
        rate = 1 / decoding[job.form].latency
        rows[job.label] = [
            f"{size / 1e6:.1f}",
            f"{rate:.1f}",
            f"{size * rate / 1e9 / bandwidth:.0%}",
            _ratio(decoding, job.form, peer),
            f"{1 / late[job.form].latency:.1f}",
            _ratio(late, job.form, peer),
            f"{LENGTH / reading[job.form].latency:.0f}",
            _ratio(reading, job.form, peer),
            _ratio(reading, job.form, "f32"),
        ]
    headings = ["SmolLM2-135M, tokens a second", "Weights, MB"]
    headings += [f"Decoding after {LENGTH}", "Share of bandwidth", "× llama.cpp"]
    headings += [f"After {LONG}", "× llama.cpp"]
    print_table([*headings, f"Prompt of {LENGTH}", "× llama.cpp", "× Ingot f32"], rows)


def print_quality(bench: Bench, tokens: int) -> None:
    """Tokens are decoded one by one, so this judges the very calls that are timed."""
    rows = {}
    for job in bench.jobs(DECODER, DECODER_FORMS):
        with ExitStack() as stack:
            # llama.cpp's default is flash attention.
            worker = bench.start(job, stack, *([] if job.is_ingot else ["flash"]))
            mean = worker.ask(f"quality {tokens}")
        rows[job.label] = [f"{stored_bytes(job) / 1e6:.1f}", f"{mean:.3g}"]
    print_table(["SmolLM2-135M", "Weights, MB", f"Mean KL divergence, {tokens} tokens"], rows)
