// Launches of the CPU's hand-written kernels.

#ifndef COMPILER_LOWER_LIBRARY_CALLS_H_
#define COMPILER_LOWER_LIBRARY_CALLS_H_

#include "compiler/lower/fused_loop.h"
#include "compiler/lower/writer.h"

namespace ingot::lower {

// Computes `value`, which is `product`'s result or the end of its epilogue.
void CallProduct(Writer& writer, const ir::Node& product, ir::Value value,
                 int target);
void CallInFusedLoop(Writer& writer, FusedLoop& loop, const ir::Node& product,
                     ir::Value value, int target);

void CallWinogradPanels(Writer& writer, const ir::Node& node, int target);

void CallAttention(Writer& writer, const ir::Node& attention, int target);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_LIBRARY_CALLS_H_
