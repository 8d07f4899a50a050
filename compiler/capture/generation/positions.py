"""How far a model's positions reach, and what about them a short probe would not show."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..base.errors import Kind, Refusal

_LONGEST_DEFAULT_CONTEXT = 4096
_LEAST_CONTEXT = 16
_WINDOWS = ("sliding_window", "attention_chunk_size")
# Shorter than the probe's prompt.
_SHORT_WINDOW = 3


def _rotary_settings(config: Any) -> list[dict[str, Any]]:
    """There may be some for each type of layer."""
    settings = getattr(config, "rope_parameters", None) or {}
    return [settings, *(each for each in settings.values() if isinstance(each, dict))]


def _positions(config: Any) -> int | None:
    # Past this, the frequencies of all earlier positions would change.
    limits = [
        settings["original_max_position_embeddings"]
        for settings in _rotary_settings(config)
        if settings.get("rope_type") == "longrope"
    ]
    names = ("max_target_positions", "max_position_embeddings", "max_seq_len")
    limits += [getattr(config, name, None) for name in names]
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)


def choose_context(model: Any, wanted: int) -> int:
    most = _positions(model.config.get_text_config(decoder=True))
    if wanted and not _LEAST_CONTEXT <= wanted <= (most or wanted):
        remedy = f"choose at least {_LEAST_CONTEXT}"
        remedy += f" and at most the model's {most} positions" if most else ""
        raise Refusal(f"{{context}} is {wanted}", remedy, kind=Kind.DECLARATION)
    return wanted or min(most or _LONGEST_DEFAULT_CONTEXT, _LONGEST_DEFAULT_CONTEXT)


def fix_frequencies(model: Any) -> None:
    """Rotary frequencies that follow the length keep their first values within the context."""

    def fixed(kind: str) -> str:
        return "default" if kind == "longrope" or "dynamic" in kind else kind

    for module in model.modules():
        kind = getattr(module, "rope_type", None)
        if isinstance(kind, str):
            module.rope_type = fixed(kind)
        elif isinstance(kind, dict):
            module.rope_type = {layers: fixed(each) for layers, each in kind.items()}


def windows(model: Any, context: int) -> dict[str, int]:
    """Those that a full context outgrows, by their names in the configuration."""
    config = model.config.get_text_config(decoder=True)
    sizes = {name: getattr(config, name, None) for name in _WINDOWS}
    return {name: size for name, size in sizes.items() if type(size) is int and 0 < size < context}


@contextlib.contextmanager
def shortened(model: Any, sizes: dict[str, int]) -> Iterator[None]:
    """Makes those windows so short that a probe outgrows them."""
    settings = vars(model.config.get_text_config(decoder=True))
    settings.update(dict.fromkeys(sizes, _SHORT_WINDOW))
    try:
        yield
    finally:
        settings.update(sizes)
