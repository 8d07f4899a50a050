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
    ingot_py_test(
        name = name,
        data = data + RUNNER_DATA,
        env = RUNNER_ENV | env,
        through = "tests.operators.launched",
        **kwargs
    )

def emulated_py_test(name, data = [], env = {}, **kwargs):
    """A manual compiler_py_test whose programs are built for CUDA, and run in the emulator.

    Args:
      name: The target's name.
      data: Further files.
      env: Further variables.
      **kwargs: As for ingot_py_test.
    """
    compiler_py_test(
        name = name,
        size = "large",
        data = data + ["//tests/gpu/emulator:libcuda.so.1", "//third_party:cuda_env"],
        env = env | {
            "INGOT_COMPILED": "1",
            "INGOT_CUDA_ENV": "$(rootpath //third_party:cuda_env)",
            "INGOT_DEVICE": "cuda",
            "LD_LIBRARY_PATH": "tests/gpu/emulator",
        },
        tags = ["manual"],
        **kwargs
    )
