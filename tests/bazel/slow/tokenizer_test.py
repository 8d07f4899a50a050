"""The examples of docs/tokenizers.md, built by the user's toolchain in another workspace."""

import re

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from workspace import ROOT, Workspace

BINARY = """
cc_binary(name = "main", srcs = ["main.cc"], deps = [":bert_tokenizer"], copts = ["-std=c++14"])
"""
MAIN = """
#include <iostream>

#include "words/bert_tokenizer.h"

int main() {{
  {}
  const auto& ids = batch.ids;
  for (const int64_t id : ids) std::cout << id << " ";
  {}
}}
"""


def test_the_manuals_examples(from_source: Workspace) -> None:
    vocabulary = ["[UNK]", "[PAD]", "a", "cat", "s", "##at", "."]
    tokenizer = Tokenizer(models.WordPiece({token: id for id, token in enumerate(vocabulary)}))
    tokenizer.normalizer = normalizers.Replace("A", "a")
    tokenizer.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(" ")
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(["[PAD]"])
    tokenizer.add_tokens(["."])
    page = (ROOT / "docs/tokenizers.md").read_text()
    module, build, *code = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    load = 'load("@rules_cc//cc:defs.bzl", "cc_binary")\n'
    with (from_source.folder / "MODULE.bazel").open("a") as file:
        file.write(module.replace("repo_id", 'folder = "words",\n    repo_id'))
    from_source.write("words/BUILD.bazel", load + build + BINARY)
    from_source.write("words/main.cc", MAIN.format(*code))
    from_source.write("words/tokenizer.json", tokenizer.to_str())
    assert from_source.bazel("run", "//words:main").stdout == "2 3 4 5 6 0 1 1 1 1 a cat sat. [UNK]"
