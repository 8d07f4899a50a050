"""Times rebuilds in this checkout and in another commit's. docs/performance.md has the method."""

import argparse
import statistics
import tempfile
from pathlib import Path

from ..commands import ROOT
from ..tables import print_table
from .checkout import opened
from .scenarios import commented_helper, edited_encoder, warm_llama

# Each with its number of rounds.
SCENARIOS = {
    "llama": (warm_llama, 2),
    "encoder": (edited_encoder, 5),
    "exports": (commented_helper, 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="rebuilds", description=__doc__)
    parser.add_argument("other", type=Path, help="the absolute path of the other checkout")
    parser.add_argument("scenarios", nargs="*", choices=SCENARIOS, help="default: all")
    options = parser.parse_args()
    rows = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        opened(options.other.resolve(), Path(scratch, "other")) as other,
        opened(ROOT, Path(scratch, "this")) as this,
    ):
        for name in options.scenarios or SCENARIOS:
            scenario, rounds = SCENARIOS[name]
            theirs, ours = scenario(other), scenario(this)
            times = [(theirs(False), ours(False), ours(True)) for _ in range(rounds)]
            before, now, verified = map(statistics.median, zip(*times, strict=True))
            rows[f"`{name}`"] = [f"{x:.1f}" for x in (before, now, before / now, verified)]
    headings = ["Rebuild", "Other commit, s", "This one, s", "Times as fast", "Verified, s"]
    print_table(headings, rows)


if __name__ == "__main__":
    main()
