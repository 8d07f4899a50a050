// The `ingot` command.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "compiler/base/environment.h"
#include "compiler/base/files.h"
#include "compiler/pack/pack.h"
#include "tools/cli/bench_command.h"
#include "tools/cli/build_command.h"
#include "tools/cli/check_gradients.h"
#include "tools/cli/compare_command.h"
#include "tools/cli/explain_command.h"
#include "tools/cli/inspect_command.h"
#include "tools/cli/onnx_command.h"
#include "tools/cli/report_errors.h"
#include "tools/cli/run_command.h"

namespace ingot::cli {
namespace {

template <typename Value>
CLI::Option* Flag(CLI::App& command, const char* name, Value& value,
                  const char* placeholder, const char* help) {
  return command.add_option(name, value, help)
      ->type_name(placeholder)
      ->allow_extra_args(false);
}

void DeclareWeights(CLI::App& command, pack::UserWeights& weights) {
  Flag(command, "--weights", weights.paths, "FILE",
       "Safetensors or a checkpoint, in place of the callable's; repeats");
  Flag(command, "--weights-key", weights.choice.key, "KEY",
       "Which state dict of a checkpoint, or . for its top level");
  Flag(command, "--unused-weights", weights.choice.unused, "PATTERN",
       "Names in the file that the model may lack, as in 'cls.*'; repeats");
}

void DeclareGenerator(CLI::App& command, GeneratorOptions& options) {
  CLI::Option* const generator = command.add_flag(
      "--generator", options.is_wanted,
      "Build a generator of the transformers model in --model or --hub");
  Flag(command, "--context", options.context, "TOKENS",
       "The most tokens that the generator holds")
      ->needs(generator);
  Flag(command, "--dtype", options.dtype, "TYPE",
       "Load the --hub model as f32, bf16 or f16, not in its own type")
      ->needs(generator);
  Flag(command, "--encoder-input", options.encoder_input, "TYPE",
       "What the generator's encoder reads, such as 'f32[1, N]'")
      ->needs(generator);
}

void DeclareBuild(CLI::App& command, BuildOptions& options) {
  Flag(command, "--src", options.sources, "FILE",
       "A Python file that the model may import; repeats");
  Flag(command, "--data", options.data, "FILE",
       "Another file that the model may read; repeats");
  Flag(command, "--hub", options.hub_models, "NAME[@REVISION][=FOLDER]",
       "A Hugging Face model to download, or take from a folder, for "
       "from_pretrained; repeats");
  Flag(command, "--model", options.model, "MODULE:CALLABLE",
       "Returns an nn.Module or a plain function; or a .pt2 file");
  Flag(command, "--entry", options.entries, "SIGNATURE",
       "Such as 'forward(x: f32[B, 140])'; repeats");
  Flag(command, "--dim", options.dims, "NAME=LOW..HIGH",
       "The inclusive range of a named size; repeats");
  Flag(command, "--examples", options.examples, "MODULE:CALLABLE",
       "Gives arguments that a signature cannot describe");
  Flag(command, "--max-state-length", options.max_state_length, "N",
       "Let the model's attributes grow from call to call, up to this length");
  DeclareGenerator(command, options.generator);
  DeclareWeights(command, options.weights);
  Flag(command, "--quantize", options.compile.quantize.form, "FORM",
       "Store weights as int8 or int4; or as int8-dynamic, which rounds "
       "activations too");
  Flag(command, "--quantize-except", options.compile.quantize.exempt, "PATTERN",
       "Weights or modules to leave as they are, as in 'lm_head'; repeats");
  Flag(command, "--compare", options.compare_inputs, "FILE",
       "Then print what quantizing costs on these inputs")
      ->needs("--quantize");
  Flag(command, "--backward", options.backward, "ENTRY",
       "Also compile this entry's backward pass; repeats");
  Flag(command, "--fallback", options.fallback, "libtorch",
       "Call LibTorch for operators that Ingot does not compile");
  command.add_flag_callback(
      "--no-verify", [&options] { options.verify = false; },
      "Do not compare the graph with eager PyTorch");
  Flag(command, "--target", options.compile.architecture, "x86_64|aarch64",
       "The CPU architecture to build for; by default x86_64");
  Flag(command, "--cpu-variant", options.compile.cpu_variants, "NAME",
       "Build only for baseline, avx2 or avx512, not all three; repeats")
      ->envname("INGOT_BUILD_CPU");
  Flag(command, "--library", options.libraries, "FILE",
       "A shared library that registers custom operators; repeats");
  Flag(command, "--cuda-arch", options.compile.cuda_archs, "ARCH",
       "Also build CUDA kernels, such as for sm_90; repeats");
  command.add_flag("--cuda-tf32", options.compile.cuda_tf32,
                   "Let f32 products on a GPU round their operands to TF32");
  command.add_flag("--cuda-blas", options.compile.cuda_blas,
                   "Leave large products on a GPU to cuBLASLt");
  Flag(command, "--cache", options.cache.directory, "DIR",
       "The kernel cache's folder, if not the user's own; or none");
  Flag(command, "--remote-cache", options.cache.remote_url, "URL",
       "A Bazel remote cache through which to share kernels");
  // For the torch.compile back end, whose sources import only PyTorch.
  command.add_option("--capture-key", options.capture_key)->group("");
  Flag(command, "--report", options.report, "FILE",
       "Write the hashes, the cache counts and their causes as JSON");
  Flag(command, "--dump", options.compile.dump_folder, "DIR",
       "Write the optimised IR and each kernel's source");
  Flag(command, "--source-map", options.source_map, "FILE",
       "Write the source lines, for inspect, bench and onnx");
  CLI::Option* onnx = Flag(command, "--onnx", options.onnx, "FILE",
                           "Also write an entry as ONNX");
  Flag(command, "--onnx-entry", options.onnx_options.entry, "NAME",
       "By default forward, or else the first")
      ->needs(onnx);
  command
      .add_flag("--onnx-flat", options.onnx_options.flat,
                "Make no ONNX functions of modules")
      ->needs(onnx);
  Flag(command, "-o,--output", options.output, "FILE",
       "The .ingot file to write")
      ->required();
}

void DeclareCall(CLI::App& command, CallOptions& options) {
  Flag(command, "program", options.program, "FILE", "An .ingot file")
      ->required();
  Flag(command, "--entry", options.entry, "NAME",
       "By default the only entry, or else forward");
  Flag(command, "--inputs", options.inputs, "FILE",
       "Safetensors, under the arguments' names");
  Flag(command, "--device", options.device, "cpu|cuda", "By default cpu");
  Flag(command, "--library", options.libraries, "FILE",
       "A shared library that registers custom operators; repeats");
  Flag(command, "--threads", options.threads, "COUNT",
       "By default, one per core");
}

void DeclareRun(CLI::App& command, RunOptions& options) {
  DeclareCall(command, options);
  Flag(command, "--outputs", options.outputs, "FILE",
       "Receives output_0, output_1, ... as safetensors")
      ->required();
}

void DeclareSourceMap(CLI::App& command, std::string& path) {
  Flag(command, "--source-map", path, "FILE",
       "From `ingot build --source-map`, to name source lines");
}

void DeclareInspect(CLI::App& command, InspectOptions& options) {
  Flag(command, "program", options.program, "FILE", "An .ingot file")
      ->required();
  DeclareSourceMap(command, options.source_map);
  Flag(command, "--dim", options.dims, "NAME=SIZE",
       "Give the scratch memory at this size; repeats");
  Flag(command, "--device", options.device, "DEVICE",
       "Whose passes, steps and kernels to show; by default cpu")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  CLI::App& views = *command.add_option_group("In place of the summary");
  views.require_option(0, 1);
  Flag(views, "--graph", options.graph, "FORM",
       "The captured graph, flat or with a function for each module")
      ->check(CLI::IsMember({"flat", "modules"}));
  views.add_flag("--passes", options.passes, "The compiler's passes");
  Flag(views, "--after", options.after_pass, "PASS",
       "The IR after a pass, by number or name");
  views.add_flag("--steps", options.steps,
                 "Each launch, with its modules and source lines");
  Flag(views, "--kernel", options.kernel, "KERNEL",
       "A kernel's source, by number or name");
  views.add_flag("--json", options.json, "Everything, as JSON");
  Flag(views, "--html", options.html, "FILE", "Write a page to look at");
}

void DeclareBench(CLI::App& command, BenchOptions& options) {
  constexpr double kDay = 86400;
  DeclareCall(command, options.call);
  Flag(command, "--dim", options.dims, "NAME=SIZE",
       "Make up inputs of this size; repeats")
      ->excludes("--inputs");
  DeclareSourceMap(command, options.source_map);
  Flag(command, "--seconds", options.seconds, "SECONDS",
       "About how long to measure; by default 1")
      ->check(CLI::Range(0.0, kDay));
  command.add_flag("--json", options.json, "Print JSON");
  Flag(command, "--trace", options.trace, "FILE",
       "Write one call as a trace that Perfetto opens");
  Flag(command, "--html", options.html, "FILE", "Write a page with the times");
}

void DeclareCompare(CLI::App& command, CompareOptions& options) {
  DeclareCall(command, options);
  Flag(command, "--reference", options.reference, "FILE",
       "The same model, built without --quantize")
      ->required();
  Flag(command, "--top", options.top, "COUNT",
       "How many weights to list; by default 10")
      ->check(CLI::NonNegativeNumber);
}

void DeclareOnnx(CLI::App& command, OnnxOptions& options) {
  Flag(command, "program", options.program, "FILE", "An .ingot file")
      ->required();
  DeclareSourceMap(command, options.source_map);
  Flag(command, "--entry", options.convert.entry, "NAME",
       "By default forward, or else the first");
  Flag(command, "--variant", options.convert.variant, "NUMBER",
       "Where variants take different arguments; by default 0");
  command.add_flag("--flat", options.convert.flat,
                   "Make no functions of modules");
  command.add_flag(
      "--external-data", options.external_data,
      "Put the weights in FILE.data, even if they are under 2 GiB");
  command.add_flag("--empty-data", options.empty_data,
                   "Write FILE.data even if nothing is in it");
  Flag(command, "-o,--output", options.output, "FILE", "The file to write")
      ->required();
}

struct GradientCheck {
  std::string graph;
  std::string source_map;
  std::string output;
};

void DeclareCheck(CLI::App& command, GradientCheck& options,
                  std::string& label) {
  Flag(command, "--label", label, "TARGET", "Named in errors");
  Flag(command, "--graph", options.graph, "FILE", "Capture's graph")
      ->required();
  Flag(command, "--source-map", options.source_map, "FILE",
       "Capture's source map")
      ->required();
  Flag(command, "--out-graph", options.output, "FILE",
       "Receives the graph if it passes")
      ->required();
}

struct PackOptions {
  std::string graph_path;
  std::string code_path;
  pack::PackRequest request;
};

void DeclarePack(CLI::App& command, PackOptions& options, std::string& label) {
  pack::PackRequest& request = options.request;
  Flag(command, "--label", label, "TARGET", "Named in errors");
  Flag(command, "--code", options.code_path, "FILE", "The compiler's output")
      ->required();
  Flag(command, "--graph", options.graph_path, "FILE",
       "Capture's graph, for an .ingot file to keep");
  Flag(command, "--captured-weights", request.captured_weights_path, "FILE",
       "Capture's weights")
      ->required();
  DeclareWeights(command, request.weights);
  request.weights.syntax = internal::Syntax::kBazel;
  Flag(command, "--out", request.program_path, "FILE",
       "An .ingot file to write");
  Flag(command, "--out-object", request.object_path, "FILE",
       "An object to write")
      ->needs(
          Flag(command, "--symbol", request.symbol, "NAME", "Its one global"));
}

// The cache is a program of its own, so that this one does not load RocksDB.
[[noreturn]] void BecomeCacheTool(char** arguments) {
  const std::string tool = RequiredVariable("INGOT_CACHE_TOOL");
  const std::string libraries = FindEnvironment("INGOT_LIBS_ENV").root + "/lib";
  setenv("LD_LIBRARY_PATH", libraries.c_str(), 1);
  execv(tool.c_str(), arguments);
  throw UserError(Cat("cannot run ", tool, ": ", std::strerror(errno)));
}

// The one cache command that knows of graphs, which the cache does not.
int ExplainMain(int argc, char** argv) {
  CLI::App app("Say why one build could not use another's kernels.",
               "ingot cache explain");
  std::string before;
  std::string after;
  Flag(app, "before", before, "FILE",
       "From `ingot build --report`, or the target <name>.report.json")
      ->required();
  Flag(app, "after", after, "FILE", "Likewise, of the build that missed")
      ->required();
  CLI11_PARSE(app, argc, argv);
  Explain(before, after);
  return 0;
}

int Main(int argc, char** argv, std::string& label) {
  if (argc > 1 && std::string_view(argv[1]) == "cache") {
    if (argc > 2 && std::string_view(argv[2]) == "explain") {
      return ExplainMain(argc - 2, argv + 2);
    }
    BecomeCacheTool(argv + 1);
  }
  CLI::App app("Turns a PyTorch model into a static program.", "ingot");
  app.require_subcommand(1);
  BuildOptions build;
  DeclareBuild(
      *app.add_subcommand("build", "Compile a model to an .ingot file"), build);
  RunOptions run;
  DeclareRun(
      *app.add_subcommand("run", "Call a program on tensors from a file"), run);
  InspectOptions inspect;
  DeclareInspect(*app.add_subcommand("inspect", "Print what a program holds"),
                 inspect);
  BenchOptions bench;
  DeclareBench(
      *app.add_subcommand("bench", "Time a program by kernel and by module"),
      bench);
  CompareOptions compare;
  DeclareCompare(
      *app.add_subcommand("compare", "Measure what quantizing costs"), compare);
  OnnxOptions onnx;
  DeclareOnnx(
      *app.add_subcommand("onnx", "Write an entry of a program as ONNX"), onnx);
  app.add_subcommand("cache", "Manage or serve the kernel cache");
  GradientCheck check;
  DeclareCheck(*app.add_subcommand("check-gradients",
                                   "The Bazel rules' step after capture"),
               check, label);
  PackOptions pack;
  DeclarePack(*app.add_subcommand("pack", "The last step of the Bazel rules"),
              pack, label);
  CLI11_PARSE(app, argc, argv);

  if (app.got_subcommand("build")) return Build(build) ? 0 : 1;
  if (app.got_subcommand("run")) Run(run);
  if (app.got_subcommand("inspect")) Inspect(inspect);
  if (app.got_subcommand("bench")) Bench(bench);
  if (app.got_subcommand("compare")) Compare(compare);
  if (app.got_subcommand("onnx")) WriteOnnx(onnx);
  if (app.got_subcommand("check-gradients")) {
    const std::string graph = ReadFile(check.graph);
    if (!CheckGradients(graph, ReadFile(check.source_map), label)) return 1;
    WriteFileAtomically(check.output, graph);
  }
  if (app.got_subcommand("pack")) {
    pack.request.code = ReadFile(pack.code_path);
    if (!pack.graph_path.empty())
      pack.request.graph = ReadFile(pack.graph_path);
    pack::Pack(pack.request);
  }
  return 0;
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) {
  std::string label;
  int status = 1;
  const auto failure = ingot::cli::FailureOf(
      label, [&] { status = ingot::cli::Main(argc, argv, label); });
  if (failure) std::fputs(failure->c_str(), stderr);
  return status;
}
