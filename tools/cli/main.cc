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
#include "tools/cli/build_command.h"
#include "tools/cli/explain_command.h"
#include "tools/cli/inspect_command.h"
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

void DeclareBuild(CLI::App& command, BuildOptions& options) {
  Flag(command, "--src", options.sources, "FILE",
       "A Python file that the model may import; repeats");
  Flag(command, "--data", options.data, "FILE",
       "Another file that the model may read; repeats");
  Flag(command, "--model", options.model, "MODULE:CALLABLE",
       "Returns an nn.Module or a plain function; or a .pt2 file")
      ->required();
  Flag(command, "--entry", options.entries, "SIGNATURE",
       "Such as 'forward(x: f32[B, 140])'; repeats");
  Flag(command, "--dim", options.dims, "NAME=LOW..HIGH",
       "The inclusive range of a named size; repeats");
  Flag(command, "--examples", options.examples, "MODULE:CALLABLE",
       "Gives arguments that a signature cannot describe");
  Flag(command, "--weights", options.weights, "FILE",
       "Safetensors or a checkpoint, in place of the callable's; repeats");
  Flag(command, "--backward", options.backward, "ENTRY",
       "Also compile this entry's backward pass; repeats");
  Flag(command, "--fallback", options.fallback, "libtorch",
       "Call LibTorch for operators that Ingot does not compile");
  Flag(command, "--cpu-variant", options.compile.cpu_variants, "NAME",
       "Build only for baseline, avx2 or avx512, not all three; repeats")
      ->envname("INGOT_BUILD_CPU");
  Flag(command, "--library", options.libraries, "FILE",
       "A shared library that registers custom operators; repeats");
  Flag(command, "--cuda-arch", options.compile.cuda_archs, "ARCH",
       "Also build CUDA kernels, such as for sm_90; repeats");
  command.add_flag("--cuda-tf32", options.compile.cuda_tf32,
                   "Let f32 products on a GPU round their operands to TF32");
  Flag(command, "--cache", options.compile.cache.directory, "DIR",
       "The kernel cache's folder, if not the user's own; or none");
  Flag(command, "--remote-cache", options.compile.cache.remote_url, "URL",
       "A Bazel remote cache through which to share kernels");
  Flag(command, "--report", options.report, "FILE",
       "Write the hashes, the cache counts and their causes as JSON");
  Flag(command, "--dump", options.compile.dump_folder, "DIR",
       "Write the optimised IR and each kernel's source");
  Flag(command, "-o,--output", options.output, "FILE",
       "The .ingot file to write")
      ->required();
}

void DeclareRun(CLI::App& command, RunOptions& options) {
  Flag(command, "program", options.program, "FILE", "An .ingot file")
      ->required();
  Flag(command, "--entry", options.entry, "NAME",
       "By default the only entry, or else forward");
  Flag(command, "--inputs", options.inputs, "FILE",
       "Safetensors, under the arguments' names");
  Flag(command, "--outputs", options.outputs, "FILE",
       "Receives output_0, output_1, ... as safetensors")
      ->required();
  Flag(command, "--device", options.device, "cpu|cuda", "By default cpu");
  Flag(command, "--library", options.libraries, "FILE",
       "A shared library that registers custom operators; repeats");
  Flag(command, "--threads", options.threads, "COUNT",
       "By default, one per core");
}

struct PackOptions {
  std::string code_path;
  pack::PackRequest request;
};

void DeclarePack(CLI::App& command, PackOptions& options, std::string& label) {
  pack::PackRequest& request = options.request;
  Flag(command, "--label", label, "TARGET", "Named in errors");
  Flag(command, "--code", options.code_path, "FILE", "The compiler's output")
      ->required();
  Flag(command, "--captured-weights", request.captured_weights_path, "FILE",
       "Capture's weights")
      ->required();
  Flag(command, "--weights", request.weights_paths, "FILE",
       "The user's; repeats");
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
  std::string inspected;
  Flag(*app.add_subcommand("inspect", "Print what a program holds"), "program",
       inspected, "FILE", "An .ingot file")
      ->required();
  app.add_subcommand("cache", "Manage or serve the kernel cache");
  PackOptions pack;
  DeclarePack(*app.add_subcommand("pack", "The last step of the Bazel rules"),
              pack, label);
  CLI11_PARSE(app, argc, argv);

  if (app.got_subcommand("build")) return Build(build) ? 0 : 1;
  if (app.got_subcommand("run")) Run(run);
  if (app.got_subcommand("inspect")) Inspect(inspected);
  if (app.got_subcommand("pack")) {
    pack.request.code = ReadFile(pack.code_path);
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
