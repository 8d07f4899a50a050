"""Python tests that capture models in process, and compile and run them."""

load("//tools:python.bzl", "ingot_py_test")

_TOOLS = {
    "INGOT": "//tools/cli:ingot",
    "INGOT_CACHE_TOOL": "//cache:ingot_cache",
    "INGOT_COMPILE": "//tools/cli:ingot_compile",
}

# What tests/operators/runners.py needs.
RUNNER_DATA = _TOOLS.values() + [
    "//compiler/capture:sources",
    "//runtime/python",
    "//tests/operators:harness",
]
RUNNER_ENV = {variable: "$(rootpath %s)" % tool for variable, tool in _TOOLS.items()}

def compiler_py_test(name, data = [], env = {}, **kwargs):
    """An ingot_py_test that may use tests/operators/runners.py.

    Args:
      name: The target's name.
      data: Further files.
      env: Further variables.
      **kwargs: As for ingot_py_test.
    """
    ingot_py_test(name = name, data = data + RUNNER_DATA, env = RUNNER_ENV | env, **kwargs)
