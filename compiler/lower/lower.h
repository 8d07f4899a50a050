#ifndef COMPILER_LOWER_LOWER_H_
#define COMPILER_LOWER_LOWER_H_

#include "compiler/ir/ir.h"
#include "compiler/lower/steps.h"
#include "runtime/format/blas_product.h"

namespace ingot::lower {

enum class Device : uint8_t { kCpu, kCuda };

// Lowers a function that has been through the device's passes.
Procedure Lower(const ir::Function& function, Device device,
                format::BlasUse blas, KernelTable& kernels);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_LOWER_H_
