"""A process that writes a model's reference, or a peer's form of the model.

Usage: python -m tests.benchmarks.low_precision.prepare {reference,peer} MODEL FORM ROOT
"""

import sys
import tempfile
from pathlib import Path

from .encoder_files import write_onnx, write_openvino
from .jobs import Job
from .references import write_reference


def convert(job: Job, path: Path) -> None:
    if job.form == "ort":
        write_onnx(job, path)
    elif job.form == "openvino":
        write_openvino(job, path)
    else:
        from .gguf_files import write_gguf

        write_gguf(job, path)


def main() -> None:
    what, model, form, root = sys.argv[1:]
    job = Job(model, form, Path(root))
    if what == "reference":
        write_reference(job)
        return
    # An interrupted conversion must leave nothing that a later run would reuse.
    with tempfile.TemporaryDirectory(dir=job.folder) as scratch:
        convert(job, Path(scratch) / job.built.name)
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == job.built.name):
            path.replace(job.folder / path.name)


if __name__ == "__main__":
    main()
