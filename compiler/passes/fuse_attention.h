// Attention that a model spells as products and a softmax.

#ifndef COMPILER_PASSES_FUSE_ATTENTION_H_
#define COMPILER_PASSES_FUSE_ATTENTION_H_

#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

namespace ingot::passes {

// Makes `softmax(q @ k * scale + bias) @ v` one `attention`, if nothing else
// reads the scores. A `masked_fill` may stand in the place of the biases.
void FuseAttention(ir::Module& module, const Target& target);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_FUSE_ATTENTION_H_
