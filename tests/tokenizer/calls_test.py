"""What the C++ API promises beyond agreeing with `tokenizers`."""

from random import Random

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from tests.tokenizer import comparisons, driver, small
from tests.tokenizer.driver import Failure, Options


def byte_tokenizer() -> Tokenizer:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({char: id for id, char in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.BertProcessing(("!", 0), ("!", 0))
    return tokenizer


@pytest.fixture(scope="module")
def ours():
    with driver.start(byte_tokenizer().to_str()) as started:
        yield started


def test_a_stream_gives_each_character_with_its_last_byte(ours):
    ids = byte_tokenizer().encode("aé🙂東", add_special_tokens=False).ids
    assert ours.stream(ids[:-1]) == ["a", "", "é", "", "", "", "🙂", "", "", "\ufffd"]


def test_takes_as_utf8_exactly_what_python_does(ours):
    random = Random(0)
    edges = bytes.fromhex("00 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5 ff")
    for _ in range(2000):
        data = b"ok" + bytes([random.choice(edges), *random.choices(edges[1:9], k=3)])
        data = data[: random.randint(3, 6)]
        try:
            data.decode()
        except UnicodeDecodeError as error:
            with pytest.raises(
                Failure, match=f"^the text is not valid UTF-8 at byte {error.start}$"
            ):
                ours.encode([data])
        else:
            assert len(ours.encode([data])[0][0]) == len(data) + 2


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([("a", "b"), ("a", b"\xe9")], Options(), "row 1: the second text is not valid UTF-8"),
        (["a", "abc"], Options(), "row 0 has 3 tokens and another has 5; set the options' padding"),
        (["a", "abc"], Options(padding={"pad_id": 0, "length": 4}), "row 0 has 4 tokens"),
        (["a"], Options(padding={"pad_id": -1, "length": 4}), "padding needs the id"),
        (["a"], Options(padding={"pad_id": 0, "length": -4}), "out of range"),
        (["a"], Options(padding={"pad_id": 0, "pad_to_multiple_of": 0}), "out of range"),
        ([("a", "b")], Options(truncation={"max_length": 2}), "special tokens alone take 3"),
    ],
)
def test_explains_bad_arguments(ours, inputs, options, message):
    with pytest.raises(Failure, match=message):
        ours.encode(inputs, options)


def test_explains_bad_ids_and_tokens(ours):
    with pytest.raises(Failure, match="negative id -100"):
        ours.decode([5, -100])
    with pytest.raises(Failure, match="no token '<eos>'"):
        ours.ask("id", "<eos>")


def test_an_empty_batch_has_no_rows(ours):
    assert ours.encode([]) == []


def test_options_take_the_place_of_the_files_settings():
    reference = byte_tokenizer()
    reference.enable_truncation(9, strategy="only_second", direction="left")
    reference.enable_padding(
        direction="left", pad_id=7, pad_type_id=2, length=10, pad_to_multiple_of=4
    )
    pairs = [("ab", "cdefghij"), ("", "k")]
    with driver.start(reference.to_str()) as ours:
        assert ours.encode(pairs) == comparisons.expected_rows(reference, pairs, True)
        neither = Options(truncation={"max_length": 2**63 - 1}, padding={"pad_id": -1})
        expected = comparisons.expected_rows(byte_tokenizer(), pairs[:1], True)
        assert ours.encode(pairs[:1], neither) == expected


def test_a_long_word():
    reference = small.with_vocabulary(small.bpe)
    word = "The quick" * 20_000
    with driver.start(reference.to_str()) as ours:
        assert ours.encode([word])[0][0] == reference.encode(word).ids


def test_an_unknown_character_without_an_unknown_token_is_an_error():
    with (
        driver.start(Tokenizer(models.Unigram([("a", -1.0)])).to_str()) as ours,
        pytest.raises(Failure, match="no token for 'é'"),
    ):
        ours.encode(["aé"])
