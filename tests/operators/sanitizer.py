"""Runs a program's kernels under AddressSanitizer, rebuilt from the sources that it dumps."""

import os
import subprocess
from pathlib import Path

from safetensors.torch import load_file, save_file

from .runners import build, run_tool

_LEVELS = {"baseline": "x86-64-v2", "avx2": "x86-64-v3", "avx512": "x86-64-v4"}


def build_kernels(sources, library, cpu):
    """One shared library, in which the i-th source's kernel is `kernel_i`."""
    parts = (
        f"#define ingot_kernel kernel_{i}\nnamespace k{i} {{\n{text}\n}}\n#undef ingot_kernel\n"
        for i, text in enumerate(sources)
    )
    unit = library.with_suffix(".cc")
    unit.write_text("".join(parts))
    clang = Path(os.environ["INGOT_CLANG_ENV"]).resolve().parent / "bin/clang"
    flags = "--no-default-config -std=c++20 -O2 -w -ffp-contract=off -fno-math-errno "
    flags += "-fno-strict-aliasing -fno-exceptions -ffreestanding -mprefer-vector-width=512 "
    flags += f"-march={_LEVELS[cpu]} -fsanitize=address -fPIC -shared -nostdlib -fuse-ld=lld"
    subprocess.run([clang, *flags.split(), unit, "-o", library], check=True)


def sanitized(captured, folder, cpu, edit=lambda source: source):
    """`run(entry, inputs)`, which gives the flat results. `edit` may change each kernel."""
    folder = Path(folder)
    program = build(captured, folder, cpu, ["--dump", folder / "dump"])
    paths = sorted((folder / "dump").glob("*.cc"), key=lambda path: int(path.name.split("_")[0]))
    library = folder / "kernels.so"
    build_kernels([edit(path.read_text()) for path in paths], library, cpu)

    def run(entry, inputs):
        save_file({str(i): x.contiguous().clone() for i, x in enumerate(inputs)}, folder / "in")
        arguments = program, library, entry, folder / "in", folder / "out"
        # The leak checker needs ptrace, which sandboxes may forbid.
        run_tool("INGOT_SANITIZED_RUN", *arguments, ASAN_OPTIONS="detect_leaks=0", INGOT_CPU=cpu)
        outputs = load_file(folder / "out")
        return [outputs[str(i)].clone() for i in range(len(outputs))]

    return run
