"""torch_parity_test: an exported program against eager PyTorch."""

load(":layout.bzl", "ModelLayoutInfo")
load(":providers.bzl", "IngotProgramInfo")
load(":shell.bzl", "quote")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//rules/...")

def _torch_parity_test_impl(ctx):
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    laid_out = ctx.attr.export[ModelLayoutInfo]
    exported = ctx.attr.export[IngotProgramInfo]

    scripts = ([exporter.unpack] if exporter.unpack else []) + [exporter.python]
    command = [file.short_path for file in scripts + [exporter.parity_main]]
    flags = list(laid_out.test_arguments)
    flags += ["--weights=" + file.short_path for file in exported.weights] + exported.weights_flags
    flags += ["--program=" + exported.program.short_path, "--device=" + ctx.attr.device]
    flags += ["--size=" + sizes for sizes in ctx.attr.sizes]
    flags += ["--%s=%s" % pair for pair in [("rtol", ctx.attr.rtol), ("atol", ctx.attr.atol)] if pair[1]]

    # With these, the test chooses sizes, judges rounding and finds the module at fault.
    finders = {
        "captured-weights": exported.captured_weights,
        "command": exporter.command,
        "compiler": exporter.compiler,
        "graph": exported.graph,
        "source-map": exported.source_map,
    }
    flags += ["--%s=%s" % (flag, file.short_path) for flag, file in finders.items()]

    # A model's packages may have more files than a command line holds.
    flags_file = ctx.actions.declare_file(ctx.label.name + ".flags")
    ctx.actions.write(flags_file, "".join([flag + "\n" for flag in flags]))
    command.append("@" + flags_file.short_path)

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
    files += finders.values() + [exporter.clang_env, flags_file]
    files += exporter.capture_sources + exporter.python_package + laid_out.files + exported.weights
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(files))]

torch_parity_test = rule(
    implementation = _torch_parity_test_impl,
    doc = "Runs every entry of an exported program and of the eager model, and compares the results and gradients.",
    attrs = {
        "atol": attr.string(doc = 'An absolute tolerance, such as `"1e-3"`. With it or `rtol`, floats are compared as by `torch.isclose`, and the one left out is 0.'),
        "device": attr.string(default = "cpu", doc = "Where the program runs: `cpu`, `cuda` or `cuda:1`. Eager always runs on the CPU."),
        "export": attr.label(doc = "A `torch_export` target.", mandatory = True, providers = [IngotProgramInfo]),
        "rtol": attr.string(doc = "A relative tolerance. See `atol`."),
        "sizes": attr.string_list(doc = 'The sizes to test, in place of the default ones and with no budget: `["B=1, T=128", "B=8"]`. A dimension that is left out is 1, or as near as its range allows.'),
        "_launcher": attr.label(default = ":parity_test.sh.tpl", allow_single_file = True),
        "_x86_only": attr.label(default = ":x86_only"),
    },
    test = True,
    toolchains = [TOOLCHAIN_TYPE],
)
