"""Bazel 7's built-in Python rules, under the names that rules_python gives them."""

def _forward_to(rule_name):
    return lambda **attrs: getattr(native, rule_name)(**attrs)

py_binary = _forward_to("py_binary")
py_library = _forward_to("py_library")
py_test = _forward_to("py_test")
