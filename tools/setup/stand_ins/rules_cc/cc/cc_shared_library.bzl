"""The per-rule file of newer rules_cc releases."""

load(":defs.bzl", _cc_shared_library = "cc_shared_library")

cc_shared_library = _cc_shared_library
