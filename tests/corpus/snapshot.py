"""Writes what one checkout makes of each test model: its graph and kernels, or its refusal."""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.capture import commands
from tests.corpus.models import all_models


def _without_warnings(log):
    """PyTorch's warnings name files of the checkout."""
    return log[max(log.find("ingot: "), 0) :]


def write(model, compiler, folder):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        try:
            built = model.build(scratch, verify=False)
        except (commands.Refused, AssertionError) as refusal:
            (folder / "refusal").write_text(_without_warnings(str(refusal)).replace(name, ""))
            return
        # One line for each node, so that a difference is short.
        (folder / "graph").write_text(built.graph_text().replace("\\n", "\n"))
        if compiler is None:
            return
        (scratch / "verdict").write_text("{}")
        files = {
            "graph": "graph",
            "source-map": "source-map",
            "verdict": "verdict",
            "out-report": "report",
        }
        flags = [f"--{flag}={scratch / file}" for flag, file in files.items()]
        command = [compiler, *flags, "--cuda-arch=compute_80", f"--dump={folder}"]
        if errors := subprocess.run(command, capture_output=True, text=True).stderr:
            (folder / "refusal").write_text(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the models' names")
    parser.add_argument(
        "--no-kernels", action="store_true", help="only capture, which is far quicker"
    )
    options = parser.parse_args()
    os.environ["INGOT_LAUNCH"] = str(options.checkout / "compiler/capture/launch.py")
    compiler = options.checkout / "bazel-bin/tools/cli/ingot_compile"
    shutil.rmtree(options.output, ignore_errors=True)
    for model in all_models():
        if re.search(options.only, model.name):
            write(model, None if options.no_kernels else compiler, options.output / model.name)


if __name__ == "__main__":
    main()
