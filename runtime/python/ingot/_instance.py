"""What the entries and the submodules of one `Program` share."""

from typing import Any

from ._deadlines import Deadlines
from ._modes import Mode, statistics
from ._native import native
from ._state import State
from ._weights import Weights


class Instance:
    def __init__(self, weights: Weights, description: dict[str, Any], device: str) -> None:
        self.weights, self.description, self.device = weights, description, device
        self.handle = native().new_instance(weights.program)
        self.state = State(self.handle, description, on_gpu=device != "cpu")
        self.statistics = statistics(description)
        self.mode = Mode(description["entries"])
        self.deadlines = Deadlines()
