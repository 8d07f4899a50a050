"""Writes the table at the end of docs/operators.md."""

import collections
import textwrap

from .core_set import core_operators, missing_operators
from .sweep import Verdict

MARK = "<!-- The rest of this page is written by //tests/operators:all_samples. -->"
GROUPS = {
    (True, False): "Compiled, in every sample",
    (True, True): "Compiled for some arguments or types",
    (False, True): "Not compiled",
}


def names_in_lines(names):
    return textwrap.fill(" ".join(f"`{name}`" for name in names), 100, break_on_hyphens=False)


def write_table(page, counts, method):
    total = sum(counts.values(), collections.Counter())
    missing, core = missing_operators(), len(core_operators())
    summary = (
        f"Of {total.total():,} OpInfo samples ({method}), "
        f"{total[Verdict.RIGHT]:,} are right, {total[Verdict.REFUSED]:,} are refused and "
        f"{total[Verdict.WRONG]} are wrong. Of the {core} operators of Core ATen, "
        f"{core - len(missing)} ({1 - len(missing) / core:.0%}) compile and match eager."
    )
    parts = [MARK, textwrap.fill(summary, 100)]
    parts += [f"The rest are {names_in_lines(missing)}."] if missing else []
    for kind, title in GROUPS.items():
        names = [
            name.replace("nn.functional.", "F.")
            for name, count in counts.items()
            if (count[Verdict.RIGHT] > 0, count[Verdict.REFUSED] > 0) == kind
        ]
        parts += [f"### {title} ({len(names)})", names_in_lines(sorted(names))]
    page.write_text(page.read_text().partition(MARK)[0] + "\n\n".join(parts) + "\n")
