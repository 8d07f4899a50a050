// The compile action of the Bazel rules: one run, or a persistent worker.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "compiler/base/files.h"
#include "compiler/compile.h"
#include "compiler/header/header.h"
#include "compiler/pack/code_file.h"
#include "tools/cli/report.h"
#include "tools/cli/report_errors.h"
#include "tools/cli/worker.h"

namespace ingot::cli {
namespace {

// `@FILE` stands for the file's lines. Bazel puts it last, and only there:
// a label may start with `@` too.
Arguments ExpandFlagFile(Arguments arguments) {
  if (arguments.empty() || !arguments.back().starts_with('@')) return arguments;
  std::istringstream lines(ReadFile(arguments.back().substr(1)));
  arguments.pop_back();
  for (std::string line; std::getline(lines, line);) arguments.push_back(line);
  return arguments;
}

void CompileTarget(Arguments arguments, std::string& label) {
  CLI::App app;
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  std::string graph;
  std::string code;
  std::string header;
  std::string source_map;
  std::string verdict;
  std::string report;
  CompileOptions options;
  cache::Settings settings;
  header::HeaderOptions names;
  app.add_option("--label", label);
  app.add_option("--graph", graph)->required();
  CLI::Option* out_code = app.add_option("--out-code", code);
  app.add_option("--out-report", report)
      ->excludes(out_code)
      ->needs(app.add_option("--source-map", source_map))
      ->needs(app.add_option("--verdict", verdict));
  app.add_option("--target", options.architecture);
  app.add_option("--cpu-variant", options.cpu_variants)
      ->take_all()
      ->envname("INGOT_BUILD_CPU");
  app.add_option("--cuda-arch", options.cuda_archs)->take_all();
  app.add_flag("--cuda-tf32", options.cuda_tf32);
  app.add_flag("--cuda-blas", options.cuda_blas);
  app.add_option("--cuda-tiles", options.cuda_tiles);
  app.add_option("--quantize", options.quantize.form);
  app.add_option("--quantize-except", options.quantize.exempt)->take_all();
  app.add_option("--cache", settings.directory);
  app.add_option("--remote-cache", settings.remote_url);
  app.add_option("--dump", options.dump_folder);
  app.add_option("--out-header", header);
  app.add_option("--namespace", names.name_space);
  app.add_option("--class-name", names.class_name);
  app.add_option("--symbol", names.symbol);
  app.add_option("--include-path", names.include_path);
  try {
    std::ranges::reverse(arguments);  // As CLI11 takes them.
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw UserError(Cat(error.what(),
                        "; IngotCompile's worker takes "
                        "--cache=DIR and --remote-cache=URL"));
  }
  options.keys_only = !report.empty();
  const std::string graph_file = ReadFile(graph);
  cache::Client cache(settings);
  const Compiled compiled = Compile(graph_file, options, cache);
  if (options.keys_only) {
    WriteFileAtomically(report,
                        FormatReport(graph_file, ReadFile(source_map),
                                     ReadFile(verdict), options, compiled));
    return;
  }
  WriteFileAtomically(code, pack::SerializeCode(compiled.description));
  if (!header.empty()) {
    WriteFileAtomically(header,
                        header::GenerateHeader(compiled.description, names));
  }
}

std::optional<std::string> TryCompile(const Arguments& arguments) {
  std::string label;
  return FailureOf(label,
                   [&] { CompileTarget(ExpandFlagFile(arguments), label); });
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto failure =
      std::erase(arguments, "--persistent_worker") > 0
          ? ingot::cli::FailureOf("",
                                  [&] {
                                    ingot::cli::ServeAsWorker(
                                        arguments, ingot::cli::TryCompile);
                                  })
          : ingot::cli::TryCompile(arguments);
  std::cerr << failure.value_or("");
  return failure ? 1 : 0;
}
