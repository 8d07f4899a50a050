"""What the entries and the parts of one program share."""

from collections.abc import Callable, Mapping
from typing import Any

from ._deadlines import Deadlines
from ._modes import statistics
from ._native import native

# The state from which random numbers are drawn.
SEED = "ingot.seed"

# Takes a call site and its inputs. Gives the number of the variant that ran, then its results.
Call = Callable[[Any, list[Any]], Any]


class Instance:
    """It lends Python no weight and no state. A ModuleInstance does, and must keep them in step."""

    def __init__(self, program: Any, description: dict[str, Any]) -> None:
        self.program, self.description = program, description
        self.handle = native().new_instance(program)
        self.statistics = statistics(description)
        self.deadlines = Deadlines()
        self.lent_weights: Mapping[str, Any] = {}
        self.lent_state: Mapping[str, Any] = {}

    def entries(self) -> list[dict[str, Any]]:
        """Without those that training adds."""
        return [entry for entry in self.description["entries"] if "." not in entry["name"]]

    def load_weights(self, paths: list[bytes], key: str, unused: list[str]) -> None:
        native().load_weights(self.program, paths, key, unused)
        native().reset(self.handle)

    def push_weights(self) -> None:
        """Gives the program what Python has written to the lent weights."""

    def pull_state(self, entry: int, variant: int) -> None:
        """Makes the lent state show what a call has written."""

    def run(self, entry: int, call: Call, site: Any, inputs: list[Any]) -> Any:
        return call(site, inputs)
