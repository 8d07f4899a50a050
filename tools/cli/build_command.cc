#include "tools/cli/build_command.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <set>

#include "compiler/base/environment.h"
#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/output_file.h"
#include "compiler/base/process.h"
#include "compiler/base/supervisor.h"
#include "compiler/base/text.h"
#include "compiler/onnx/model_file.h"
#include "compiler/pack/code_file.h"
#include "compiler/pack/pack.h"
#include "compiler/target/target_set.h"
#include "tools/cli/build_progress.h"
#include "tools/cli/cached_capture.h"
#include "tools/cli/check_gradients.h"
#include "tools/cli/compare_command.h"
#include "tools/cli/outputs.h"
#include "tools/cli/report.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kUnverified[] =
    R"({"calls": 0, "skipped": ["--no-verify turned it off"]})";

std::string FolderOf(const std::string& path) {
  const std::string folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

void RequireReadable(const std::vector<std::string>& paths, const char* flag) {
  for (const std::string& path : paths) {
    if (access(path.c_str(), R_OK) != 0) {
      throw UserError(
          Cat("cannot read ", flag, " ", path, ": ", std::strerror(errno)));
    }
  }
}

void RequireWritable(const std::string& path, const BuildOptions& options) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) {
    throw UserError(Cat("cannot write ", path, ": it is a folder"));
  }
  if (access(FolderOf(path).c_str(), W_OK) != 0) {
    throw UserError(Cat("cannot write ", path, ": ", std::strerror(errno)));
  }
  for (const auto* inputs :
       {&options.sources, &options.data, &options.weights.paths}) {
    RequireDistinct(path, *inputs);
  }
}

void CheckCrossBuild(const BuildOptions& options) {
  if (!options.compare_inputs.empty()) {
    throw UserError(
        "--compare runs the program on this machine, so leave out --target to "
        "see what quantizing costs");
  }
  if (!options.fallback.empty()) {
    throw UserError(
        "--fallback needs LibTorch, which Ingot has only for x86_64; leave it "
        "out to see which operators the model must do without");
  }
}

// What would otherwise fail only after the slow steps.
void CheckOptions(const BuildOptions& options) {
  if (options.model.empty() && !options.generator.is_wanted) {
    throw UserError("--model is required");
  }
  if (options.model.empty() && options.hub_models.size() != 1) {
    throw UserError("--generator needs --model, or else exactly one --hub");
  }
  RequireReadable(options.sources, "--src");
  RequireReadable(options.data, "--data");
  RequireReadable(options.libraries, "--library");
  RequireReadable(options.weights.paths, "--weights");
  ReadInputs(options.compare_inputs);
  const WeightChoice& choice = options.weights.choice;
  if (options.weights.paths.empty() &&
      !(choice.key.empty() && choice.unused.empty())) {
    throw UserError("--weights-key and --unused-weights need --weights");
  }
  RequireWritable(options.output, options);
  std::set<fs::path> outputs = {
      fs::absolute(options.output).lexically_normal()};
  for (const std::string& path :
       {options.report, options.source_map, options.onnx}) {
    if (path.empty()) continue;
    RequireWritable(path, options);
    if (!outputs.insert(fs::absolute(path).lexically_normal()).second) {
      throw UserError(Cat(path, " is named for two outputs"));
    }
  }
  ParseTargets(options.compile.cpu_variants, options.compile.cuda_archs,
               options.compile.architecture);
  if (options.compile.architecture != format::kX86) CheckCrossBuild(options);
  ParseQuantization(options.compile.quantize);
}

// A source can be imported by its own name, by its name within its package, or
// by its path from the working folder.
std::vector<std::string> ImportRoots(const std::vector<std::string>& sources) {
  std::vector<std::string> roots;
  const auto add = [&](const std::string& root) {
    if (std::ranges::count(roots, root) == 0) roots.push_back(root);
  };
  const auto is_package = [&](const std::string& folder) {
    return std::ranges::count(sources, folder + "/__init__.py") > 0;
  };
  for (const std::string& source : sources) {
    std::string folder = FolderOf(source);
    while (folder != "." && is_package(folder)) folder = FolderOf(folder);
    add(folder);
  }
  add(".");
  for (const std::string& source : sources) add(FolderOf(source));
  return roots;
}

