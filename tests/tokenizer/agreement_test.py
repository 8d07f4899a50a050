"""Small tokenizers of every kind against `tokenizers`."""

from functools import partial
from itertools import product

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, processors
from tokenizers import pre_tokenizers as pre

from tests.tokenizer import comparisons, components, driver, small

TEMPLATE = processors.TemplateProcessing(
    single="<s> $A:1 end",
    pair="$B:2 <s>:1 $A end:1",
    special_tokens=[("<s>", 1), {"id": "end", "ids": [2, 0], "tokens": ["</s>", "<pad>"]}],
)
SHAPES = {
    "bert": {
        "make_model": small.word_piece,
        "normalizer": normalizers.BertNormalizer(),
        "pre_tokenizer": pre.BertPreTokenizer(),
        "post_processor": processors.BertProcessing(("</s>", 2), ("<s>", 1)),
        "decoder": decoders.WordPiece(),
    },
    "roberta": {
        "make_model": small.bpe,
        "pre_tokenizer": pre.ByteLevel(add_prefix_space=False),
        "post_processor": processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
        "decoder": decoders.ByteLevel(),
    },
    "llama_2": {
        "make_model": partial(small.bpe, unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        "pre_tokenizer": pre.Metaspace(prepend_scheme="first", split=False),
        "decoder": decoders.Sequence(
            [
                decoders.Replace("▁", " "),
                decoders.ByteFallback(),
                decoders.Fuse(),
                decoders.Strip(" ", left=2),
            ]
        ),
    },
    "llama_3": {
        "make_model": partial(small.bpe, ignore_merges=True),
        "pre_tokenizer": pre.Sequence(
            [pre.Split(components.LLAMA_3_WORDS, "isolated"), pre.ByteLevel(False, use_regex=False)]
        ),
        "post_processor": processors.Sequence([processors.ByteLevel(), TEMPLATE]),
        "decoder": decoders.ByteLevel(),
    },
    "affixes": {
        "make_model": partial(
            small.bpe, unk_token="<unk>", continuing_subword_prefix="@@", end_of_word_suffix="</w>"
        ),
        "pre_tokenizer": pre.WhitespaceSplit(),
    },
    "t5": {
        "make_model": small.unigram,
        "normalizer": normalizers.Sequence(
            [normalizers.Precompiled(components.CHARSMAP), normalizers.Replace(Regex(" {2,}"), " ")]
        ),
        "pre_tokenizer": pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
        "post_processor": TEMPLATE,
        "decoder": decoders.Metaspace(),
    },
    "unigram_bytes": {
        "make_model": partial(small.unigram, byte_fallback=True),
        "pre_tokenizer": pre.Metaspace(prepend_scheme="never"),
        "decoder": decoders.Sequence(
            [decoders.Metaspace(prepend_scheme="never"), decoders.ByteFallback()]
        ),
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_whole_tokenizers(shape):
    text = small.with_vocabulary(**SHAPES[shape]).to_str()
    reference = Tokenizer.from_str(text)
    with driver.start(text) as ours:
        comparisons.compare_encoding(ours, reference, 400)
        comparisons.compare_decoding(ours, reference, 150)
        comparisons.compare_batches(ours, reference, 60)


@pytest.mark.parametrize("name", components.NORMALIZERS)
def test_normalizers(name):
    reference = small.transparent(normalizer=components.NORMALIZERS[name])
    with driver.start(reference.to_str()) as ours:
        comparisons.compare_encoding(ours, reference, 150)


@pytest.mark.parametrize("name", components.PRE_TOKENIZERS)
def test_pre_tokenizers(name):
    reference = small.transparent(pre_tokenizer=components.PRE_TOKENIZERS[name])
    with driver.start(reference.to_str()) as ours:
        comparisons.compare_encoding(ours, reference, 100)


def test_the_charsmap_sees_the_same_graphemes():
    # A short grapheme loses the accent after a letter that is mapped, and a long one keeps it.
    starts = ["", "\r", "\u0600", "क\u094d", "\u0600क\u094d\u200d", "ក\u17d2", "🙂\u200d", "🇯"]
    reference = small.transparent(normalizer=components.NORMALIZERS["charsmap"])
    with driver.start(reference.to_str()) as ours:
        for text in (f"{start}{end}\u0301" for start in starts for end in "s\n\u0958™"):
            assert ours.encode([text])[0][0] == reference.encode(text).ids, ascii(text)


@pytest.mark.parametrize(("lstrip", "rstrip"), [(False, False), (False, True), (True, True)])
def test_an_added_space_after_a_token_that_strips_spaces(lstrip, rstrip):
    reference = small.transparent()
    reference.add_tokens(
        [AddedToken("a", rstrip=True), AddedToken("\n", lstrip=lstrip, rstrip=rstrip)]
    )
    with driver.start(reference.to_str()) as ours:
        for text in map("".join, product("ab \n", repeat=4)):
            assert ours.encode([text])[0][0] == reference.encode(text).ids, ascii(text)
