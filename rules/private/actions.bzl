"""The steps of an export. Each reads only what it needs, so that Bazel can skip it."""

load(":model.bzl", "display_label")
load(":toolchain.bzl", "TOOLCHAIN_TYPE")

visibility("//rules/...")

_WORKER = {"requires-worker-protocol": "json", "supports-workers": "1"}

# Bazel asks for these before any file's size is known.
def _memory_for_code(_os, _inputs):
    return {"cpu": 1, "memory": 512}

def _memory_for_weights(_os, _inputs):
    return {"cpu": 1, "memory": 2048}

def _memory_for_model(ctx):
    """A model that comes with files is likely to be a trained one, and large."""
    return _memory_for_weights if ctx.files.weights or ctx.files.data else _memory_for_code

def _intermediate(ctx, name):
    return ctx.actions.declare_file("_ingot/%s/%s" % (ctx.label.name, name))

def run_tool(ctx, exporter, executable, arguments, tools_by_variable, tools = [], variables = {}, **kwargs):
    """Runs a program that finds other programs and environments through variables.

    Args:
      ctx: The rule's context.
      exporter: The Ingot toolchain.
      executable: The program.
      arguments: Its arguments.
      tools_by_variable: Files, by the variable that holds each one's path.
      tools: Other files that it needs.
      variables: The rest of its environment.
      **kwargs: As for ctx.actions.run.
    """
    tools = tools + tools_by_variable.values()
    if exporter.unpack:
        arguments = [executable.path] + arguments
        tools = tools + [executable]
    ctx.actions.run(
        executable = exporter.unpack or executable,
        arguments = arguments,
        tools = tools,
        env = {name: tool.path for name, tool in tools_by_variable.items()} | variables,
        toolchain = TOOLCHAIN_TYPE,
        **kwargs
    )

def _on_one_line(argument):
    """An entry may span lines, and the file of arguments has a line for each."""
    return argument.replace("\r", " ").replace("\n", " ")

def _run_model(ctx, exporter, main, laid_out, flags, inputs = [], wrapper = [], **kwargs):
    """Runs one of capture's scripts, which makes the model. `wrapper` is a script and its arguments."""
    args = ctx.actions.args()
    args.use_param_file("@%s", use_always = True)
    args.set_param_file_format("multiline")
    args.add_all(laid_out.action_arguments, map_each = _on_one_line)
    args.add_all(flags)
    run_tool(
        ctx,
        exporter,
        executable = wrapper[0] if wrapper else exporter.python,
        arguments = (wrapper[1:] + [exporter.python.path] if wrapper else []) + [main.path, args],
        inputs = laid_out.files + inputs,
        tools = exporter.capture_sources + [exporter.python],
        tools_by_variable = {"INGOT_PYTHON_ENV": exporter.python_env},
        execution_requirements = {"block-network": "1"} | ({} if wrapper or exporter.unpack else _WORKER),
        resource_set = _memory_for_model(ctx),
        **kwargs
    )

def weights_flags(ctx):
    """Returns the flags that say what to take from the `weights` attribute's files."""
    key = ["--weights-key=" + ctx.attr.weights_key] if ctx.attr.weights_key else []
    return key + ["--unused-weights=" + pattern for pattern in ctx.attr.unused_weights]

def _capture_outputs(ctx, folder):
    """Returns the graph, the weights and the source map, and the flags that name them."""
    files = [_intermediate(ctx, folder + name) for name in ("graph.ir", "captured.safetensors", "source_map.json")]
    return files, ["--out-graph", files[0], "--out-weights", files[1], "--out-source-map", files[2]]

def _load(ctx, exporter, laid_out, first):
    """Captures again with the weights, if the model has to load them itself. See the script."""
    final, flags = _capture_outputs(ctx, "")
    state_dict = _intermediate(ctx, "state_dict.pt")
    unused_inputs = _intermediate(ctx, "unused_inputs.txt")
    weights_list = _intermediate(ctx, "weights.txt")
    ctx.actions.write(weights_list, "".join([file.path + "\n" for file in ctx.files.weights]))
    flags += ["--external-weights", "--out-state-dict", state_dict] + weights_flags(ctx)
    _run_model(
        ctx,
        exporter,
        exporter.capture_main,
        laid_out,
        flags + ["--weights=" + file.path for file in ctx.files.weights],
        wrapper = [exporter.load_script, first[0].dirname, final[0].dirname, weights_list.path],
        mnemonic = "IngotLoad",
        progress_message = "Running any load hooks of %{label}",
        inputs = first + ctx.files.weights + [weights_list],
        outputs = final + [state_dict, unused_inputs],
        unused_inputs_list = unused_inputs,
    )
    return final, [state_dict]

