"""ingot_generator: a model of transformers as a C++ library that takes text and streams text."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_library")
load(":cc_names.bzl", "default_class_name")
load(":ingot_tokenizer.bzl", "write_class")
load(":model.bzl", "display_label")
load(":providers.bzl", "IngotModelInfo", "IngotProgramInfo")
load(":toolchain.bzl", "TOOLCHAIN_TYPE", "outermost")
load(":torch_export.bzl", "EXPORT_ATTRIBUTES", "EXPORT_TOOLCHAINS", "declare_export", "export_program")

visibility("//rules/...")

_COMMON_ATTRIBUTES = ("tags", "target_compatible_with", "testonly", "visibility")

def _pretrained_file(ctx, name):
    return outermost(ctx.files.pretrained, name, " in `pretrained`. Give it a whole Hub repository, or all the files that save_pretrained wrote for the model and its tokenizer.")

def _program_impl(ctx):
    flags = ["--generator", "--context=%d" % ctx.attr.context, "--dtype=" + ctx.attr.dtype, "--encoder-input=" + ctx.attr.encoder_input]
    if not ctx.attr.model:
        config = _pretrained_file(ctx, "config.json")
        flags.append("--pretrained=" + (config.dirname.removeprefix(config.root.path).removeprefix("/") or "."))
    return export_program(ctx, flags)

_GENERATOR_ATTRIBUTES = {
    "chat_template": attr.label(doc = "A Jinja file to use in place of the tokenizer's chat template.", allow_single_file = True),
    "context": attr.int(doc = "The most tokens that the model reads: a prompt, and its answer so far. By default, the model's own limit, up to 4,096."),
    "dtype": attr.string(doc = "The type in which to load the model: `f32`, `bf16` or `f16`. By default, the checkpoint's own type, as in `from_pretrained`.", values = ["", "f32", "bf16", "f16"]),
    "encoder_input": attr.string(doc = "The type of what the encoder reads, such as `f32[1, N]` with `N` in `dims`. Text, images and Whisper's features need none."),
    "model": attr.string(doc = "A function in `srcs`, written `module:callable`, that returns the model. Give it only if loading `pretrained` is not enough."),
    "pretrained": attr.label(doc = "A [Hub model](hub.md), or a `filegroup` of what `save_pretrained` wrote for a model and its tokenizer.", mandatory = True, allow_files = True),
}

_program = rule(
    implementation = _program_impl,
    doc = "Compiles a model from transformers into [a generator](generation.md): a C++ library, `:name`, with the header `name.h`, and a file for Python, `:name.ingot`. It also takes the attributes of `torch_export`, and `:name.program` is the export that it declares.",
    attrs = EXPORT_ATTRIBUTES | _GENERATOR_ATTRIBUTES | {"entries": attr.string_list()},
    fragments = ["cpp"],
    provides = [CcInfo, IngotModelInfo, IngotProgramInfo],
    toolchains = EXPORT_TOOLCHAINS,
)

def _source_impl(ctx):
    flags = ["--folder", _pretrained_file(ctx, "tokenizer.json").dirname, "--label", display_label(ctx.label).removesuffix(".source")]
    flags += ["--chat-template=" + file.path for file in ctx.files.chat_template]
    inputs = [file for file in ctx.files.pretrained if file.extension not in ("bin", "safetensors")]
    return write_class(ctx, "compiler.generation.main", flags, inputs + ctx.files.chat_template, "Preparing the tokenizer and the chat template of %{label}")

_source = rule(
    implementation = _source_impl,
    attrs = {
        "chat_template": _GENERATOR_ATTRIBUTES["chat_template"],
        "class_name": EXPORT_ATTRIBUTES["class_name"],
        "header": attr.output(mandatory = True),
        "namespace": EXPORT_ATTRIBUTES["namespace"],
        "pretrained": _GENERATOR_ATTRIBUTES["pretrained"],
        "_sources": attr.label(default = "//compiler/generation:sources"),
    },
    toolchains = [TOOLCHAIN_TYPE],
)

def ingot_generator(name, pretrained, chat_template = None, class_name = None, data = [], **kwargs):
    """Declares the program, the source that joins it to its tokenizer, and their library.

    Args:
      name: The library's name. Its header is `<package>/<name>.h`.
      pretrained: The rule's attribute.
      chat_template: Likewise.
      class_name: Likewise.
      data: Likewise.
      **kwargs: The rule's other attributes.
    """
    common = {key: kwargs[key] for key in _COMMON_ATTRIBUTES if key in kwargs}
    class_name = class_name or default_class_name(name)
    declare_export(
        _program,
        name = name + ".program",
        stem = name,
        class_name = class_name + "Program",
        data = data if pretrained in data else data + [pretrained],
        pretrained = pretrained,
        **kwargs
    )
    _source(
        name = name + ".source",
        chat_template = chat_template,
        class_name = class_name,
        header = name + ".h",
        namespace = kwargs.get("namespace"),
        pretrained = pretrained,
        **common
    )
    cc_library(
        name = name,
        srcs = [name + ".source"],
        hdrs = [name + ".h"],
        deps = [name + ".program", Label("//runtime/generation")],
        linkstatic = True,
        **common
    )
