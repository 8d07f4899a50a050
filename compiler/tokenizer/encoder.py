"""The added tokens, normalizer and pre-tokenizer, for runtime/tokenizer/encoder.h."""

from functools import cache

from tokenizers import Tokenizer

from compiler.tokenizer import rewrites, tables, unicode
from compiler.tokenizer.charsmap import read_charsmap
from compiler.tokenizer.components import steps
from compiler.tokenizer.models import model_part
from compiler.tokenizer.refusal import Refusal
from compiler.tokenizer.rewrites import When
from compiler.tokenizer.tables import Json, Part

_BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
# GPT-2's, which a ByteLevel step implies.
_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


@cache
def _strip_bert_accents() -> list[Part]:
    # Only the removals are needed: the text is decomposed by then.
    changes = unicode.changes("BertNormalizer", False, False, True, False)
    removals = {char: "" for char, result in changes.items() if not result}
    return [rewrites.map_like("NFD"), rewrites.order_marks(), rewrites.map_chars(removals)]


def _bert_normalizer(step: Json) -> list[Part]:
    cleaning = step["clean_text"], step["handle_chinese_chars"]
    parts = [rewrites.map_like("BertNormalizer", *cleaning, False, False)] if any(cleaning) else []
    if step["lowercase"] if step["strip_accents"] is None else step["strip_accents"]:
        parts += _strip_bert_accents()
    return [*parts, rewrites.map_like("Lowercase")] if step["lowercase"] else parts


def _normalizer(step: Json) -> list[Part]:
    match name := step["type"]:
        case "BertNormalizer":
            return _bert_normalizer(step)
        case "Lowercase" | "Nmt" | "StripAccents":
            return [rewrites.map_like(name)]
        case "NFD" | "NFKD":
            return [rewrites.map_like(name), rewrites.order_marks()]
        case "NFC" | "NFKC":
            return [*_normalizer({"type": name.replace("C", "D")}), rewrites.compose()]
        case "Precompiled":
            return [rewrites.charsmap(read_charsmap(step["precompiled_charsmap"]))]
        case "Prepend":
            return [rewrites.prepend(step["prepend"], When.UNLESS_EMPTY)]
        case "Replace":
            return [rewrites.replace(rewrites.pattern(step["pattern"]), step["content"])]
        case "Strip":
            return [rewrites.strip(step["strip_left"], step["strip_right"])]
    raise AssertionError(name)


def _split(pattern: Part, behavior: str, invert: bool = False) -> Part:
    return [True, pattern, _BEHAVIORS.index(behavior), invert]


def _split_at(char_set: Part, behavior: str) -> Part:
    return _split(rewrites.one_of(char_set), behavior)


def _rewrite(rewrite: Part, only_at_start: bool = False) -> Part:
    return [False, rewrite, only_at_start]


def _byte_level(step: Json) -> list[Part]:
    parts = []
    if step["add_prefix_space"]:
        parts.append(_rewrite(rewrites.prepend(" ", When.UNLESS_PRESENT)))
    if step["use_regex"]:
        parts.append(_split(rewrites.expression(_WORDS), "Isolated"))
    return [*parts, _rewrite(rewrites.map_bytes())]


def _metaspace(step: Json) -> list[Part]:
    mark, scheme = step["replacement"], step["prepend_scheme"]
    parts = [_rewrite(rewrites.replace(rewrites.literal(" "), mark))]
    if scheme != "never":
        parts.append(_rewrite(rewrites.prepend(mark, When.UNLESS_PRESENT), scheme == "first"))
    return [*parts, _split(rewrites.literal(mark), "MergedWithNext")] if step["split"] else parts


def _pre_tokenizer(step: Json) -> list[Part]:
    match name := step["type"]:
        case "BertPreTokenizer":
            words = _split_at(unicode.spaces(), "Removed")
            return [words, _split_at(unicode.punctuation(), "Isolated")]
        case "ByteLevel":
            return _byte_level(step)
        case "CharDelimiterSplit":
            return [_split(rewrites.literal(step["delimiter"]), "Removed")]
        case "Digits":
            behavior = "Isolated" if step["individual_digits"] else "Contiguous"
            return [_split_at(unicode.digits(), behavior)]
        case "Metaspace":
            return _metaspace(step)
        case "Punctuation":
            return [_split_at(unicode.punctuation(), step["behavior"])]
        case "Split":
            return [_split(rewrites.pattern(step["pattern"]), step["behavior"], step["invert"])]
        case "Whitespace":
            words = _split_at(unicode.spaces(), "Removed")
            return [words, _split_at(unicode.word_characters(), "Contiguous")]
        case "WhitespaceSplit":
            return [_split_at(unicode.spaces(), "Removed")]
    raise AssertionError(name)


def _check_first_word(normalizers: list[Json], pre_tokenizers: list[Json]) -> None:
    """Once the text is rewritten, only offsets into the original could tell its first word."""
    rewriters = [step["type"] for step in normalizers]
    for step in pre_tokenizers:
        if step.get("prepend_scheme") == "first" and rewriters:
            raise Refusal(
                'Ingot lacks the pre_tokenizer Metaspace with "prepend_scheme": "first" after'
                f" a step that changes the text, here {rewriters[0]}"
            )
        if step["type"] in ("ByteLevel", "Metaspace"):
            rewriters.append(step["type"])


def _added_tokens(tokenizer: Tokenizer, added: list[Json]) -> Part:
    # Of two tokens that are normalized to the same text, the first one wins.
    added = sorted(added, key=lambda token: not token["special"])
    raw: dict[bytes, int] = {}
    normalized: dict[bytes, int] = {}
    for place, token in enumerate(added):
        text = token["content"]
        if token["normalized"] and tokenizer.normalizer is not None:
            text = tokenizer.normalizer.normalize_str(text)
        if not text:
            raise Refusal(f"its normalizer leaves nothing of the added token {token['content']!r}")
        (normalized if token["normalized"] else raw).setdefault(text.encode(), place)
    fields = ["id", "special", "single_word", "lstrip", "rstrip"]
    used = {field for token in added for field in fields if token[field]}
    return [
        tables.counted([[token[field] for field in fields] for token in added]),
        tables.trie({token["content"].encode(): place for place, token in enumerate(added)}),
        tables.trie(raw),
        tables.trie(normalized),
        unicode.spaces() if used & {"lstrip", "rstrip"} else tables.char_table([]),
        unicode.word_characters() if "single_word" in used else tables.char_table([]),
    ]


def encoder_part(tokenizer: Tokenizer, settings: Json) -> Part:
    normalizers, pre_tokenizers = steps(settings["normalizer"]), steps(settings["pre_tokenizer"])
    _check_first_word(normalizers, pre_tokenizers)
    return [
        _added_tokens(tokenizer, settings["added_tokens"]),
        tables.counted([part for step in normalizers for part in _normalizer(step)]),
        tables.counted([part for step in pre_tokenizers for part in _pre_tokenizer(step)]),
        model_part(settings["model"], tokenizer.get_vocab(with_added_tokens=False)),
    ]
