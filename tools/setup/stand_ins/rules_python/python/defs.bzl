"""Bazel 7's built-in Python rules, under the names that rules_python gives them."""

load("@bazel_tools//tools/python:toolchain.bzl", _py_runtime_pair = "py_runtime_pair")

def _forward_to(rule_name):
    return lambda **attrs: getattr(native, rule_name)(**attrs)

py_binary = _forward_to("py_binary")
py_library = _forward_to("py_library")
py_runtime = _forward_to("py_runtime")
py_runtime_pair = _py_runtime_pair
py_test = _forward_to("py_test")
