"""The toolchain that holds the exporter: capture, verify, compile and pack."""

load("@rules_cc//cc:defs.bzl", "CcInfo")
load(":pinned_build.bzl", "pinned_build")

visibility("//rules/...")

TOOLCHAIN_TYPE = Label("//rules:toolchain_type")

def prebuilt_or(target):
    """Returns the tool that a release archive carries in `prebuilt/`, or else the target that builds it."""
    return (native.glob(["prebuilt/" + target.replace(":", "/").split("/")[-1]], allow_empty = True) or [target])[0]

def outermost(files, name, advice = ""):
    """Finds a file by its name, or fails.

    Args:
      files: A list of Files.
      name: The name, without a folder.
      advice: Ends the message if there is none.

    Returns:
      The outermost of that name.
    """
    matches = [file for file in files if file.basename == name]
    if not matches:
        fail("there is no file named " + name + advice)
    return min(matches, key = lambda file: len(file.path))

def _ingot_toolchain_impl(ctx):
    return [platform_common.ToolchainInfo(
        architecture = ctx.attr.architecture,
        cache_daemon = ctx.executable.cache_daemon,
        capture_main = outermost(ctx.files.capture, "main.py"),
        capture_sources = ctx.files.capture,
        clang_env = ctx.file.clang_env,
        command = ctx.executable.command,
        compiler = ctx.executable.compiler,
        libs_env = ctx.file.libs_env,
        load_script = ctx.file._load,
        parity_main = outermost(ctx.files.capture, "parity_main.py"),
        python = ctx.file._python,
        python_env = ctx.file.python_env,
        python_extension = ctx.file.python_extension,
        # Without its metadata: PyTorch 2.16 reads every package's entry points from
        # inside the model's call, and that would count as reading an undeclared file.
        python_package = ctx.files.python_package,
        python_package_init = outermost(ctx.files.python_package, "__init__.py"),
        runtime = ctx.attr.runtime[CcInfo],
        # Runs a command whose environments are archives; None if they are installed.
        unpack = ctx.file._unpack if ctx.file.clang_env.extension == "tar" else None,
        verify_main = outermost(ctx.files.capture, "verify_main.py"),
    )]

def _tool(doc):
    return attr.label(doc = doc, mandatory = True, allow_files = True, executable = True, cfg = pinned_build)

def _environment(doc):
    return attr.label(doc = doc, mandatory = True, allow_single_file = True)

ingot_toolchain = rule(
    implementation = _ingot_toolchain_impl,
    doc = "The programs and environments that `torch_export` runs.",
    attrs = {
        "architecture": attr.string(doc = "The CPU of the target platform, as `ingot build --target` names it.", default = "x86_64"),
        "cache_daemon": _tool("The owner of the kernel cache, which `compiler` starts."),
        "capture": attr.label(doc = "The tracer's Python sources.", mandatory = True),
        "clang_env": _environment("The environment with the kernel compiler."),
        "command": _tool("The `ingot` command, for `ingot pack`."),
        "compiler": _tool("Turns a graph into code and a header; a persistent worker."),
        "libs_env": _environment("The environment with the libraries of `cache_daemon`."),
        "python_env": _environment("The environment with Python and PyTorch."),
        "python_extension": attr.label(doc = "The native half of `python_package`.", mandatory = True, allow_single_file = True, cfg = pinned_build),
        "python_package": attr.label(doc = "The sources of the `ingot` package, for parity tests.", mandatory = True),
        "runtime": attr.label(doc = "Linked into programs, and built by the user's compiler.", mandatory = True, providers = [CcInfo]),
        "_load": attr.label(default = ":load", allow_single_file = True),
        "_python": attr.label(default = ":python", allow_single_file = True),
        "_unpack": attr.label(default = ":unpack", allow_single_file = True),
    },
)
