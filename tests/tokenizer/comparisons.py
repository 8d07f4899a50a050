"""Compares the C++ tokenizer with `tokenizers` on seeded input."""

from collections.abc import Sequence
from random import Random
from typing import Any

from tokenizers import Tokenizer

from tests.tokenizer import texts
from tests.tokenizer.driver import SIDES, STRATEGIES, Driver, Failure, Options, Row


def expected_rows(reference: Tokenizer, inputs: Sequence[Any], add_special: bool) -> list[Row]:
    rows = reference.encode_batch(inputs, add_special_tokens=add_special)
    return [(row.ids, row.type_ids, row.attention_mask) for row in rows]


def _added_tokens(reference: Tokenizer, random: Random) -> list[str]:
    added = [token.content for _, token in sorted(reference.get_added_tokens_decoder().items())]
    return random.sample(added, min(len(added), 20))


def compare_encoding(driver: Driver, reference: Tokenizer, count: int) -> None:
    random = Random(1)
    tokens = _added_tokens(reference, random)
    for text in ["", " ", *texts.SENTENCES, *(texts.text(random, tokens) for _ in range(count))]:
        item = (text, texts.text(random, tokens)) if random.random() < 0.2 else text
        options = Options(random.random() < 0.8, random.random() < 0.8)
        reference.encode_special_tokens = not options.match_special_tokens
        expected = expected_rows(reference, [item], options.add_special_tokens)
        assert driver.encode([item], options) == expected, (ascii(item), options)
    reference.encode_special_tokens = False


def compare_decoding(driver: Driver, reference: Tokenizer, count: int) -> None:
    random = Random(2)
    tokens, size = _added_tokens(reference, random), max(reference.get_vocab().values()) + 1
    assert driver.ask("size") == size
    for _ in range(count):
        ids = reference.encode(texts.text(random, tokens)).ids
        # Stray ids break characters apart, and some have no token.
        for _ in range(random.choice([0, 1, 8])):
            stray = random.randrange(random.choice([300, size + 3]))
            ids.insert(random.randint(0, len(ids)), stray)
        ids, skip = ids[random.randrange(3) :], random.random() < 0.5
        expected = reference.decode(ids, skip_special_tokens=skip)
        assert driver.decode(ids, skip) == expected, ids
        assert "".join(driver.stream(ids, skip)) == expected, ids
        for id in ids[:2]:
            if (token := reference.id_to_token(id)) is not None:
                assert driver.ask("id", token) == reference.token_to_id(token)


def _random_options(random: Random) -> Options:
    longest = random.choice([4, 5, 12, 13, 40, 200])
    truncation = {
        "max_length": longest,
        "strategy": random.choice([*STRATEGIES, STRATEGIES[0]]),
        "direction": random.choice(SIDES),
    }
    padding = {
        "pad_id": random.randrange(5),
        "pad_type_id": random.randrange(3),
        "length": random.choice([None, longest, longest + 3]),
        "pad_to_multiple_of": random.choice([1, 8]),
        "direction": random.choice(SIDES),
    }
    return Options(random.random() < 0.8, truncation=truncation, padding=padding)


def compare_batches(driver: Driver, reference: Tokenizer, count: int) -> None:
    """Leaves `reference` with other truncation and padding."""
    random = Random(3)
    for _ in range(count):
        options, paired = _random_options(random), random.random() < 0.6
        inputs = [
            (texts.text(random), texts.text(random)) if paired else texts.text(random)
            for _ in range(random.randint(1, 3))
        ]
        assert options.truncation and options.padding
        reference.enable_truncation(**options.truncation)
        reference.enable_padding(**options.padding)
        try:
            expected = expected_rows(reference, inputs, options.add_special_tokens)
        except Exception as error:
            assert "Truncation error" in str(error)
            expected = None
        try:
            found = driver.encode(inputs, options)
        except Failure as failure:
            assert "cannot reach max_length" in str(failure)
            found = None
        assert found == expected, (ascii(inputs), options)
