// From a graph to a program whose kernels are still source.

#ifndef COMPILER_TRANSLATE_H_
#define COMPILER_TRANSLATE_H_

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/lower/steps.h"
#include "runtime/format/description.h"

namespace ingot {

struct Translation {
  format::Description description;  // Complete but for its kernels.
  std::vector<lower::KernelSource> cpu_kernels;
  std::vector<lower::KernelSource> cuda_kernels;
  ir::Module cpu_module;  // After the passes.
};

Translation Translate(graph::Graph graph, bool with_cuda);

}  // namespace ingot

#endif  // COMPILER_TRANSLATE_H_