def _check_gradients(ctx, exporter, graph, source_map):
    """Returns a copy of the graph, so that no later step runs on one that is refused."""
    checked = _intermediate(ctx, "checked/graph.ir")
    args = ctx.actions.args()
    args.add("check-gradients")
    args.add("--label", display_label(ctx.label))
    args.add("--graph", graph)
    args.add("--source-map", source_map)
    args.add("--out-graph", checked)
    ctx.actions.run(
        mnemonic = "IngotCheckGradients",
        progress_message = "Checking the gradients of %{label}",
        executable = exporter.command,
        arguments = [args],
        inputs = [graph, source_map],
        outputs = [checked],
        toolchain = TOOLCHAIN_TYPE,
    )
    return checked

def capture(ctx, exporter, laid_out):
    """Traces the model, and compares the graph with eager.

    New weights run no Python, unless the model has a load hook.

    Args:
      ctx: The rule's context.
      exporter: The Ingot toolchain.
      laid_out: A ModelLayoutInfo.

    Returns:
      A struct of Files: `graph`, `weights` (those the callable made), `source_map` and `verdict`.
    """
    verdict = _intermediate(ctx, "verdict.json")
    outputs, flags = _capture_outputs(ctx, "first/" if ctx.files.weights else "")
    _run_model(
        ctx,
        exporter,
        exporter.capture_main,
        laid_out,
        flags + (["--external-weights"] if ctx.files.weights else []),
        mnemonic = "IngotCapture",
        progress_message = "Capturing the model of %{label}",
        outputs = outputs,
    )
    (graph, weights, source_map), state_dicts = _load(ctx, exporter, laid_out, outputs) if ctx.files.weights else (outputs, [])
    if ctx.attr.backward:
        graph = _check_gradients(ctx, exporter, graph, source_map)
    flags = ["--graph", graph, "--captured-weights", weights, "--source-map", source_map, "--out-verdict", verdict]
    _run_model(
        ctx,
        exporter,
        exporter.verify_main,
        laid_out,
        flags + ["--state-dict=" + file.path for file in state_dicts],
        mnemonic = "IngotVerify",
        progress_message = "Comparing the graph of %{label} with eager",
        inputs = [graph, weights, source_map] + state_dicts,
        outputs = [verdict],
    )
    return struct(graph = graph, weights = weights, source_map = source_map, verdict = verdict)

def _compiler_arguments(ctx, exporter, graph, targets):
    args = ctx.actions.args()
    args.use_param_file("@%s", use_always = True)
    args.set_param_file_format("multiline")
    args.add("--label", display_label(ctx.label))
    args.add("--graph", graph)
    args.add("--target", exporter.architecture)
    args.add_all(targets.cpu_variants, before_each = "--cpu-variant", uniquify = True)
    args.add_all(targets.cuda_archs, before_each = "--cuda-arch", uniquify = True)
    if targets.cuda_blas:
        args.add("--cuda-blas")
    if targets.cuda_tf32:
        args.add("--cuda-tf32")
    if targets.quantize:
        args.add("--quantize", targets.quantize)
    args.add_all(targets.quantize_except, format_each = "--quantize-except=%s")
    return args

def _kernel_compilers(exporter, targets):
    cuda = {"INGOT_CUDA_ENV": targets.cuda_env} if targets.cuda_archs else {}
    return dict(cuda, INGOT_CLANG_ENV = exporter.clang_env)

def _compile(ctx, exporter, graph, targets, args, outputs):
    tools = _kernel_compilers(exporter, targets)
    if exporter.unpack:
        # A daemon would outlive the action, on a machine that is not the user's.
        args.add("--cache=none")
    else:
        tools.update(INGOT_CACHE_TOOL = exporter.cache_daemon, INGOT_LIBS_ENV = exporter.libs_env)
    run_tool(
        ctx,
        exporter,
        mnemonic = "IngotCompile",
        progress_message = "Compiling the kernels of %{label}",
        executable = exporter.compiler,
        arguments = [args],
        inputs = [graph],
        tools_by_variable = tools,
        outputs = outputs,
        execution_requirements = {} if exporter.unpack else _WORKER,
        resource_set = _memory_for_code,
    )

