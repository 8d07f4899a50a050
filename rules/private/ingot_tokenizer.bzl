"""ingot_tokenizer: a tokenizer.json as a C++ library."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":actions.bzl", "run_tool")
load(":cc_names.bzl", "cc_names")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//rules/...")

def write_class(ctx, module, flags, inputs, progress_message):
    """Runs a module that uses compiler/tokenizer/cpp_class.py.

    Args:
      ctx: The context of a rule named `<library>.source`, with the attributes `header` and `_sources`.
      module: The module.
      flags: Its own arguments.
      inputs: The Files that they name.
      progress_message: The action's.

    Returns:
      The rule's providers.
    """
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    names = cc_names(ctx, ctx.label.same_package_label(ctx.label.name.removesuffix(".source")))
    source = ctx.actions.declare_file("_ingot/%s.cc" % ctx.label.name)
    args = ctx.actions.args()
    args.add("-m", module)
    args.add_all(flags)
    args.add("--out-header", ctx.outputs.header)
    args.add("--out-source", source)
    args.add("--namespace", names.namespace)
    args.add("--class-name", names.class_name)
    args.add("--symbol", names.symbol)
    args.add("--include-path", names.include_path)
    run_tool(
        ctx,
        exporter,
        mnemonic = "IngotTokenizer",
        progress_message = progress_message,
        executable = exporter.python,
        arguments = [args],
        inputs = inputs,
        tools = ctx.files._sources,
        # Always the pinned Python: the tables come from its `tokenizers`.
        tools_by_variable = {"INGOT_PYTHON_ENV": exporter.libs_env},
        variables = {"PYTHONPATH": ctx.attr._sources.label.workspace_root or "."},
        outputs = [ctx.outputs.header, source],
    )
    return [DefaultInfo(files = depset([source]))]

def _ingot_tokenizer_impl(ctx):
    file = ctx.file.tokenizer
    return write_class(ctx, "compiler.tokenizer.main", ["--tokenizer", file], [file], "Preparing the tokenizer of %{label}")

_ingot_tokenizer = rule(
    implementation = _ingot_tokenizer_impl,
    doc = "Turns a Hugging Face tokenizer into [a C++ library](tokenizers.md), `:name`, with the header `name.h`.",
    attrs = {
        "class_name": attr.string(doc = "The name of the generated class. By default, `name` in CamelCase."),
        "header": attr.output(mandatory = True),
        "namespace": attr.string(doc = "The generated class's namespace.", default = "ingot::models"),
        "tokenizer": attr.label(doc = "The model's `tokenizer.json`.", mandatory = True, allow_single_file = True),
        "_sources": attr.label(default = "//compiler/tokenizer:sources"),
    },
    toolchains = [TOOLCHAIN_TYPE],
)

def ingot_tokenizer(name, tokenizer, class_name = None, namespace = None, **kwargs):
    """Declares the rule of this name, and the library that compiles its output.

    Args:
      name: The library's name. Its header is `<package>/<name>.h`.
      tokenizer: The rule's attribute.
      class_name: Likewise.
      namespace: Likewise.
      **kwargs: Attributes common to all rules.
    """
    _ingot_tokenizer(
        name = name + ".source",
        tokenizer = tokenizer,
        class_name = class_name,
        namespace = namespace,
        header = name + ".h",
        **kwargs
    )
    cc_library(
        name = name,
        srcs = [name + ".source"],
        hdrs = [name + ".h"],
        deps = [Label("//runtime/tokenizer")],
        linkstatic = True,
        **kwargs
    )
