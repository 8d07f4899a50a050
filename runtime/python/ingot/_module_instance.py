"""What the entries and the submodules of one `Program` share."""

from typing import Any

from ._arguments import Mismatch
from ._errors import Error
from ._instance import Call, Instance
from ._modes import Mode
from ._state import State
from ._weights import Weights


class ModuleInstance(Instance):
    def __init__(self, weights: Weights, description: dict[str, Any], device: str) -> None:
        super().__init__(weights.program, description)
        self.weights, self.device = weights, device
        self.state = State(self.handle, description, on_gpu=device != "cpu")
        self.mode = Mode(description["entries"])
        self.lent_weights, self.lent_state = weights.watched, self.state.watched
        entries = description["entries"]
        self._writes = [list(map(self.state.writes_of, entry["variants"])) for entry in entries]

    def load_weights(self, paths: list[bytes], key: str, unused: list[str]) -> None:
        self.weights.load(paths, key, unused)
        self.state.reset(kept=[])

    def push_weights(self) -> None:
        self.weights.push()

    def pull_state(self, entry: int, variant: int) -> None:
        self.state.pull(self._writes[entry][variant])

    def run(self, entry: int, call: Call, site: Any, inputs: list[Any]) -> Any:
        state, writes = self.state, self._writes[entry]
        if state.watched:
            state.prepare(writes, inputs)
        try:
            reply = call(site, inputs)
            if state.watched:
                state.pull(writes[reply[0]])
        except BaseException as error:
            # What a signal handler raises may come just after the call has ended.
            if not isinstance(error, Error | Mismatch):
                state.pull({name: kind for each in writes for name, kind in each.items()})
            raise
        return reply
