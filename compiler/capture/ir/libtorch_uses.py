"""The refusal that names every operator which only LibTorch could run."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..base.errors import Refusal
from ..base.source_lines import Position

_REMEDY = "add {the fallback} to run {them} in LibTorch"


@dataclass(frozen=True)
class Use:
    """One line's need of LibTorch. `name` is the operator that the line called."""

    name: str
    position: Position | None
    reason: str = ""
    remedy: str = ""
    is_random: bool = False

    @property
    def explanation(self) -> str:
        return "; ".join(filter(None, (self.reason, self.remedy)))


def listed(uses: Iterable[Use]) -> Refusal:
    groups: dict[tuple[str, str], dict[Position, None]] = {}
    first: Use | None = None
    for use in uses:
        first = first or use
        places = groups.setdefault((use.name, use.explanation), {})
        places.update({use.position: None} if use.position else {})
    assert first is not None
    count = len({name for name, _ in groups})
    what = f"{count} operators" if count > 1 else f"the operator {first.name}"
    remedy = _REMEDY.replace("{them}", "them" if count > 1 else "it")
    refusal = Refusal(f"{what} cannot be compiled", remedy, first.position)
    for (name, explanation), places in groups.items():
        line = ": ".join(filter(None, (name, ", ".join(map(str, sorted(places))), explanation)))
        if len(groups) > 1 or len(places) > 1 or explanation:
            refusal.details.append(line)
    return refusal
