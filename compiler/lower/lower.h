#ifndef COMPILER_LOWER_LOWER_H_
#define COMPILER_LOWER_LOWER_H_

#include "compiler/ir/ir.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/steps.h"
#include "compiler/target/target.h"

namespace ingot::lower {

// Lowers a function that has been through the target's passes.
Procedure Lower(const ir::Function& function, const Target& target,
                const EmitterFactory& new_emitter, KernelTable& kernels);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_LOWER_H_
