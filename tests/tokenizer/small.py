"""Small tokenizers for the tests. They are written from a seed, which trainers do not take."""

import struct
from collections.abc import Mapping
from random import Random
from typing import Any

from tokenizers import AddedToken, Tokenizer, models

from tests.tokenizer import texts

SPECIAL = ["<pad>", "<s>", "</s>", "<unk>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
ADDED = [
    AddedToken("<mask>", lstrip=True, special=True),
    AddedToken("<|end|>", rstrip=True, special=True),
    AddedToken("<|end|>!", special=True, normalized=True),
    AddedToken("FOX", single_word=True),
    AddedToken("é 東", normalized=False),
    AddedToken("ß", single_word=True, lstrip=True, rstrip=True, normalized=False),
]


def _numbered(tokens: list[str]) -> dict[str, int]:
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def _substrings(words: list[str], random: Random) -> list[str]:
    """Leaves a few characters out."""
    found = [char for char in dict.fromkeys("".join(words)) if random.random() < 0.95]
    for word in words * 3:
        start = random.randrange(len(word))
        found.append(word[start : start + random.randint(2, 5)])
    return list(dict.fromkeys(found))


def word_piece(words: list[str], random: Random) -> models.Model:
    pieces = _substrings(words, random)
    vocabulary = _numbered([*SPECIAL, *pieces, *("##" + piece for piece in pieces), "do not"])
    return models.WordPiece(vocabulary, unk_token="<unk>", max_input_chars_per_word=9)


def unigram(words: list[str], random: Random, byte_fallback: bool = False) -> models.Model:
    tokens = [*SPECIAL, *(BYTES if byte_fallback else []), *_substrings(words, random)]
    # Few scores, so that paths tie.
    scored = [(token, -random.choice([1, 2, 3, 4.1, 9.3])) for token in tokens]
    return models.Unigram(scored, SPECIAL.index("<unk>"), byte_fallback)


def bpe(words: list[str], random: Random, **settings: Any) -> models.Model:
    prefix = settings.get("continuing_subword_prefix", "")
    tokens = [*SPECIAL, *(BYTES[:0xF0] if settings.get("byte_fallback") else [])]
    merges = []
    for word in [*words, "aaaa", "\n\n\n"]:
        parts = [word[0], *(prefix + char for char in word[1:])]
        parts[-1] += settings.get("end_of_word_suffix", "")
        tokens += parts
        for _ in range(random.randrange(len(parts))):
            at = random.randrange(len(parts) - 1)
            merges.append((parts[at], parts[at + 1]))
            parts[at : at + 2] = [parts[at] + parts[at + 1].removeprefix(prefix)]
            tokens.append(parts[at])
    return models.BPE(_numbered(tokens), list(dict.fromkeys(merges)), **settings)


def with_vocabulary(make_model: Any, **components: Any) -> Tokenizer:
    """The vocabulary covers the words that the components make of the sentences."""
    tokenizer = transparent(**components)
    words = []
    for text in texts.SENTENCES:
        if tokenizer.normalizer is not None:
            text = tokenizer.normalizer.normalize_str(text)
        if tokenizer.pre_tokenizer is None:
            words.append(text)
        else:
            words += [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]
    tokenizer.model = make_model(words, Random(0))
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens(ADDED)
    return tokenizer


def transparent(**components: Any) -> Tokenizer:
    """Its ids spell each word in bytes, and then a bar, so they hide no difference."""
    model = models.BPE(_numbered(BYTES), [], byte_fallback=True, end_of_word_suffix="|")
    tokenizer = Tokenizer(model)
    for role, component in components.items():
        setattr(tokenizer, role, component)
    return tokenizer


def charsmap(changes: Mapping[str, str]) -> bytes:
    """SentencePiece's form, with 256 units for each node of the trie."""
    keys = {key.encode(): result.encode() for key, result in changes.items()}
    nodes = sorted({key[:size] for key in keys for size in range(len(key) + 1)})
    bases = {node: 256 * number for number, node in enumerate(nodes, start=1)}
    units, results = [bases[b""] << 10] + [0] * (256 * len(nodes) + 255), b""
    for node in nodes[1:]:
        place = bases[node[:-1]] ^ node[-1]
        units[place] = (place ^ bases[node]) << 10 | (node in keys) << 8 | node[-1]
        if node in keys:
            units[bases[node]] = 1 << 31 | len(results)
            results += keys[node] + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + results
