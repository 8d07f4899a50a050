#include "tools/cli/onnx_command.h"

#include "compiler/inspect/program_file.h"
#include "compiler/onnx/model_file.h"
#include "tools/cli/outputs.h"

namespace ingot::cli {

void WriteOnnx(const OnnxOptions& options) {
  using enum onnx::ExternalData;
  for (const std::string& output : {options.output, options.output + ".data"}) {
    RequireDistinct(output, {options.program, options.source_map});
  }
  const inspect::ProgramFile file(options.program);
  const auto if_needed = options.empty_data ? kIfNeededElseEmpty : kIfNeeded;
  WriteModel(Convert(file.LoadModel(options.source_map), options.convert), file,
             options.output, options.external_data ? kAlways : if_needed);
}

}  // namespace ingot::cli
