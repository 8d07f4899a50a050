"""The per-rule file of newer rules_python releases."""

load(":defs.bzl", _py_library = "py_library")

py_library = _py_library
