"""The per-rule file of newer rules_python releases."""

load(":defs.bzl", _py_binary = "py_binary")

py_binary = _py_binary
