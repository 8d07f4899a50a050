"""torch_export: a PyTorch model as a C++ library."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":actions.bzl", "capture", "compile_graph", "pack_file", "pack_object", "pack_unquantized", "weights_flags", "write_report")
load(":cc_names.bzl", "cc_names")
load(":custom_operators.bzl", "custom_operators", "is_operator_library")
load(":flags.bzl", "FlagInfo", "chosen_cuda_archs", "detect_cuda")
load(":inspection.bzl", "declare_inspection")
load(":layout.bzl", "lay_out")
load(":model.bzl", "collect_model")
load(":providers.bzl", "IngotModelInfo", "IngotProgramInfo")
load(":python_deps.bzl", "python_libraries")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//rules/...")

_CC_TOOLCHAIN_TYPE = Label("@bazel_tools//tools/cpp:toolchain_type")

def _cc_arguments(ctx):
    """Returns the arguments that cc_common's actions share."""
    cc_toolchain = ctx.toolchains[_CC_TOOLCHAIN_TYPE].cc
    return {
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

def _libtorch(fallback):
    return Label("//runtime/libtorch") if fallback else None

def _cc_info(ctx, runtime, object_file, operators):
    """Wraps the header and the object as a library on top of the runtime."""
    common = _cc_arguments(ctx)
    fallback = [ctx.attr._libtorch[CcInfo].linking_context] + operators.linking_contexts if ctx.attr.fallback else []
    compilation_context, _ = cc_common.compile(
        public_hdrs = [ctx.outputs.header],
        compilation_contexts = [runtime.compilation_context],
        **common
    )
    objects = depset([object_file])
    linking_context, _ = cc_common.create_linking_context_from_compilation_outputs(
        compilation_outputs = cc_common.create_compilation_outputs(objects = objects, pic_objects = objects),
        linking_contexts = fallback + [runtime.linking_context],
        disallow_dynamic_library = True,
        **common
    )
    return CcInfo(compilation_context = compilation_context, linking_context = linking_context)

def _targets(ctx):
    return struct(
        cpu_variants = ctx.attr._cpu_variants[FlagInfo].value or ctx.attr.cpu_variants,
        cuda_archs = chosen_cuda_archs(ctx.attr._cuda_archs[FlagInfo].value, ctx.attr.cuda_archs),
        cuda_blas = ctx.attr.cuda_blas,
        cuda_env = ctx.files._cuda_env[0] if ctx.files._cuda_env else None,
        cuda_tf32 = ctx.attr.cuda_tf32,
        quantize = ctx.attr.quantize,
        quantize_except = ctx.attr.quantize_except,
    )

def export_program(ctx, flags = []):
    """Captures, verifies, compiles and packs a model.

    Args:
      ctx: The context of a rule that has EXPORT_ATTRIBUTES.
      flags: More arguments for capture.

    Returns:
      The rule's providers.
    """
    if weights_flags(ctx) and not ctx.files.weights:
        fail("`weights_key` and `unused_weights` need `weights`")
    exporter = ctx.toolchains[TOOLCHAIN_TYPE]
    if exporter.architecture != "x86_64" and (ctx.attr.fallback or any([is_operator_library(dep) for dep in ctx.attr.deps])):
        fail("`fallback` and C++ operators in `deps` need LibTorch, which Ingot has only for x86_64; remove them, or keep this target out of builds for " + exporter.architecture)
    operators = custom_operators(ctx, _cc_arguments(ctx))
    model = collect_model(ctx, operators.libraries, flags)
    laid_out = lay_out(ctx, model)
    names = cc_names(ctx)
    targets = _targets(ctx)

    captured = capture(ctx, exporter, laid_out)
    code = compile_graph(ctx, exporter, captured.graph, names, targets)
    object_file = pack_object(ctx, exporter, code, captured.weights, names.symbol)
    pack_file(ctx, exporter, code, captured)
    write_report(ctx, exporter, captured, targets)
    return [
        DefaultInfo(
            files = depset([ctx.outputs.header, object_file]),
            runfiles = ctx.attr._libtorch[DefaultInfo].default_runfiles if ctx.attr.fallback else None,
        ),
        OutputGroupInfo(
            _validation = [captured.verdict],
            graph = [captured.graph, captured.source_map],
            operators = operators.libraries,
            program = [ctx.outputs.program],
            report = [ctx.outputs.report],
        ),
        _cc_info(ctx, exporter.runtime, object_file, operators),
        model,
        laid_out,
        IngotProgramInfo(
            captured_weights = captured.weights,
            cpu_variants = targets.cpu_variants,
            cuda_archs = targets.cuda_archs,
            graph = captured.graph,
            header = ctx.outputs.header,
            program = ctx.outputs.program,
            source_map = captured.source_map,
            unquantized = pack_unquantized(ctx, exporter, captured, targets) if targets.quantize else None,
            weights = ctx.files.weights,
            weights_flags = weights_flags(ctx),
        ),
    ]

EXPORT_ATTRIBUTES = {
    "backward": attr.string_list(doc = "The names of the entries that [also get a backward pass](training.md)."),
    "class_name": attr.string(doc = "The name of the generated class. By default, `name` in CamelCase."),
    "cpu_variants": attr.string_list(doc = "The instruction sets to compile kernels for, out of `baseline`, `avx2` and `avx512`. By default, all three. A build for [Arm](arm.md) always has `baseline` alone."),
    "cuda_archs": attr.string_list(doc = "The GPU architectures to compile for, such as `sm_90`. CPU code is always built too. CUDA is installed only if the list is not empty."),
    "cuda_blas": attr.bool(doc = "Runs large matrix products on a GPU with [cuBLASLt](cuda.md#cublaslt), in place of Ingot's own kernels."),
    "cuda_tf32": attr.bool(doc = "Lets `f32` products on a GPU round their operands to TF32, and so use tensor cores."),
    "data": attr.label_list(doc = "Files that the model reads, and [Hub models](hub.md) that it loads by name. Open files relative to `__file__`: generated ones, and [those of other repositories](rules.md#data-files), appear beside the sources.", allow_files = True),
    "deps": attr.label_list(doc = "What the model depends on: `py_library` targets, with their `imports` and `data`; `cc_library` targets that register [custom operators](operators.md); or plain files.", allow_files = True, aspects = [python_libraries]),
    "dims": attr.string_dict(doc = 'The inclusive range of each dynamic dimension in `entries`, as in `{"B": "1..256"}`.'),
    "entries": attr.string_list(doc = "A [signature](capture.md) for each method to compile, such as `score(ids: i64[B, 16] in 0..999)`. The optional `in` gives the range of values for the inputs that Ingot generates to check the model.", mandatory = True, allow_empty = False),
    "examples": attr.string(doc = "A function, written `module:callable`, that returns [example arguments](capture.md) for each entry. They supply the types that `entries` leaves out."),
    "fallback": attr.string(doc = "With `libtorch`, an [operator that Ingot does not compile](operators.md) runs in LibTorch. By default, such an operator fails the build.", values = ["", "libtorch"]),
    "header": attr.output(mandatory = True),
    "max_state_length": attr.int(doc = "Lets the model's attributes [grow from call to call](capture.md#state-that-grows), up to this length."),
    "model": attr.string(doc = "A function, written `module:callable`, that returns the model: an `nn.Module` or a plain function.", mandatory = True),
    "namespace": attr.string(doc = "The generated class's namespace.", default = "ingot::models"),
    "program": attr.output(mandatory = True),
    "quantize": attr.string(doc = "[Quantizes the weights](quantization.md) to `int8` or `int4`. `int8-dynamic` also quantizes activations at run time.", values = ["", "int8", "int4", "int8-dynamic"]),
    "quantize_except": attr.string_list(doc = "Weights or modules that `quantize` leaves as they are, as patterns such as `lm_head` or `*.gate`."),
    "report": attr.output(mandatory = True),
    "srcs": attr.label_list(doc = "The model's Python files. Import them by their path from the package, or from the workspace's root.", allow_files = [".py"]),
    "unused_weights": attr.string_list(doc = "Patterns such as `cls.*`, for tensors in `weights` that the model does not have. Any other such tensor fails the build."),
    "weights": attr.label_list(doc = "A [weights file](weights.md), or a list of them. By default, the program has the weights of the model that `model` returns.", allow_files = True),
    "weights_key": attr.string(doc = "Chooses a state dict in a checkpoint that has several which fit the model, as in `ema`. `.` chooses the top level."),
    "_cpu_variants": attr.label(default = "//rules:cpu_variants"),
    "_cuda_archs": attr.label(default = "//rules:cuda_archs"),
    "_cuda_env": attr.label(default = ":cuda_env", allow_files = True, cfg = detect_cuda),
    "_libtorch": attr.label(default = _libtorch),
}

# An unsupported platform seldom has a C++ toolchain, and should get the exporter's message.
EXPORT_TOOLCHAINS = [TOOLCHAIN_TYPE, config_common.toolchain_type(_CC_TOOLCHAIN_TYPE, mandatory = False)]

_torch_export = rule(
    implementation = export_program,
    doc = "Compiles a PyTorch model into a C++ library, `:name`, and a loadable file, `:name.ingot`.",
    attrs = EXPORT_ATTRIBUTES,
    fragments = ["cpp"],
    provides = [CcInfo, IngotModelInfo, IngotProgramInfo],
    toolchains = EXPORT_TOOLCHAINS,
)

def declare_export(export_rule, name, stem, weights = None, **kwargs):
    """Declares a rule that has EXPORT_ATTRIBUTES, with its outputs and its further targets.

    Args:
      export_rule: The rule.
      name: The target's name. Its header is `<package>/<name>.h`.
      stem: The name of its .ingot file and of its report, without their endings.
      weights: One label, or a list.
      **kwargs: The rule's other attributes.
    """
    export_rule(
        name = name,
        weights = [weights] if type(weights) in ("string", "Label") else weights,
        header = name + ".h",
        program = stem + ".ingot",
        report = stem + ".report.json",
        **kwargs
    )
    declare_inspection(name, kwargs)

def torch_export(name, **kwargs):
    declare_export(_torch_export, name, stem = name, **kwargs)
