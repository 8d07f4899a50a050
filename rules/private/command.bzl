"""The `ingot` command as a target for `bazel run`."""

load(":pinned_build.bzl", "pinned_build")
load(":providers.bzl", "IngotModelInfo", "IngotProgramInfo")
load(":shell.bzl", "quote")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//rules/...")

# The user's own paths are relative to where they ran Bazel.
_LAUNCHER = """\
#!/bin/sh
files=$PWD
{exports}
cd "${{BUILD_WORKING_DIRECTORY:-.}}" || exit
exec {command} "$@"
"""

def _shell_word(word):
    return '"$files"/' + quote(word.short_path) if type(word) == "File" else quote(word)

def _export_arguments(ctx):
    exported = ctx.attr.export[IngotProgramInfo]
    arguments = [ctx.attr.subcommand, exported.program]
    if ctx.attr.subcommand != "compare":
        arguments += ["--source-map", exported.source_map]
    elif exported.unquantized:
        arguments += ["--reference", exported.unquantized]
    else:
        fail("%s has no `quantize`, so there is nothing to compare" % ctx.attr.export.label)
    for library in ctx.attr.export[IngotModelInfo].libraries if ctx.attr.libtorch else []:
        arguments += ["--library", library]
    return arguments

def _ingot_command_impl(ctx):
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    command = [exporter.command] + (_export_arguments(ctx) if ctx.attr.export else [])
    variables = {} if ctx.attr.export else {"INGOT_CACHE_TOOL": exporter.cache_daemon}
    if ctx.attr.libtorch:
        variables["INGOT_LIBTORCH_PLUGIN"] = ctx.files._plugin[0]
    if variables:
        variables["INGOT_LIBS_ENV"] = exporter.libs_env
        command = ([exporter.unpack] if exporter.unpack else []) + command

    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(launcher, is_executable = True, content = _LAUNCHER.format(
        exports = "\n".join(["export %s=%s" % (name, _shell_word(file)) for name, file in variables.items()]),
        command = " ".join([_shell_word(word) for word in command]),
    ))
    files = [word for word in command if type(word) == "File"] + variables.values()
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(files))]

def _plugin(libtorch):
    return Label("//rules:libtorch_plugin") if libtorch else None

ingot_command = rule(
    implementation = _ingot_command_impl,
    attrs = {
        "export": attr.label(doc = "The program that `subcommand` is given.", providers = [IngotModelInfo, IngotProgramInfo]),
        "libtorch": attr.bool(doc = "Whether it may run programs that fall back on LibTorch."),
        "subcommand": attr.string(),
        "_plugin": attr.label(default = _plugin, allow_files = True, cfg = pinned_build),
    },
    executable = True,
    toolchains = [TOOLCHAIN_TYPE],
)
