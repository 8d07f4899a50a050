"""Runs this repository's Python tests in the pinned Python."""

def _pytest_test_impl(ctx):
    tests = [src for src in ctx.files.srcs if src.basename.endswith("_test.py") or src.basename.startswith("test_")]
    if not tests:
        fail("srcs has no file named *_test.py or test_*.py")
    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.expand_template(
        template = ctx.file._launcher,
        output = launcher,
        substitutions = {
            "{clang_marker}": ctx.file._clang.short_path,
            "{libs_marker}": ctx.file._libs.short_path,
            "{tests}": " ".join([test.short_path for test in tests]),
            "{through}": ctx.attr.through,
        },
        is_executable = True,
    )
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files.data + [ctx.file._clang, ctx.file._libs, ctx.file._seed])
    runfiles = runfiles.merge_all([target[DefaultInfo].default_runfiles for target in ctx.attr.data])
    env = {name: ctx.expand_location(value, ctx.attr.data) for name, value in ctx.attr.env.items()}
    return [DefaultInfo(executable = launcher, runfiles = runfiles), RunEnvironmentInfo(env)]

_pytest_test = rule(
    implementation = _pytest_test_impl,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "env": attr.string_dict(),
        "srcs": attr.label_list(allow_files = [".py"]),
        "through": attr.string(),
        "_clang": attr.label(default = "//third_party:clang_env", allow_single_file = True),
        "_launcher": attr.label(default = "//tools:run_pytest.sh.tpl", allow_single_file = True),
        "_libs": attr.label(default = "//third_party:libs_env", allow_single_file = True),
        "_seed": attr.label(default = "//tools:pytest_seed.py", allow_single_file = True),
    },
    test = True,
)

def ingot_py_test(name, srcs, data = [], env = {}, tags = [], size = "medium", through = "", **kwargs):
    """Runs pytest, with INGOT_LIBS_ENV, INGOT_CLANG_ENV and INGOT_PYTHON set.

    The runfiles root and its runtime/python are on PYTHONPATH.

    Args:
      name: The target's name.
      srcs: Test files (`*_test.py` or `test_*.py`), and their helpers.
      data: Everything else that the tests import, read or run.
      env: Environment variables; `$(rootpath ...)` of `data` is expanded.
      tags: As for any test.
      size: As for any test.
      through: A module of `data` that runs the module named by its first argument, here pytest.
      **kwargs: Other attributes common to all tests.
    """
    _pytest_test(name = name, srcs = srcs, data = data, env = env, tags = tags, size = size, through = through, **kwargs)
