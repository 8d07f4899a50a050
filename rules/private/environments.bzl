"""Repositories that stand for the pinned environments.

Each holds a link to its environment's marker, a file whose content is the
lock's digest. Actions declare the marker and find the environment by resolving
it, so their keys depend on the lock and not on where it is installed.
"""

_MARKER = "ingot-lock-digest"

def _environment_impl(ctx):
    ctx.read(ctx.attr.lock)  # A changed lock refetches the repository.
    result = ctx.execute([ctx.path(ctx.attr._install), ctx.attr.environment], quiet = False, timeout = 4 * 3600)
    if result.return_code != 0:
        fail("Could not install the '%s' environment; the cause is above." % ctx.attr.environment)
    prefix = result.stdout.strip()
    marker = prefix + "/" + _MARKER
    ctx.watch(marker)  # So does a deleted environment.
    ctx.symlink(marker, _MARKER)
    for header in ctx.attr.headers:
        ctx.symlink(prefix + "/" + header, "include/" + header.split("/")[-1])
    ctx.template("BUILD.bazel", ctx.attr.build_file, {"{prefix}": prefix}, executable = False)

_environment = repository_rule(
    implementation = _environment_impl,
    attrs = {
        "build_file": attr.label(doc = "The BUILD file; `{prefix}` in it becomes the environment's folder."),
        "environment": attr.string(),
        "headers": attr.string_list(doc = "Files to link into `include/`, for use with any C++ toolchain."),
        "lock": attr.label(),
        "_install": attr.label(default = Label("//tools/setup:install")),
    },
    environ = ["HOME", "INGOT_HOME", "XDG_CACHE_HOME"],
)

_HEADERS = {
    "clang": [],
    "cuda": ["targets/x86_64-linux/include/cuda.h", "targets/x86_64-linux/include/nvrtc.h"],
    "libs": ["include/xxhash.h"],
}

def declare_environments():
    """Declares @ingot_clang, @ingot_cuda and @ingot_libs."""
    for environment, headers in _HEADERS.items():
        _environment(
            name = "ingot_" + environment,
            build_file = Label("//third_party:%s.BUILD" % environment),
            environment = environment,
            headers = headers,
            lock = Label("//third_party:locks/%s.lock" % environment),
        )
