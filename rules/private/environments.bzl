"""Repositories that stand for the pinned environments.

Each has a target `env`, which is one file. Normally that is a link to the
environment's marker, whose content is the lock's digest: actions declare the
marker and find the environment by resolving it, so their keys depend on the
lock and not on where it is installed. For remote execution it is an archive of
the whole environment instead.
"""

load(":shell.bzl", "quote")

visibility("//rules/...")

MARKER = "ingot-lock-digest"
HOME_VARIABLES = ["HOME", "INGOT_HOME", "XDG_CACHE_HOME"]
ARCHIVES_VARIABLE = "INGOT_REMOTE_EXECUTION"

_ARCHIVE = "environment.tar"

# What an installer needs of the user's environment.
_INSTALLER_VARIABLES = HOME_VARIABLES + [
    "CONDARC",
    "CONDA_PKGS_DIRS",
    "CURL_CA_BUNDLE",
    "MAMBARC",
    "MAMBA_ROOT_PREFIX",
    "PATH",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
]
_PROXY_VARIABLES = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"]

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

def _libtorch_libraries(ctx, prefix):
    """Returns the names of the environment's shared libraries that LibTorch loads."""
    listing = ctx.execute(["ldd", prefix + "/lib/libtorch_cpu.so"])
    if listing.return_code != 0:
        fail("ldd could not list the libraries of LibTorch:\n" + listing.stderr)
    needed = [line.strip().split(" ")[0] for line in listing.stdout.splitlines() if " => " + prefix in line]

    # MKL opens the kernels for its processor at run time.
    kernels = ("libmkl_avx", "libmkl_def", "libmkl_mc", "libmkl_vml_")
    opened = [path.basename for path in ctx.path(prefix + "/lib").readdir() if path.basename.startswith(kernels)]
    return ["libtorch_cpu.so"] + needed + opened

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
    for library in _libtorch_libraries(ctx, prefix) if ctx.attr.libtorch else []:
        ctx.symlink(prefix + "/lib/" + library, "lib/" + library)
    libraries = ctx.read(ctx.attr.build_file).replace("{prefix}", prefix) if ctx.attr.build_file else ""
    ctx.file("BUILD.bazel", libraries + env_target(name), executable = False)

_environment = repository_rule(
    implementation = _environment_impl,
    attrs = {
        "build_file": attr.label(doc = "Declares libraries; `{prefix}` in it becomes the environment's folder."),
        "environment": attr.string(),
        "headers": attr.string_list(doc = "Files to link into `include/`, for use with any C++ toolchain."),
        "libtorch": attr.bool(doc = "Whether to link LibTorch, and all that it loads, into `lib/`."),
        "static_libraries": attr.string_list(doc = "Other files to link into `lib/`."),
    },
    # It belongs to this machine, so `bazel vendor` must leave it out.
    configure = True,
    environ = HOME_VARIABLES + [ARCHIVES_VARIABLE],
)

_DEFERRED_SCRIPT = """\
#!/bin/sh
set -e
{exports}
found=$({script} {environment})
ln -s "$found"{suffix} "$1"
"""

_DEFERRED_BUILD = """
genrule(
    name = "env",
    srcs = ["install"],
    outs = ["{file}"],
    cmd = "$< $@",
    message = "Setting up {environment}",
    tags = ["local", "no-cache"],
    visibility = ["//visibility:public"],
)
"""

def _deferred_environment_impl(ctx):
    ctx.read(Label("//third_party:locks/%s.lock" % ctx.attr.environment))
    archived = wants_archives(ctx)
    variables = {
        name: value
        for name, value in ctx.os.environ.items()
        # A proxy's password must not be written to a file.
        if name in _INSTALLER_VARIABLES or (name in _PROXY_VARIABLES and "@" not in value)
    }
    ctx.file("install", _DEFERRED_SCRIPT.format(
        environment = ctx.attr.environment,
        exports = "\n".join(["export %s=%s" % (name, quote(value)) for name, value in sorted(variables.items())]),
        script = quote(str(ctx.path(Label("//tools/setup:" + ("archive" if archived else "install"))))),
        suffix = "" if archived else "/" + MARKER,
    ))
    build = _DEFERRED_BUILD.format(environment = ctx.attr.environment, file = _ARCHIVE if archived else MARKER)
    ctx.file("BUILD.bazel", build, executable = False)

_deferred_environment = repository_rule(
    doc = "An action installs it, not the fetch, as `bazel query` and `cquery` fetch for targets that nobody builds.",
    implementation = _deferred_environment_impl,
    attrs = {"environment": attr.string()},
    configure = True,
    environ = _INSTALLER_VARIABLES + _PROXY_VARIABLES + [ARCHIVES_VARIABLE],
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
        libtorch = True,
    )
    _deferred_environment(name = "ingot_graphviz", environment = "graphviz")
    for name in ("aarch64", "onnx", "qemu", "timm"):
        _environment(name = "ingot_" + name, environment = name)
