"""The results of a long sweep, on disk as they come, so that it can be stopped and resumed."""

import collections
import json
from pathlib import Path

from .sweep import Verdict


class Journal:
    """One line for each operator and type. Of several lines for one pair, the last holds."""

    def __init__(self, path, most, mode):
        """`most` is this run's limit on the samples of a pair, or None.

        Lines of another `mode`, such as another device, are kept but not read.
        """
        self.path, self.most, self.mode = Path(path), most, mode
        self.path.touch()

    def add(self, operator, dtype, counts, mistakes):
        counts = {verdict.value: count for verdict, count in counts.items()}
        line = {"operator": operator, "type": dtype, "counts": counts, "mistakes": mistakes}
        with self.path.open("ab", buffering=0) as file:
            file.write(json.dumps(line | {"most": self.most, "mode": self.mode}).encode() + b"\n")

    def lines(self):
        lines = map(json.loads, self.path.read_text().splitlines())
        return {
            (line["operator"], line["type"]): line for line in lines if line["mode"] == self.mode
        }

    def settled(self):
        """The pairs that this run need not repeat."""
        lines = self.lines().items()
        return {
            p for p, line in lines if not line["mistakes"] and line["most"] in (None, self.most)
        }

    def counts(self, pairs):
        """The verdicts of these pairs, summed for each operator."""
        lines, counts = self.lines(), collections.defaultdict(collections.Counter)
        for pair in pairs:
            counts[pair[0]] += {Verdict(name): n for name, n in lines[pair]["counts"].items()}
        return counts