void Pass(Command& command, const char* flag,
          const std::vector<std::string>& values) {
  for (const std::string& value : values) {
    command.arguments.push_back(Cat(flag, "=", value));
  }
}

// Runs a script beside capture's. It adds -P itself, once it has checked that
// Python is new enough to know that flag.
Command PythonCommand(const std::string& script) {
  return {.arguments = {RequiredVariable("INGOT_PYTHON"), "-B", "-s",
                        fs::path(RequiredVariable("INGOT_CAPTURE_MAIN"))
                            .replace_filename(script)}};
}

Command FetchCommand(const BuildOptions& options,
                     const TemporaryFolder& folder) {
  Command command = PythonCommand("fetch_main.py");
  Pass(command, "--out", {folder.Path("hub")});
  Pass(command, "--hub", options.hub_models);
  return command;
}

void PassGenerator(Command& command, const BuildOptions& options) {
  command.arguments.emplace_back("--generator");
  Pass(command, "--context", {Cat(options.generator.context)});
  Pass(command, "--dtype", {options.generator.dtype});
  Pass(command, "--encoder-input", {options.generator.encoder_input});
  if (!options.model.empty()) return;
  const std::string& hub = options.hub_models[0];
  Pass(command, "--pretrained", {hub.substr(0, hub.find_first_of("@="))});
}

// Runs a script that makes the model.
Command ModelCommand(const BuildOptions& options, const TemporaryFolder& folder,
                     const std::string& script) {
  Command command = PythonCommand(script);
  if (!options.hub_models.empty())
    Pass(command, "--hub-cache", {folder.Path("hub")});
  Pass(command, "--model", {options.model});
  if (options.generator.is_wanted) PassGenerator(command, options);
  Pass(command, "--src", options.sources);
  Pass(command, "--data", options.data);
  Pass(command, "--library", options.libraries);
  Pass(command, "--import-root", ImportRoots(options.sources));
  Pass(command, "--entry", options.entries);
  Pass(command, "--dim", options.dims);
  Pass(command, "--backward", options.backward);
  if (!options.examples.empty())
    Pass(command, "--examples", {options.examples});
  Pass(command, "--max-state-length",
       {std::to_string(options.max_state_length)});
  if (!options.fallback.empty())
    Pass(command, "--fallback", {options.fallback});
  return command;
}

Command CaptureCommand(const BuildOptions& options,
                       const TemporaryFolder& folder) {
  Command command = ModelCommand(options, folder, "main.py");
  command.arguments.insert(command.arguments.end(),
                           {"--out-graph=" + folder.Path("graph"),
                            "--out-weights=" + folder.Path("weights"),
                            "--out-source-map=" + folder.Path("source_map")});
  if (options.weights.paths.empty()) return command;
  command.arguments.insert(
      command.arguments.end(),
      {"--external-weights", "--weights-key=" + options.weights.choice.key,
       "--out-state-dict=" + folder.Path("state_dict")});
  Pass(command, "--weights", options.weights.paths);
  Pass(command, "--unused-weights", options.weights.choice.unused);
  return command;
}

// It makes its own model during capture, and compares during compilation.
Command VerifyCommand(const BuildOptions& options,
                      const TemporaryFolder& folder) {
  Command command = ModelCommand(options, folder, "verify_main.py");
  command.arguments.insert(command.arguments.end(),
                           {"--head-start", "--graph=" + folder.Path("graph"),
                            "--captured-weights=" + folder.Path("weights"),
                            "--source-map=" + folder.Path("source_map"),
                            "--state-dict=" + folder.Path("state_dict"),
                            "--out-verdict=" + folder.Path("verdict")});
  return command;
}

