"""The forms of tokenizer.json that are accepted, and those that are refused."""

import json

import pytest
from tokenizers import pre_tokenizers

from compiler.tokenizer import main
from compiler.tokenizer.prepare import prepare
from compiler.tokenizer.refusal import Refusal
from tests.tokenizer import small

TEXT = small.with_vocabulary(small.bpe, pre_tokenizer=pre_tokenizers.Metaspace()).to_str(True)
SETTINGS = json.loads(TEXT)
MODEL = SETTINGS["model"]
BERT = {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]}


def changed(**settings) -> bytes:
    return json.dumps(SETTINGS | settings).encode()


def decoders(*steps: dict) -> bytes:
    return changed(decoder={"type": "Sequence", "decoders": steps})


SAME = {
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "utf16": TEXT.encode("utf-16"),
    "escaped": changed(),
    "old_merges": changed(model=MODEL | {"merges": [" ".join(pair) for pair in MODEL["merges"]]}),
    "untyped_model": changed(model={key: MODEL[key] for key in MODEL if key != "type"}),
    "old_metaspace": changed(
        pre_tokenizer={"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    ),
}
REFUSED = {
    "not JSON": b"[PAD]\n[UNK]\n",
    'no "model"': b'{"tokenizer_class": "BertTokenizer"}',
    "cannot read it: .*out of vocabulary": changed(model=MODEL | {"merges": [["a", "absent"]]}),
    "the model WordLevel": changed(model={"vocab": {"a": 0}, "unk_token": "a"}),
    "the normalizer Novel": changed(
        normalizer={"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Novel"}]}
    ),
    "the pre_tokenizer UnicodeScripts": changed(pre_tokenizer={"type": "UnicodeScripts"}),
    "the decoder CTC": changed(decoder={"type": "CTC"}),
    "the id 4000000000": changed(model=MODEL | {"vocab": MODEL["vocab"] | {"far": 4 * 10**9}}),
    "dropout": changed(model=MODEL | {"dropout": 0.1}),
    "unk_token 'absent'": changed(model=MODEL | {"unk_token": "absent"}),
    "Metaspace after ByteFallback": decoders({"type": "ByteFallback"}, SETTINGS["pre_tokenizer"]),
    "Strip as the first": decoders({"type": "Strip", "content": " ", "start": 1, "stop": 0}),
    '"stop"': decoders({"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 0, "stop": 1}),
    "BertProcessing after": changed(post_processor={"type": "Sequence", "processors": [BERT] * 2}),
    '"first" after .* NFC': changed(
        normalizer={"type": "NFC"},
        pre_tokenizer=SETTINGS["pre_tokenizer"] | {"prepend_scheme": "first"},
    ),
    "nothing of the added token 'FOX'": changed(
        normalizer={"type": "Replace", "pattern": {"String": "FOX"}, "content": ""}
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_same_bytes(form):
    assert prepare(SAME[form]) == prepare(TEXT.encode())


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(message):
    with pytest.raises(Refusal, match=message):
        prepare(REFUSED[message])


def test_a_refusal_names_the_file(tmp_path, monkeypatch):
    file = tmp_path / "tokenizer.json"
    file.write_bytes(REFUSED["the decoder CTC"])
    flags = ["out-header", "out-source", "namespace", "class-name", "symbol", "include-path"]
    arguments = [f"--{flag}={tmp_path}/unused" for flag in flags]
    monkeypatch.setattr("sys.argv", ["main", f"--tokenizer={file}", *arguments])
    with pytest.raises(SystemExit, match=f"^{file}: Ingot lacks the decoder CTC. It has Byte"):
        main.main()
