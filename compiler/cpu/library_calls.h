// Launches of the CPU's hand-written kernels.

#ifndef COMPILER_CPU_LIBRARY_CALLS_H_
#define COMPILER_CPU_LIBRARY_CALLS_H_

#include "compiler/cpu/fused_loop.h"
#include "compiler/lower/writer.h"

namespace ingot::cpu {

// Computes `value`, which is `product`'s result or the end of its epilogue.
void CallProduct(lower::Writer& writer, const ir::Node& product,
                 ir::Value value, int target);
void CallInFusedLoop(lower::Writer& writer, FusedLoop& loop,
                     const ir::Node& product, ir::Value value, int target);

void CallWinogradPanels(lower::Writer& writer, const ir::Node& node,
                        int target);

void CallAttention(lower::Writer& writer, const ir::Node& attention,
                   int target);

void CallFft(lower::Writer& writer, const ir::Node& fft, int target);
void CallFftTables(lower::Writer& writer, const ir::Node& node, int target);

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_LIBRARY_CALLS_H_
