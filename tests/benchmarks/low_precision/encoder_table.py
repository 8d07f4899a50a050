"""The speed and the quality of an encoder, beside ONNX Runtime's and OpenVINO's."""

import statistics
from contextlib import ExitStack

from ..rounds import speedup
from ..tables import print_table
from .bench import Bench, stored_bytes
from .jobs import ENCODER_FORMS, ENCODER_PEERS, LENGTH, PUBLISHED


def print_encoder(bench: Bench, model: str) -> None:
    jobs = bench.jobs(model, ENCODER_FORMS)
    with ExitStack() as stack:
        workers = [bench.start(job, stack) for job in jobs]
        bench.time(workers, "encode")
        cosines = {w.job: (w.ask("tokens"), w.ask("sentences")) for w in workers}
    timings = {worker.job.form: worker.timings["encode"] for worker in workers}
    rows = {}
    for job in jobs:
        timing, (tokens, sentences) = timings[job.form], cosines[job]
        row = [f"{stored_bytes(job) / 1e6:.1f}", f"{timing.latency * 1e3:.4g}"]
        for others in (["f32"], ENCODER_PEERS):
            rivals = [timings[form] for form in others if form in timings]
            row.append("" if job.form in others else speedup(timing, rivals))
        row += [f"{value:.5f}" for value in (tokens, min(sentences), statistics.mean(sentences))]
        rows[job.label] = row
    headings = [PUBLISHED[model].partition("/")[2], "Weights, MB", f"{LENGTH} tokens, ms"]
    headings += ["× Ingot f32", "× fastest peer", "Mean cosine of tokens"]
    print_table([*headings, "Lowest cosine of sentences", "Mean"], rows)
