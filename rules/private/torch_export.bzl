"""torch_export: a PyTorch model as a C++ library."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":actions.bzl", "capture", "compile_graph", "pack_file", "pack_object")
load(":cc_names.bzl", "cc_names")
load(":model.bzl", "collect_model")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

IngotProgramInfo = provider(
    doc = "An exported program.",
    fields = {
        "program": "the .ingot File",
        "weights": "list of the Files in the `weights` attribute",
    },
)

_CC_TOOLCHAIN_TYPE = Label("@bazel_tools//tools/cpp:toolchain_type")

def _cc_info(ctx, runtime, object_file):
    """Wraps the header and the object as a library on top of the runtime."""
    cc_toolchain = ctx.toolchains[_CC_TOOLCHAIN_TYPE].cc
    common = {
        "actions": ctx.actions,
        "cc_toolchain": cc_toolchain,
        "feature_configuration": cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = cc_toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features,
        ),
        "name": ctx.label.name,
    }
    compilation_context, _ = cc_common.compile(
        public_hdrs = [ctx.outputs.header],
        compilation_contexts = [runtime.compilation_context],
        **common
    )
    objects = depset([object_file])
    linking_context, _ = cc_common.create_linking_context_from_compilation_outputs(
        compilation_outputs = cc_common.create_compilation_outputs(objects = objects, pic_objects = objects),
        linking_contexts = [runtime.linking_context],
        disallow_dynamic_library = True,
        **common
    )
    return CcInfo(compilation_context = compilation_context, linking_context = linking_context)

def _torch_export_impl(ctx):
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    model = collect_model(ctx)
    names = cc_names(ctx)

    captured = capture(ctx, exporter, model)
    code = compile_graph(ctx, exporter, captured.graph, names)
    object_file = pack_object(ctx, exporter, code, captured.weights, names.symbol)
    pack_file(ctx, exporter, code, captured.weights)
    return [
        DefaultInfo(files = depset([ctx.outputs.header, object_file])),
        OutputGroupInfo(graph = [captured.graph, captured.source_map]),
        _cc_info(ctx, exporter.runtime, object_file),
        model,
        IngotProgramInfo(program = ctx.outputs.program, weights = ctx.files.weights),
    ]

_torch_export = rule(
    implementation = _torch_export_impl,
    attrs = {
        "backward": attr.string_list(doc = "Entries that also get a backward pass."),
        "class_name": attr.string(doc = "The generated class. By default, the target's name in CamelCase."),
        "cuda_archs": attr.string_list(doc = "GPU architectures, such as `sm_90`. CPU code is always built."),
        "cuda_env": attr.label(allow_single_file = True),
        "data": attr.label_list(doc = "Files that the model reads while it is constructed.", allow_files = True),
        "deps": attr.label_list(doc = "Python libraries or files that the model imports.", allow_files = True),
        "dims": attr.string_dict(doc = "The inclusive range of each named size, such as `1..4096`."),
        "entries": attr.string_list(doc = "Signatures, such as `forward(x: f32[B, 8])`.", mandatory = True, allow_empty = False),
        "examples": attr.string(doc = "`module:callable` that returns example inputs."),
        "fallback": attr.string(doc = "Where to run operators that Ingot does not compile.", values = ["", "libtorch"]),
        "header": attr.output(mandatory = True),
        "model": attr.string(doc = "`module:callable` that returns an nn.Module or a function.", mandatory = True),
        "namespace": attr.string(doc = "The generated class's namespace.", default = "ingot::models"),
        "program": attr.output(mandatory = True),
        "srcs": attr.label_list(doc = "The model's Python files.", allow_files = [".py"]),
        "weights": attr.label_list(doc = "Weights, in place of those that the callable makes.", allow_files = True),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = [TOOLCHAIN_TYPE, _CC_TOOLCHAIN_TYPE],
)

def torch_export(name, weights = None, cuda_archs = None, **kwargs):
    """Compiles a PyTorch model into a C++ library, `:name`, and a loadable file, `:name.ingot`.

    Args:
      name: The target's name. Its header is `<package>/<name>.h`.
      weights: A safetensors file, or a list of them.
      cuda_archs: GPU architectures to build for. CUDA is installed only if there are any.
      **kwargs: The other attributes; see docs/rules.md.
    """
    _torch_export(
        name = name,
        weights = [weights] if type(weights) in ("string", "Label") else weights,
        cuda_archs = cuda_archs,
        cuda_env = Label("//third_party:cuda_env") if cuda_archs else None,
        header = name + ".h",
        program = name + ".ingot",
        **kwargs
    )
