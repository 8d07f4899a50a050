// A variant's guards, as ONNX nodes.

#ifndef COMPILER_ONNX_GUARDS_H_
#define COMPILER_ONNX_GUARDS_H_

#include "compiler/graph/graph.h"
#include "compiler/onnx/builder.h"

namespace ingot::onnx {

// Binds the function's symbols. Returns a bool that says whether the guards
// hold, or kOmitted if they must. Runtimes check the fixed sizes that a graph
// declares, so these are left out unless `with_fixed_sizes`.
Id WriteGuards(const graph::Variant& variant, const ir::Function& function,
               const Ids& arguments, bool with_fixed_sizes, Builder& builder);

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_GUARDS_H_
