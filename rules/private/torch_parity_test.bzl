"""torch_parity_test: an exported program against eager PyTorch."""

load(":model.bzl", "model_arguments")
load(":providers.bzl", "IngotModelInfo", "IngotProgramInfo")
load(":shell.bzl", "quote")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//rules/...")

def _torch_parity_test_impl(ctx):
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    model = ctx.attr.export[IngotModelInfo]
    exported = ctx.attr.export[IngotProgramInfo]

    scripts = ([exporter.unpack] if exporter.unpack else []) + [exporter.python]
    command = [file.short_path for file in scripts + [exporter.parity_main]]
    command += model_arguments(model, locate = lambda short_path: short_path)
    command += ["--weights=" + file.short_path for file in exported.weights]
    command += ["--program=" + exported.program.short_path, "--device=" + ctx.attr.device]

    # With these, the test finds the module at fault.
    finders = {"command": exporter.command, "compiler": exporter.compiler, "graph": exported.graph}
    command += ["--%s=%s" % (flag, file.short_path) for flag, file in finders.items()]

    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.expand_template(
        template = ctx.file._launcher,
        output = launcher,
        substitutions = {
            "{clang_env}": quote(exporter.clang_env.short_path),
            "{command}": " ".join([quote(word) for word in command]),
            "{library}": quote(exporter.python_extension.short_path),
            "{package_root}": quote(exporter.python_package_init.short_path.rsplit("/", 2)[0]),
            "{python_env}": quote(exporter.python_env.short_path),
        },
        is_executable = True,
    )
    files = scripts + [exporter.python_env, exporter.python_extension, exported.program]
    files += finders.values() + [exporter.clang_env]
    files += exporter.capture_sources + exporter.python_package + model.srcs + model.data + exported.weights
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(files))]

torch_parity_test = rule(
    implementation = _torch_parity_test_impl,
    doc = "Runs every entry of an exported program and of the eager model, and compares the results.",
    attrs = {
        "device": attr.string(default = "cpu", doc = "Where the program runs: `cpu`, `cuda` or `cuda:1`. Eager always runs on the CPU."),
        "export": attr.label(doc = "A `torch_export` target.", mandatory = True, providers = [IngotProgramInfo]),
        "_launcher": attr.label(default = ":parity_test.sh.tpl", allow_single_file = True),
    },
    test = True,
    toolchains = [TOOLCHAIN_TYPE],
)
