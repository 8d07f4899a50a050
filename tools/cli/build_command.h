// `ingot build`: captures, verifies, compiles and packs a model.

#ifndef TOOLS_CLI_BUILD_COMMAND_H_
#define TOOLS_CLI_BUILD_COMMAND_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "compiler/onnx/convert.h"
#include "compiler/pack/weight_source.h"

namespace ingot::cli {

// See docs/generation.md.
struct GeneratorOptions {
  bool is_wanted = false;
  int64_t context = 0;
  std::string dtype;
  std::string encoder_input;
};

struct BuildOptions {
  std::vector<std::string> sources;
  std::vector<std::string> data;
  std::vector<std::string> hub_models;
  std::string model;
  std::vector<std::string> entries;
  std::vector<std::string> dims;
  std::string examples;
  int64_t max_state_length = 0;
  GeneratorOptions generator;
  std::vector<std::string> backward;
  std::vector<std::string> libraries;
  std::string fallback;
  pack::UserWeights weights;
  bool verify = true;
  CompileOptions compile;
  cache::Settings cache;
  // If not empty, the caller vouches that it stands for all that capture and
  // verification depend on, except Ingot itself. Their results are then cached.
  std::string capture_key;
  std::string compare_inputs;  // For `ingot compare`, if it is to follow.
  std::string report;
  std::string source_map;
  std::string onnx;
  onnx::ConvertOptions onnx_options;
  std::string output;
};

// Returns false if capture or verification failed, which print their own
// messages. Throws UserError. Either way, an earlier output stays as it was.
// It returns in a copy of the process: see compiler/base/supervisor.h.
bool Build(const BuildOptions& options);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_BUILD_COMMAND_H_
