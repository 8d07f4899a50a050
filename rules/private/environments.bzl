"""Repositories that stand for the pinned environments.

Each has a target `env`, which is one file. Normally that is a link to the
environment's marker, whose content is the lock's digest: actions declare the
marker and find the environment by resolving it, so their keys depend on the
lock and not on where it is installed. For remote execution it is an archive of
the whole environment instead.
"""

visibility("//rules/...")

MARKER = "ingot-lock-digest"
HOME_VARIABLES = ["HOME", "INGOT_HOME", "XDG_CACHE_HOME"]
ARCHIVES_VARIABLE = "INGOT_REMOTE_EXECUTION"

_ARCHIVE = "environment.tar"

def env_target(actual):
    """Returns the BUILD text of a repository's `env`."""
    return '\nalias(name = "env", actual = "%s", visibility = ["//visibility:public"])\n' % actual

def wants_archives(ctx):
    return ctx.os.environ.get(ARCHIVES_VARIABLE, "0") not in ("", "0")

def _set_up(ctx, script, environment):
    """Runs a script of tools/setup, and returns the path that it prints."""

    # The user sees its progress, but not that path.
    command = ["/bin/sh", "-c", '"$0" "$1" >printed', ctx.path(script), environment]
    result = ctx.execute(command, quiet = False, timeout = 4 * 3600)
    if result.return_code != 0:
        fail("Could not set up the '%s' environment; the cause is above." % environment)
    printed = ctx.read("printed").strip()
    ctx.delete("printed")
    return printed

def install(ctx, environment):
    """Installs a pinned environment if need be.

    Args:
      ctx: The repository rule's context.
      environment: The lock's name.

    Returns:
      Its folder.
    """

    # A changed lock, or a deleted environment, fetches the repository again.
    ctx.read(Label("//third_party:locks/%s.lock" % environment))
    prefix = _set_up(ctx, Label("//tools/setup:install"), environment)
    ctx.watch(prefix + "/" + MARKER)
    return prefix

def _environment_impl(ctx):
    prefix = install(ctx, ctx.attr.environment)
    name, target = MARKER, prefix + "/" + MARKER
    if wants_archives(ctx):
        name, target = _ARCHIVE, _set_up(ctx, Label("//tools/setup:archive"), ctx.attr.environment)
        ctx.watch(target)
    ctx.symlink(target, name)
    for header in ctx.attr.headers:
        ctx.symlink(prefix + "/" + header, "include/" + header.split("/")[-1])
    for archive in ctx.attr.static_libraries:
        ctx.symlink(prefix + "/" + archive, archive)
    libraries = ctx.read(ctx.attr.build_file).replace("{prefix}", prefix) if ctx.attr.build_file else ""
    ctx.file("BUILD.bazel", libraries + env_target(name), executable = False)

_environment = repository_rule(
    implementation = _environment_impl,
    attrs = {
        "build_file": attr.label(doc = "Declares libraries; `{prefix}` in it becomes the environment's folder."),
        "environment": attr.string(),
        "headers": attr.string_list(doc = "Files to link into `include/`, for use with any C++ toolchain."),
        "static_libraries": attr.string_list(doc = "Likewise, files to link into `lib/`."),
    },
    environ = HOME_VARIABLES + [ARCHIVES_VARIABLE],
)

def declare_environments():
    """Declares a repository for each lock that Bazel uses, and @ingot_libtorch."""
    _environment(name = "ingot_clang", environment = "clang")
    _environment(
        name = "ingot_cuda",
        build_file = Label("//third_party:cuda.BUILD"),
        environment = "cuda",
        headers = ["targets/x86_64-linux/include/cuda.h", "targets/x86_64-linux/include/nvrtc.h"],
    )
    _environment(
        name = "ingot_libs",
        build_file = Label("//third_party:libs.BUILD"),
        environment = "libs",
    )
    _environment(
        name = "ingot_xxhash",
        build_file = Label("//third_party:xxhash.BUILD"),
        environment = "xxhash",
        headers = ["include/xxhash.h"],
    )
    _environment(
        name = "ingot_oniguruma",
        build_file = Label("//third_party:oniguruma.BUILD"),
        environment = "oniguruma",
        headers = ["include/oniguruma.h"],
        static_libraries = ["lib/libonig.a"],
    )
    _environment(
        name = "ingot_libtorch",
        build_file = Label("//third_party:libtorch.BUILD"),
        environment = "libs",
        headers = ["include/" + folder for folder in ["ATen", "c10", "caffe2", "fmt", "nlohmann", "torch"]],
    )
    for name in ("aarch64", "graphviz", "onnx", "qemu", "timm"):
        _environment(name = "ingot_" + name, environment = name)
