// Spells one element's arithmetic, in terms of prelude.inc.

#ifndef COMPILER_CODEGEN_SCALAR_OPS_H_
#define COMPILER_CODEGEN_SCALAR_OPS_H_

#include <string>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::codegen {

// The type of a value in a register, and in memory.
std::string ScalarType(DType dtype);
std::string MemoryType(DType dtype);

std::string Literal(DType dtype, const std::string& number);

// `from` is the type of the last operand.
std::string Elementwise(ir::Op op, DType from, DType to,
                        const std::vector<std::string>& operands);

// The prelude's type that folds at most `count` values with a reduction.
std::string Accumulator(ir::Op op, DType dtype, int64_t count);
std::string ScanAccumulator(const ir::Node& scan, DType dtype);

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_SCALAR_OPS_H_
