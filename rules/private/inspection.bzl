"""Targets that show an exported program, or hand it to other tools."""

load(":actions.bzl", "run_tool")
load(":command.bzl", "ingot_command")
load(":providers.bzl", "IngotProgramInfo")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//rules/...")

def _read_program(ctx, subcommand, flags, **kwargs):
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    exported = ctx.attr.export[IngotProgramInfo]
    run_tool(
        ctx,
        exporter,
        executable = exporter.command,
        arguments = [subcommand, exported.program.path, "--source-map", exported.source_map.path] + flags,
        inputs = [exported.program, exported.source_map],
        **kwargs
    )
    return [DefaultInfo(files = depset(kwargs["outputs"]))]

def _torch_onnx_impl(ctx):
    model = ctx.actions.declare_file(ctx.label.name.removesuffix(".onnx") + ".onnx")
    data = ctx.actions.declare_file(model.basename + ".data", sibling = model)
    flags = ["--output", model.path, "--empty-data", "--variant=%d" % ctx.attr.variant]
    flags += ["--entry=" + ctx.attr.entry] if ctx.attr.entry else []
    flags += ["--flat"] if ctx.attr.flat else []
    return _read_program(
        ctx,
        "onnx",
        flags,
        mnemonic = "IngotOnnx",
        progress_message = "Writing %{output}",
        tools_by_variable = {},
        outputs = [model, data],
    )

torch_onnx = rule(
    implementation = _torch_onnx_impl,
    doc = "Writes one entry of an export as [an ONNX model](onnx.md), `<name>.onnx`. It also writes `<name>.onnx.data`, which is empty unless the weights exceed 2 GiB.",
    attrs = {
        "entry": attr.string(doc = "The entry to write. By default, `forward`, or the first entry if there is none of that name."),
        "export": attr.label(doc = "A `torch_export` target.", mandatory = True, providers = [IngotProgramInfo]),
        "flat": attr.bool(doc = "Writes one flat graph. By default, modules become ONNX functions."),
        "variant": attr.int(doc = "The number of the variant to write, counting from 0, if the entry has variants that take different arguments."),
    },
    toolchains = [TOOLCHAIN_TYPE],
)

def _page_impl(ctx):
    page = ctx.actions.declare_file(ctx.label.name)
    return _read_program(
        ctx,
        "inspect",
        ["--html", page.path],
        mnemonic = "IngotPage",
        progress_message = "Drawing %{output}",
        tools_by_variable = {"INGOT_GRAPHVIZ_ENV": ctx.file._graphviz},
        outputs = [page],
    )

_page = rule(
    implementation = _page_impl,
    attrs = {
        "export": attr.label(mandatory = True, providers = [IngotProgramInfo]),
        "_graphviz": attr.label(default = "//third_party:graphviz_env", allow_single_file = True),
    },
    toolchains = [TOOLCHAIN_TYPE],
)

def declare_inspection(name, attributes):
    """Declares an export's further targets, which wildcards leave out.

    Args:
      name: The export's name.
      attributes: The export's other attributes.
    """
    common = {key: attributes[key] for key in ("testonly", "visibility") if key in attributes}
    common.update(export = ":" + name, tags = ["manual"])
    torch_onnx(name = name + ".onnx", **common)
    _page(name = name + ".html", **common)
    ingot_command(name = name + ".inspect", subcommand = "inspect", **common)
    ingot_command(name = name + ".bench", subcommand = "bench", libtorch = bool(attributes.get("fallback")), **common)
    if attributes.get("quantize"):
        ingot_command(name = name + ".compare", subcommand = "compare", libtorch = bool(attributes.get("fallback")), **common)
