// Writes an ONNX file, with one weight in memory at a time.

#ifndef COMPILER_ONNX_MODEL_FILE_H_
#define COMPILER_ONNX_MODEL_FILE_H_

#include <cstdint>
#include <string>

#include "compiler/inspect/program_file.h"
#include "compiler/onnx/convert.h"

namespace ingot::onnx {

// When `<path>.data` is written.
enum class ExternalData : uint8_t {
  kIfNeeded,  // A protocol buffer must stay under 2 GiB.
  kAlways,
  kIfNeededElseEmpty,  // Bazel must know an action's outputs in advance.
};

// Equal inputs give equal bytes. Throws UserError, and then leaves no output.
void WriteModel(const Converted& converted, const inspect::ProgramFile& program,
                const std::string& path, ExternalData external_data);

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_MODEL_FILE_H_
