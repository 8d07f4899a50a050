// A matrix product that a plan leaves to cuBLASLt. See docs/file-format.md.

#ifndef INGOT_RUNTIME_FORMAT_BLAS_PRODUCT_H_
#define INGOT_RUNTIME_FORMAT_BLAS_PRODUCT_H_

#include <algorithm>
#include <cstdint>

#include "runtime/format/description.h"

namespace ingot::format {

// The list of a kBlasProduct, field by field: `batch` products of
// [rows, depth] by [depth, columns], whose results are row-major.
struct BlasProduct {
  // Strides count elements.
  struct Operand {
    int64_t address;
    int64_t is_column_major;
    int64_t stride;  // Between rows, or else columns.
    int64_t batch_stride;
  };

  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Operand left;
  Operand right;
  int64_t result;
  // A list may end here, and then these are 0.
  int64_t rounds_result;  // Whether it has the operands' type, and not f32.
  int64_t bias;  // Unless it is 0, the address of a row of the result's type.
};

inline constexpr int64_t kBlasProductFields =
    sizeof(BlasProduct) / sizeof(int64_t);

inline constexpr int64_t kFewestBlasProductFields = kBlasProductFields - 2;

// How far a program relies on cuBLASLt.
enum class BlasUse : uint8_t { kNone, kExact, kTf32 };

inline BlasUse BlasUseOf(const Description& description) {
  BlasUse use = BlasUse::kNone;
  const auto scan = [&](const Plan& plan) {
    for (const Instruction& instruction : plan.instructions) {
      if (instruction.opcode != Opcode::kBlasProduct) continue;
      use =
          std::max(use, instruction.c == 0 ? BlasUse::kExact : BlasUse::kTf32);
    }
  };
  scan(description.prepare_cuda.plan);
  for (const Entry& entry : description.entries) {
    for (const Variant& variant : entry.variants) scan(variant.cuda);
  }
  return use;
}

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_BLAS_PRODUCT_H_
