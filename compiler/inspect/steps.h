// Which modules and source lines each launch came from.

#ifndef COMPILER_INSPECT_STEPS_H_
#define COMPILER_INSPECT_STEPS_H_

#include <set>
#include <string>
#include <vector>

#include "compiler/inspect/model.h"
#include "compiler/inspect/work.h"
#include "compiler/lower/steps.h"

namespace ingot::inspect {

// A launch, a copy or a call of LibTorch.
struct Step {
  std::string name;
  std::vector<int> kernels;  // The one launched, then those that it calls.
  // The module that its time is charged to: the innermost that holds all its
  // products, or else all its reductions, or else all its work.
  int module = kRoot;
  std::set<int> modules;  // All that it does work for.
  std::set<int> places;
  Work work;
};

// In the order of the procedure. Launches have no names yet.
std::vector<Step> FindSteps(const Model& model, const ir::Function& function,
                            const lower::Procedure& procedure);

// As in "3_matmul", which is also what `ingot build --dump` calls its file.
std::string KernelName(const std::vector<codegen::KernelSource>& kernels,
                       size_t number);
void NameStep(const std::vector<codegen::KernelSource>& kernels, Step& step);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_STEPS_H_
