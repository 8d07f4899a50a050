"""The per-rule file of newer rules_cc releases."""

load(":defs.bzl", _cc_binary = "cc_binary")

cc_binary = _cc_binary
