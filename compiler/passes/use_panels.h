#ifndef COMPILER_PASSES_USE_PANELS_H_
#define COMPILER_PASSES_USE_PANELS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Turns each f32 `matmul` into `matmul_panels`.
void UsePanels(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_USE_PANELS_H_
