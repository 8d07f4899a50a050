"""torch_parity_test: an exported program against eager PyTorch."""

load(":model.bzl", "IngotModelInfo", "model_arguments")
load(":pinned_build.bzl", "pinned_build")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")
load(":torch_export.bzl", "IngotProgramInfo")

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _folder_of(file):
    return file.short_path.rpartition("/")[0]

def _torch_parity_test_impl(ctx):
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    model = ctx.attr.export[IngotModelInfo]
    exported = ctx.attr.export[IngotProgramInfo]

    command = [exporter.python.short_path, exporter.parity_main.short_path]
    command += model_arguments(model, locate = lambda short_path: short_path)
    command += ["--weights=" + file.short_path for file in exported.weights]
    command.append("--program=" + exported.program.short_path)

    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.expand_template(
        template = ctx.file._launcher,
        output = launcher,
        substitutions = {
            "{libs_env}": _quote(exporter.libs_env.short_path),
            "{library}": _quote(ctx.file._library.short_path),
            # The library is built in the folder that holds the Python package.
            "{package_root}": _quote(_folder_of(ctx.file._library)),
            "{command}": " ".join([_quote(word) for word in command]),
        },
        is_executable = True,
    )
    files = [exporter.python, exporter.libs_env, exported.program, ctx.file._library]
    files += exporter.capture_sources + ctx.files._package + model.srcs + model.data + exported.weights
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(files))]

torch_parity_test = rule(
    implementation = _torch_parity_test_impl,
    doc = "Runs every entry of an exported program and of the eager model, and compares the results.",
    attrs = {
        "export": attr.label(doc = "A `torch_export` target.", mandatory = True, providers = [IngotProgramInfo]),
        "_launcher": attr.label(default = ":parity_test.sh.tpl", allow_single_file = True),
        "_library": attr.label(default = "//runtime/python:libingot.so", allow_single_file = True, cfg = pinned_build),
        "_package": attr.label(default = "//runtime/python:package", cfg = pinned_build),
    },
    test = True,
    toolchains = [TOOLCHAIN_TYPE],
)
