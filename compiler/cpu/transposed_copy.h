// Copies between layouts, which a generated kernel would gather one by one.

#ifndef COMPILER_CPU_TRANSPOSED_COPY_H_
#define COMPILER_CPU_TRANSPOSED_COPY_H_

#include "compiler/lower/writer.h"

namespace ingot::cpu {

// Writes `value` if it is a batch of transposed matrices of f32 in memory.
bool TryTransposing(lower::Writer& writer, ir::Value value,
                    const codegen::View& target);

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_TRANSPOSED_COPY_H_
