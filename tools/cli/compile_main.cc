// The compile action of the Bazel rules: one run, or a persistent worker that
// speaks Bazel's JSON protocol.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "compiler/base/files.h"
#include "compiler/compile.h"
#include "compiler/header/header.h"
#include "compiler/pack/code_file.h"
#include "tools/cli/report.h"
#include "tools/cli/report_errors.h"

namespace ingot::cli {
namespace {

using Arguments = std::vector<std::string>;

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
  std::string report;
  CompileOptions options;
  header::HeaderOptions names;
  app.add_option("--label", label);
  app.add_option("--graph", graph)->required();
  CLI::Option* out_code = app.add_option("--out-code", code);
  app.add_option("--out-report", report)
      ->excludes(out_code)
      ->needs(app.add_option("--source-map", source_map));
  app.add_option("--cpu-variant", options.cpu_variants)
      ->take_all()
      ->envname("INGOT_BUILD_CPU");
  app.add_option("--cuda-arch", options.cuda_archs)->take_all();
  app.add_flag("--cuda-tf32", options.cuda_tf32);
  app.add_option("--cache", options.cache.directory);
  app.add_option("--remote-cache", options.cache.remote_url);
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
  const Compiled compiled = Compile(graph_file, options);
  if (options.keys_only) {
    WriteFileAtomically(report, FormatReport(graph_file, ReadFile(source_map),
                                             options, compiled));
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

// Collects what the process writes to standard error while it lives.
class CapturedErrors {
 public:
  CapturedErrors()
      : file_(memfd_create("errors", MFD_CLOEXEC)),
        original_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) {
    dup2(file_, STDERR_FILENO);
  }
  ~CapturedErrors() {
    dup2(original_, STDERR_FILENO);
    close(original_);
    close(file_);
  }
  CapturedErrors(const CapturedErrors&) = delete;
  CapturedErrors& operator=(const CapturedErrors&) = delete;

  std::string Text() const {
    constexpr size_t kMostBytes = 65536;
    std::string text(kMostBytes, '\0');
    text.resize(
        std::max<ssize_t>(pread(file_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  int file_;
  int original_;
};

void Serve(const Arguments& startup) {
  while ((std::cin >> std::ws).peek() != EOF) {
    nlohmann::json request;
    std::cin >> request;
    Arguments arguments = startup;
    for (const auto& argument : request.at("arguments"))
      arguments.push_back(argument);
    // Bazel shows a response's output, but hides a worker's standard error.
    const CapturedErrors warnings;
    const std::optional<std::string> failure = TryCompile(arguments);
    const nlohmann::json response = {
        {"requestId", request.value("requestId", 0)},
        {"exitCode", failure ? 1 : 0},
        {"output", warnings.Text() + failure.value_or("")}};
    std::cout << response.dump(-1, ' ', false,
                               nlohmann::json::error_handler_t::replace)
              << '\n'
              << std::flush;
  }
}

}  // namespace
}  // namespace ingot::cli

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto failure =
      std::erase(arguments, "--persistent_worker") > 0
          ? ingot::cli::FailureOf("", [&] { ingot::cli::Serve(arguments); })
          : ingot::cli::TryCompile(arguments);
  std::cerr << failure.value_or("");
  return failure ? 1 : 0;
}
