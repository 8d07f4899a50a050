#ifndef COMPILER_PASSES_SKIP_OVERWRITTEN_FILLS_H_
#define COMPILER_PASSES_SKIP_OVERWRITTEN_FILLS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Starts from `empty` each buffer that a loop fills, one slice in each step,
// without reading it.
void SkipOverwrittenFills(ir::Module& module);

// The `update` by which the loop so fills a value that it carries, or null.
const ir::Node* FindFillingUpdate(const ir::Function& function,
                                  const ir::Node& loop, size_t slot);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_SKIP_OVERWRITTEN_FILLS_H_
