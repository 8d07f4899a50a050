"""Builds a folder of the compiler that is one library."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load(":quoted.bzl", "quoted")

def folder_library(name, deps, **kwargs):
    """Makes a library of this folder's sources, and `<name>_test` of its `*_test.cc`, if any.

    Each `x.inc` can be included as a string literal, from `x.quoted.inc`.

    Args:
      name: The library's name.
      deps: Of the library and of its test.
      **kwargs: Other attributes of the library.
    """
    texts = native.glob(["*.inc"], allow_empty = True)
    tests = native.glob(["*_test.cc"], allow_empty = True)
    if texts:
        quoted(name = name + "_text", srcs = texts)
    cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = tests),
        hdrs = native.glob(["*.h"]),
        textual_hdrs = [name + "_text"] if texts else [],
        visibility = ["//:may_use_compiler"],
        deps = deps,
        **kwargs
    )
    if tests:
        cc_test(
            name = name + "_test",
            size = "small",
            srcs = tests,
            deps = [name] + deps + ["//third_party:gtest_main"],
        )
