"""@ingot_python: the Python that captures models.

It is the pinned one, unless the user names an interpreter or more packages. The
repository then looks like a pinned environment: `bin/python`, and beside it a
marker that identifies the installed packages without naming any folder.
"""

load(":environments.bzl", "ARCHIVES_VARIABLE", "HOME_VARIABLES", "MARKER", "env_target", "install", "wants_archives")
load(":shell.bzl", "quote")

visibility("//rules/...")

_INTERPRETER_VARIABLE = "INGOT_PYTHON"

def _run(ctx, command, failure):
    result = ctx.execute(command, timeout = 4 * 3600)
    if result.return_code != 0:
        fail("%s:\n%s" % (failure, result.stderr.strip()))
    return result.stdout

def _add_packages(ctx):
    """Returns the interpreter of a virtual environment on top of the pinned one."""
    ctx.read(ctx.attr.requirements)
    ctx.report_progress("Installing the packages in " + ctx.attr.requirements.name)
    pinned = install(ctx, "libs") + "/bin/python"
    _run(ctx, [pinned, "-I", "-m", "venv", "--system-site-packages", "venv"], "Could not make a virtual environment")
    python = ctx.path("venv/bin/python")
    pip = [python, "-I", "-m", "pip", "install", "--quiet", "--requirement", ctx.path(ctx.attr.requirements)]
    _run(ctx, pip, "Could not install the packages in %s" % ctx.attr.requirements)
    return python

def _find_interpreter(ctx, name):
    if "/" not in name:
        found = ctx.which(name)
    else:
        found = ctx.path(name) if name.startswith("/") else ctx.workspace_root.get_child(name)
    if not found or not found.exists:
        fail("There is no Python interpreter '%s'. Give its absolute path, its path from the workspace, or its name on PATH." % name)
    return found

def _python_environment_impl(ctx):
    interpreter = ctx.os.environ.get(_INTERPRETER_VARIABLE) or ctx.attr.interpreter
    if ctx.attr.interpreter and ctx.attr.requirements:
        fail("requirements adds to the pinned Python. With an interpreter of your own, install them there.")
    if not interpreter and not ctx.attr.requirements:
        ctx.file("BUILD.bazel", env_target(Label("//third_party:libs_env")), executable = False)
        return
    if wants_archives(ctx):
        fail("%s works with the pinned Python alone. Give other packages to torch_export's deps." % ARCHIVES_VARIABLE)

    python = _find_interpreter(ctx, interpreter) if interpreter else _add_packages(ctx)
    script = Label(":describe_python.py")
    ctx.read(script)
    described = json.decode(_run(ctx, [python, "-I", "-B", ctx.path(script)], "%s cannot capture models" % python))
    if interpreter:
        # Installing, upgrading or removing a package changes one of these listings.
        for folder in described["folders"]:
            ctx.path(folder).readdir(watch = "auto")
    ctx.file(MARKER, described["identity"], executable = False)
    ctx.file("bin/python", '#!/bin/sh\nexec %s "$@"\n' % quote(str(python)))
    ctx.file("BUILD.bazel", env_target(MARKER), executable = False)

python_environment = repository_rule(
    implementation = _python_environment_impl,
    attrs = {
        "interpreter": attr.string(),
        "requirements": attr.label(),
    },
    configure = True,
    environ = HOME_VARIABLES + [ARCHIVES_VARIABLE, _INTERPRETER_VARIABLE],
)
