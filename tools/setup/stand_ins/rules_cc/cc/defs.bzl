"""Bazel 7's built-in C++ rules, under the names that rules_cc gives them."""

load(":builtins.bzl", "BUILTIN_CC_INFO", "builtin_cc_common")

CcInfo = BUILTIN_CC_INFO
cc_common = builtin_cc_common

def _forward_to(rule_name):
    return lambda **attrs: getattr(native, rule_name)(**attrs)

cc_binary = _forward_to("cc_binary")
cc_import = _forward_to("cc_import")
cc_library = _forward_to("cc_library")
cc_proto_library = _forward_to("cc_proto_library")
cc_shared_library = _forward_to("cc_shared_library")
cc_test = _forward_to("cc_test")
cc_toolchain = _forward_to("cc_toolchain")
cc_toolchain_suite = _forward_to("cc_toolchain_suite")
