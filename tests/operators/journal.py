"""The results of a long sweep, on disk as they come, so that it can be stopped and resumed."""

import collections
import json
from pathlib import Path

from .sweep import Verdict


class Journal:
    """One line for each operator and type. Of several lines for one pair, the last holds."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def add(self, operator, dtype, counts, mistakes):
        counts = {verdict.value: count for verdict, count in counts.items()}
        line = {"operator": operator, "type": dtype, "counts": counts, "mistakes": mistakes}
        with self.path.open("ab", buffering=0) as file:
            file.write(json.dumps(line).encode() + b"\n")

    def lines(self):
        lines = map(json.loads, self.path.read_text().splitlines())
        return {(line["operator"], line["type"]): line for line in lines}

    def counts(self, pairs):
        """The verdicts of these pairs, summed for each operator."""
        lines, counts = self.lines(), collections.defaultdict(collections.Counter)
        for pair in pairs:
            counts[pair[0]] += {Verdict(name): n for name, n in lines[pair]["counts"].items()}
        return counts
