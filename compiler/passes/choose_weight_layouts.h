#ifndef COMPILER_PASSES_CHOOSE_WEIGHT_LAYOUTS_H_
#define COMPILER_PASSES_CHOOSE_WEIGHT_LAYOUTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Stores as panels the weights that are right operands of matrix products.
// Every reader gets a view of the panels, so each weight is stored once.
void ChooseWeightLayouts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_CHOOSE_WEIGHT_LAYOUTS_H_
