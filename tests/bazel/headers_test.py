"""A workspace may have a runtime/ folder of its own."""

import re
import shutil

from workspace import ROOT, Workspace

BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")
cc_library(name = "runtime", hdrs = glob(["**/*.h"]))
cc_library(
    name = "user",
    srcs = ["user.cc"],
    deps = [":runtime", "//examples/hello:classifier", "@rules_ingot//runtime/generation"],
)
"""
# What the headers of torch_export, ingot_tokenizer and ingot_generator bring in.
OURS = """
#include "examples/hello/classifier.h"
#include "runtime/generation/ingot_generator.h"
#include "runtime/tokenizer/ingot_tokenizer.h"

int sizes = sizeof(ingot::models::Classifier) + sizeof(ingot::Generator) + sizeof(ingot::Tokenizer);
"""


def test_our_headers_and_guards_collide_with_none_of_the_users(consumer: Workspace) -> None:
    """For each of our headers the user has one at the same path, with Google's style of guard."""
    paths = [path.relative_to(ROOT) for path in ROOT.glob("runtime/**/*.h")]
    theirs = ""
    for number, path in enumerate(path for path in paths if "ingot_" not in path.name):
        guard = re.sub(r"\W", "_", str(path)).upper() + "_"
        consumer.write(str(path), f"#ifndef {guard}\n#define {guard}\nstruct T{number};\n#endif\n")
        theirs += f'#include "{path}"\nT{number}* t{number};\n'
    assert "runtime/tensor.h" in theirs
    consumer.write("runtime/BUILD.bazel", BUILD)
    try:
        for source in (theirs + OURS, OURS + theirs):
            consumer.write("runtime/user.cc", source)
            consumer.bazel("build", "--output_groups=compilation_outputs", "//runtime:user")
    finally:
        # Outside a sandbox, these would hide the headers that the manual's examples include.
        shutil.rmtree(consumer.folder / "runtime")
