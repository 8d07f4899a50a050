"""Runs OpInfo's samples, prints the wrong ones, and can rewrite the table in docs/operators.md.

Usage: tools/bazel run //tests/operators:all_samples -- [--help]
"""

import argparse
import collections
import os
import re
import sys
import tempfile
import textwrap
from pathlib import Path

from compiler.capture.ir import DTYPE_NAMES

from .core_set import core_samples, is_native
from .samples import dtypes_of, operators, samples_of
from .sweep import Verdict, sweep

MARK = "<!-- The rest of this page is written by //tests/operators:all_samples. -->"
GROUPS = {
    (True, False): "Compiled, in every sample",
    (True, True): "Compiled for some arguments or types",
    (False, True): "Not compiled",
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=".*", help="a pattern for operators' names")
    parser.add_argument("--types", nargs="+", default=list(DTYPE_NAMES.values()))
    parser.add_argument("--most", type=int, help="samples for each operator and type")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dynamic", action="store_true", help="make one size a dimension")
    parser.add_argument("--interpret", action="store_true", help="leave the compiler out")
    parser.add_argument("--cpu", help="the CPU variant; by default the best")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--write", action="store_true", help="rewrite the table")
    return parser.parse_args()


def names_in_lines(names):
    return textwrap.fill(" ".join(f"`{name}`" for name in names), 100, break_on_hyphens=False)


def table(counts, options):
    total = sum(counts.values(), collections.Counter())
    missing = [str(op)[5:] for op, samples in core_samples().items() if not is_native(samples)]
    core = len(core_samples())
    how = "the reference interpreter of the IR" if options.interpret else "the compiler"
    which = f"up to {options.most} for each operator and type" if options.most else "all"
    summary = (
        f"Of {total.total():,} OpInfo samples "
        f"({which}, in {' '.join(options.types)}, through {how}), "
        f"{total[Verdict.RIGHT]:,} are right, {total[Verdict.REFUSED]:,} are refused and "
        f"{total[Verdict.WRONG]} are wrong. Of the {core} operators of Core ATen, "
        f"{core - len(missing)} ({1 - len(missing) / core:.0%}) compile and match eager. The rest:"
    )
    parts = [textwrap.fill(summary, 100), names_in_lines(missing)]
    for kind, title in GROUPS.items():
        names = [
            name.replace("nn.functional.", "F.")
            for name, count in counts.items()
            if (count[Verdict.RIGHT] > 0, count[Verdict.REFUSED] > 0) == kind
        ]
        parts += [f"### {title} ({len(names)})", names_in_lines(sorted(names))]
    return "\n\n".join(parts) + "\n"


def run(options):
    names = [name for name in sorted(operators()) if re.fullmatch(options.only, name)]
    pairs = [(n, d) for n in names for d in dtypes_of(n) if DTYPE_NAMES[d] in options.types]
    samples = (s for pair in pairs for s in samples_of(*pair, options.most, options.seed))
    targets = {"cpu": options.cpu, "device": options.device}
    counts = collections.defaultdict(collections.Counter)
    for outcome in sweep(samples, options.dynamic, not options.interpret, **targets):
        counts[outcome.sample.operator][outcome.verdict] += 1
        if outcome.verdict is Verdict.WRONG:
            print(f"{outcome.sample.label}: {outcome.reason}", flush=True)
    return counts


def main():
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("TEST_TMPDIR", scratch)
        counts = run(options)
    total = sum(counts.values(), collections.Counter())
    print(", ".join(f"{total[verdict]} {verdict.value}" for verdict in Verdict))
    if options.write:
        page = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", ".")) / "docs/operators.md"
        page.write_text(f"{page.read_text().partition(MARK)[0]}{MARK}\n\n{table(counts, options)}")
    return int(total[Verdict.WRONG] > 0)


if __name__ == "__main__":
    sys.exit(main())
