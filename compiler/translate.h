// From a graph to a program whose kernels are still source.

#ifndef COMPILER_TRANSLATE_H_
#define COMPILER_TRANSLATE_H_

#include <functional>
#include <vector>

#include "compiler/cuda/emitter.h"
#include "compiler/graph/graph.h"
#include "compiler/lower/steps.h"
#include "compiler/passes/pipeline.h"
#include "compiler/target/target_set.h"
#include "runtime/format/description.h"

namespace ingot {

struct Translation {
  format::Description description;  // Complete but for its kernels' code.
  std::vector<codegen::KernelSource> cpu_kernels;
  std::vector<codegen::KernelSource> cuda_kernels;
  ir::Module cpu_module;
  ir::Module cuda_module;  // After the passes.
};

// Sees what a translation does not keep. Any member may be empty.
struct Watcher {
  passes::Observer common_pass;
  passes::Observer cpu_pass;
  passes::Observer cuda_pass;
  // For each device, every variant of every entry in order.
  std::function<void(Device, const graph::Variant&, const ir::Function&,
                     const lower::Procedure&)>
      lowered;
};

Translation Translate(graph::Graph graph, const TargetSet& targets,
                      const Watcher& watcher = {},
                      const cuda::ProductOptions& products = {});

}  // namespace ingot

#endif  // COMPILER_TRANSLATE_H_
