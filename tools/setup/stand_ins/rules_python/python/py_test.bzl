"""The per-rule file of newer rules_python releases."""

load(":defs.bzl", _py_test = "py_test")

py_test = _py_test
