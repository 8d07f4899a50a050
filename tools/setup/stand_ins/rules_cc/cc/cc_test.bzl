"""The per-rule file of newer rules_cc releases."""

load(":defs.bzl", _cc_test = "cc_test")

cc_test = _cc_test
