#ifndef COMPILER_PASSES_SHARE_HEADS_H_
#define COMPILER_PASSES_SHARE_HEADS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Where an `attention`'s keys and values repeat each of their heads, as in
// grouped-query attention, gives it each head once.
void ShareHeads(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_SHARE_HEADS_H_
