"""Every normalizer and pre-tokenizer, by name."""

from tokenizers import Regex, normalizers
from tokenizers import pre_tokenizers as pre

from tests.tokenizer import small

CHARSMAP = small.charsmap(
    {"\r": " ", "\n": " ", "\x7f": "", "\xa0": " ", "\u200d": " ", "™": "TM", "ﬁ": "fi", "©": "c"}
    | {"e\u0301": "é", "ｶ": "カ", "ｶﾞ": "ガ", "\u0958": "क\u093c", "Ａ": "A", "𝐀": "A", "s": "S"}
)
LLAMA_3_WORDS = Regex(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]

NORMALIZERS = {
    "bert": normalizers.BertNormalizer(),
    "bert_accents": normalizers.BertNormalizer(False, False, True, False),
    "bert_keeping_accents": normalizers.BertNormalizer(strip_accents=False),
    "charsmap": normalizers.Precompiled(CHARSMAP),
    "nfc": normalizers.NFC(),
    "nfd": normalizers.NFD(),
    "nfkc": normalizers.NFKC(),
    "nfkd": normalizers.NFKD(),
    "nmt": normalizers.Nmt(),
    "replace_empty": normalizers.Replace(Regex("e*"), "-"),
    "replace_nothing": normalizers.Replace("", "-"),
    "strip": normalizers.Sequence([normalizers.Strip(), normalizers.Prepend("▁")]),
    "strip_left": normalizers.Strip(right=False),
    "strip_accents": normalizers.StripAccents(),
}
PRE_TOKENIZERS = {
    "bert": pre.BertPreTokenizer(),
    "byte_level": pre.ByteLevel(),
    "delimiter": pre.CharDelimiterSplit("é"),
    "digit_runs": pre.Digits(),
    "first_word": pre.Sequence([pre.Digits(True), pre.Metaspace(prepend_scheme="first")]),
    "metaspace_never": pre.Metaspace(prepend_scheme="never"),
    "punctuation": pre.Punctuation("merged_with_previous"),
    "whitespace": pre.Whitespace(),
    **{
        f"split_{behavior}_{invert}": pre.Split(Regex(r"\p{L}{2}| |\d*"), behavior, invert)
        for behavior in BEHAVIORS
        for invert in (False, True)
    },
}
