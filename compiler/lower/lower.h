#ifndef COMPILER_LOWER_LOWER_H_
#define COMPILER_LOWER_LOWER_H_

#include "compiler/ir/ir.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/steps.h"
#include "compiler/target/target.h"

namespace ingot::lower {

// Lowers a function that has been through the target's passes. On a GPU, the
// `written_inputs`, whose new values are its last results, may change in place.
Procedure Lower(const ir::Function& function, const Target& target,
                const EmitterFactory& new_emitter, KernelTable& kernels,
                const std::vector<int32_t>& written_inputs = {});

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_LOWER_H_
