// One entry of a model, as ONNX. See docs/onnx.md.

#ifndef COMPILER_ONNX_CONVERT_H_
#define COMPILER_ONNX_CONVERT_H_

#include <string>
#include <vector>

#include "compiler/inspect/model.h"
#include "compiler/onnx/encoding.h"

namespace ingot::onnx {

struct ConvertOptions {
  std::string entry;  // If empty, `forward` or else the first.
  // It is written with all the others that take and give the same tensors.
  size_t variant = 0;
  bool flat = false;
};

// All but the weights' values.
struct Converted {
  std::vector<std::string> functions;
  std::string graph;
  std::vector<Initializer> initializers;
};

// Throws UserError.
Converted Convert(const inspect::Model& model, const ConvertOptions& options);

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_CONVERT_H_
