// Spells one element's arithmetic, in terms of prelude.inc.

#ifndef COMPILER_CODEGEN_SCALAR_OPS_H_
#define COMPILER_CODEGEN_SCALAR_OPS_H_

#include <string>
#include <vector>

#include "compiler/codegen/statement.h"
#include "compiler/ir/ir.h"

namespace ingot::codegen {

// The type of a value in a register, and in memory.
std::string ScalarType(DType dtype);
std::string MemoryType(DType dtype);

std::string Literal(DType dtype, const std::string& number);

// `from` is the type of the last operand.
Expression Elementwise(ir::Op op, DType from, DType to,
                       const std::vector<std::string>& operands);

// Terms that are alike all round one way. So where one partial sum of f32 takes
// more than these, it is in f64, to stay as close as eager's cascade.
inline constexpr int64_t kLongestSingleSum = 64;

// The prelude's type that folds at most `count` values with a reduction, in at
// least `lanes` parts.
std::string Accumulator(ir::Op op, DType dtype, int64_t count, int lanes = 1);
std::string ScanAccumulator(const ir::Node& scan, DType dtype);

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_SCALAR_OPS_H_