// A step that fails prints its own message, unless a signal ends it.
bool Succeeded(const char* step, int status) {
  constexpr int kFirstSignalStatus = 129;
  if (status >= kFirstSignalStatus) {
    throw UserError(Cat(step, " ended on signal ",
                        status - kFirstSignalStatus + 1,
                        "; the model may need more memory than there is"));
  }
  return status == 0;
}

void Pack(const BuildOptions& options, const Compiled& compiled,
          const std::string& graph, const TemporaryFolder& folder,
          const std::string& path) {
  pack::Pack({.code = pack::SerializeCode(compiled.description),
              .graph = graph,
              .captured_weights_path = folder.Path("weights"),
              .weights = options.weights,
              .program_path = path});
}

void CompareWithUnquantized(const BuildOptions& options,
                            const std::string& graph,
                            const TemporaryFolder& folder,
                            const std::string& program, cache::Client& cache) {
  CompareOptions compare{{.program = program,
                          .inputs = options.compare_inputs,
                          .libraries = options.libraries},
                         folder.Path("unquantized")};
  const CompileOptions plain{.cpu_variants = options.compile.cpu_variants};
  Pack(options, Compile(graph, plain, cache), graph, folder, compare.reference);
  Compare(compare);
}

}  // namespace

bool Build(const BuildOptions& options) {
  CheckOptions(options);
  const char* const cache_tool = getenv("INGOT_CACHE_TOOL");
  ContinueSupervised(cache_tool == nullptr ? "" : cache_tool);
  const TemporaryFolder folder;
  BuildProgress progress;
  cache::Client cache(options.cache, progress.OfKernels());
  if (!options.hub_models.empty()) progress.Begin("download");
  if (!options.hub_models.empty() &&
      !Succeeded("the download", RunCommand(FetchCommand(options, folder)))) {
    return false;
  }
  progress.Begin("capture");
  CachedCapture cached(options, folder, cache);
  const bool is_captured = cached.Restore();
  std::optional<ChildProcess> verifier;
  if (options.verify && !is_captured)
    verifier.emplace(VerifyCommand(options, folder));
  if (!is_captured &&
      !Succeeded("capture", RunCommand(CaptureCommand(options, folder)))) {
    return false;
  }
  const std::string graph = ReadFile(folder.Path("graph"));
  const std::string source_map = ReadFile(folder.Path("source_map"));
  if (!options.backward.empty() && !CheckGradients(graph, source_map, "")) {
    return false;
  }
  if (verifier) verifier->Notify();
  // It may be refused, so it comes before anything is written.
  const onnx::Converted converted =
      options.onnx.empty()
          ? onnx::Converted()
          : onnx::Convert(inspect::ReadModel(graph, source_map),
                          options.onnx_options);
  progress.Begin("compile");
  const Compiled compiled = Compile(graph, options.compile, cache);
  if (verifier) {
    progress.Begin("verify");
    if (!Succeeded("verification", verifier->Wait())) return false;
    cached.Store();
  }
  progress.Begin("pack");
  // It replaces an earlier program only once nothing else can fail.
  OutputFile program(options.output);
  Pack(options, compiled, graph, folder, program.staged_path());
  if (!options.compare_inputs.empty()) {
    progress.Begin("compare");
    CompareWithUnquantized(options, graph, folder, program.staged_path(),
                           cache);
  }
  if (!options.onnx.empty()) {
    WriteModel(converted, inspect::ProgramFile(program.staged_path()),
               options.onnx, onnx::ExternalData::kIfNeeded);
  }
  if (!options.report.empty()) {
    const std::string verdict =
        options.verify ? ReadFile(folder.Path("verdict")) : kUnverified;
    WriteFileAtomically(
        options.report,
        FormatReport(graph, source_map, verdict, options.compile, compiled));
  }
  if (!options.source_map.empty()) {
    WriteFileAtomically(options.source_map, source_map);
  }
  program.Commit();
  progress.Finish(options.output, compiled);
  return true;
}

}  // namespace ingot::cli
