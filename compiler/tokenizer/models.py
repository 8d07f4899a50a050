"""The vocabulary and its algorithm, for runtime/tokenizer/model.h."""

from array import array

from compiler.tokenizer import tables
from compiler.tokenizer.refusal import Refusal
from compiler.tokenizer.tables import NONE, Json, Part

# How far an unknown character scores below the rarest token.
_UNKNOWN_PENALTY = 10.0


def _word_piece(model: Json, _ids: dict[str, int]) -> Part:
    return [model["continuing_subword_prefix"], min(model["max_input_chars_per_word"], NONE)]


def _bpe(model: Json, ids: dict[str, int]) -> Part:
    if model["dropout"]:
        raise Refusal('Ingot lacks the "dropout" of BPE, which is random; set it to null')
    prefix, merges = model["continuing_subword_prefix"] or "", model["merges"]
    ranks = {(ids[left], ids[right]): rank for rank, (left, right) in enumerate(merges)}
    pairs = sorted(ranks)
    skipped = len(prefix.encode())
    return [
        prefix,
        model["end_of_word_suffix"] or "",
        model["fuse_unk"],
        model["ignore_merges"],
        tables.pair_index(pairs),
        tables.numbers(ranks[pair] for pair in pairs),
        tables.numbers(ids[left + right.encode()[skipped:].decode()] for left, right in merges),
    ]


def _unigram(model: Json, _ids: dict[str, int]) -> Part:
    scores = array("d", (score for _, score in model["vocab"]))
    return [scores, array("d", [min(scores, default=0) - _UNKNOWN_PENALTY])]


MODELS = {"WordPiece": _word_piece, "BPE": _bpe, "Unigram": _unigram}


def _unknown_id(model: Json, ids: dict[str, int]) -> int:
    if (token := model.get("unk_token")) is None:
        return NONE if model.get("unk_id") is None else int(model["unk_id"])
    if token not in ids:
        raise Refusal(f"its unk_token {token!r} is not in its vocabulary")
    return ids[token]


def model_part(model: Json, ids: dict[str, int]) -> Part:
    fallback = ids if model.get("byte_fallback") else {}
    return [
        list(MODELS).index(model["type"]),
        tables.trie({token.encode(): id for token, id in ids.items()}),
        _unknown_id(model, ids),
        tables.numbers(fallback.get(f"<0x{byte:02X}>", NONE) for byte in range(256)),
        MODELS[model["type"]](model, ids),
    ]
