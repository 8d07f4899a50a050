// `ingot onnx`: writes an entry of a program as ONNX.

#ifndef TOOLS_CLI_ONNX_COMMAND_H_
#define TOOLS_CLI_ONNX_COMMAND_H_

#include <string>

#include "compiler/onnx/convert.h"

namespace ingot::cli {

struct OnnxOptions {
  std::string program;
  std::string source_map;
  onnx::ConvertOptions convert;
  bool external_data = false;
  bool empty_data = false;  // Write the data file even if nothing is in it.
  std::string output;
};

// Throws UserError, and then leaves an earlier output as it was.
void WriteOnnx(const OnnxOptions& options);

}  // namespace ingot::cli

#endif  // TOOLS_CLI_ONNX_COMMAND_H_
