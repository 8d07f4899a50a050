"""The post-processor, truncation and padding, for runtime/tokenizer/layout.h."""

from array import array

from compiler.tokenizer import tables
from compiler.tokenizer.components import steps
from compiler.tokenizer.refusal import Refusal
from compiler.tokenizer.tables import Json, Part

_SIDES = ["Right", "Left"]
_STRATEGIES = ["LongestFirst", "OnlyFirst", "OnlySecond"]


def _text(name: str, type_id: int) -> Part:
    return ["AB".index(name), 0, type_id]


def _special(id: int, type_id: int) -> Part:
    return [2, id, type_id]


def _template(processor: Json, form: str) -> list[Part]:
    items = []
    for piece in processor[form]:
        ((kind, item),) = piece.items()
        if kind == "Sequence" and (form == "pair" or item["id"] == "A"):
            items.append(_text(item["id"], item["type_id"]))
        elif kind == "SpecialToken" and item["id"] in processor["special_tokens"]:
            ids = processor["special_tokens"][item["id"]]["ids"]
            items += [_special(id, item["type_id"]) for id in ids]
        else:
            raise Refusal(f"its {form} template uses {item['id']!r}, which is not defined there")
    return items


def _single_and_pair(processors: list[Json]) -> tuple[list[Part], list[Part]]:
    # ByteLevel changes only offsets.
    processors = [step for step in processors if step["type"] != "ByteLevel"]
    if not processors:
        return [_text("A", 0)], [_text("A", 0), _text("B", 1)]
    processor, *others = processors
    if others:
        raise Refusal(
            f"Ingot lacks the post_processor {others[0]['type']} after {processor['type']}"
        )
    if processor["type"] == "TemplateProcessing":
        return _template(processor, "single"), _template(processor, "pair")
    start, end = processor["cls"][1], processor["sep"][1]
    single = [_special(start, 0), _text("A", 0), _special(end, 0)]
    if processor["type"] == "BertProcessing":
        return single, [*single, _text("B", 1), _special(end, 1)]
    return single, [*single, _special(end, 0), _text("B", 0), _special(end, 0)]


def _truncation(setting: Json | None) -> Part:
    if setting is None:
        return False
    return [
        True,
        array("q", [min(setting["max_length"], 2**63 - 1)]),
        _STRATEGIES.index(setting["strategy"]),
        _SIDES.index(setting["direction"]),
    ]


def _padding(setting: Json | None) -> Part:
    if setting is None:
        return False
    length = 0 if setting["strategy"] == "BatchLongest" else setting["strategy"]["Fixed"]
    return [
        True,
        setting["pad_id"],
        length,
        setting["pad_to_multiple_of"] or 1,
        _SIDES.index(setting["direction"]),
        setting["pad_type_id"],
    ]


def layout_part(settings: Json) -> Part:
    return [
        [tables.counted(items) for items in _single_and_pair(steps(settings["post_processor"]))],
        _truncation(settings["truncation"]),
        _padding(settings["padding"]),
    ]