def compile_graph(ctx, exporter, graph, names, targets):
    """Writes the rule's header, and compiles the graph's kernels through the cache.

    Args:
      ctx: The rule's context.
      exporter: The Ingot toolchain.
      graph: The captured graph.
      names: The result of cc_names().
      targets: A struct of `quantize`, `quantize_except`, `cpu_variants`, `cuda_blas`, `cuda_tf32`, `cuda_archs` and, with any of those, `cuda_env`.

    Returns:
      The File with the compiled code.
    """
    code = _intermediate(ctx, "program.code")
    args = _compiler_arguments(ctx, exporter, graph, targets)
    args.add("--out-code", code)
    args.add("--out-header", ctx.outputs.header)
    args.add("--namespace", names.namespace)
    args.add("--class-name", names.class_name)
    args.add("--symbol", names.symbol)
    args.add("--include-path", names.include_path)
    _compile(ctx, exporter, graph, targets, args, [code, ctx.outputs.header])
    return code

def write_report(ctx, exporter, captured, targets):
    """Writes the rule's report, for `ingot cache explain`. Its own action, as it names source lines.

    Args:
      ctx: The rule's context.
      exporter: The Ingot toolchain.
      captured: The result of capture().
      targets: As for compile_graph().
    """
    args = _compiler_arguments(ctx, exporter, captured.graph, targets)
    args.add("--source-map", captured.source_map)
    args.add("--verdict", captured.verdict)
    args.add("--out-report", ctx.outputs.report)
    run_tool(
        ctx,
        exporter,
        mnemonic = "IngotReport",
        progress_message = "Writing the report of %{label}",
        executable = exporter.compiler,
        arguments = [args],
        inputs = [captured.graph, captured.source_map, captured.verdict],
        tools_by_variable = _kernel_compilers(exporter, targets),
        outputs = [ctx.outputs.report],
    )

def _pack(ctx, exporter, code, captured_weights, output, output_flags, inputs = []):
    args = ctx.actions.args()
    args.add("pack")
    args.add("--label", display_label(ctx.label))
    args.add("--code", code)
    args.add("--captured-weights", captured_weights)
    args.add_all(ctx.files.weights, before_each = "--weights")
    args.add_all(weights_flags(ctx))
    args.add_all(output_flags)
    ctx.actions.run(
        mnemonic = "IngotPack",
        progress_message = "Packing the weights of %{label}",
        executable = exporter.command,
        arguments = [args],
        inputs = [code, captured_weights] + inputs + ctx.files.weights,
        outputs = [output],
        resource_set = _memory_for_model(ctx),
        toolchain = TOOLCHAIN_TYPE,
    )

def pack_file(ctx, exporter, code, captured):
    """Writes the rule's .ingot file. Its own action, as most builds never ask for it."""
    flags = ["--out", ctx.outputs.program, "--graph", captured.graph]

    # Bazel runs no validation for a target that is a file, so this waits for the verdict.
    _pack(ctx, exporter, code, captured.weights, ctx.outputs.program, flags, [captured.graph, captured.verdict])

def pack_unquantized(ctx, exporter, captured, targets):
    """Packs the program without `quantize`, which is built only to be compared with.

    Args:
      ctx: The rule's context.
      exporter: The Ingot toolchain.
      captured: The result of capture().
      targets: As for compile_graph().

    Returns:
      The program's file.
    """
    code, program = [_intermediate(ctx, "unquantized." + kind) for kind in ("code", "ingot")]
    plain = struct(cpu_variants = targets.cpu_variants, cuda_archs = [], cuda_blas = False, cuda_tf32 = False, quantize = "", quantize_except = [])
    args = _compiler_arguments(ctx, exporter, captured.graph, plain)
    args.add("--out-code", code)
    _compile(ctx, exporter, captured.graph, plain, args, [code])
    _pack(ctx, exporter, code, captured.weights, program, ["--out", program])
    return program

def pack_object(ctx, exporter, code, captured_weights, symbol):
    """Returns a position-independent object that holds the program under `symbol`."""
    object_file = _intermediate(ctx, "program.o")
    _pack(ctx, exporter, code, captured_weights, object_file, ["--out-object", object_file, "--symbol", symbol])
    return object_file
