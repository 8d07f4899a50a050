"""The toolchain that holds the exporter: capture, compile and pack."""

load("@rules_cc//cc:defs.bzl", "CcInfo")
load(":pinned_build.bzl", "pinned_build")

TOOLCHAIN_TYPE = Label("//rules:toolchain_type")

def _script(files, name):
    """Returns the outermost of `files` that is called `name`."""
    matches = [file for file in files if file.basename == name]
    if not matches:
        fail("capture has no file named " + name)
    return min(matches, key = lambda file: len(file.path))

def _ingot_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(
        cache_daemon = ctx.executable.cache_daemon,
        capture_main = _script(ctx.files.capture, "main.py"),
        capture_sources = ctx.files.capture,
        clang_env = ctx.file.clang_env,
        command = ctx.executable.command,
        compiler = ctx.executable.compiler,
        libs_env = ctx.file.libs_env,
        parity_main = _script(ctx.files.capture, "parity_main.py"),
        python = ctx.file._python,
        runtime = ctx.attr.runtime[CcInfo],
    )]

def _tool(doc):
    return attr.label(doc = doc, mandatory = True, allow_files = True, executable = True, cfg = pinned_build)

ingot_toolchain = rule(
    implementation = _ingot_toolchain_impl,
    doc = "The programs and environments that `torch_export` runs.",
    attrs = {
        "cache_daemon": _tool("The owner of the kernel cache, which `compiler` starts."),
        "capture": attr.label(doc = "The tracer's Python sources.", mandatory = True),
        "clang_env": attr.label(doc = "Marker of the kernel compiler's environment.", mandatory = True, allow_single_file = True),
        "command": _tool("The `ingot` command, for `ingot pack`."),
        "compiler": _tool("Turns a graph into code and a header; a persistent worker."),
        "libs_env": attr.label(doc = "Marker of the environment with PyTorch.", mandatory = True, allow_single_file = True),
        "runtime": attr.label(doc = "Linked into programs, and built by the user's compiler.", mandatory = True, providers = [CcInfo]),
        "_python": attr.label(default = ":python", allow_single_file = True),
    },
)
