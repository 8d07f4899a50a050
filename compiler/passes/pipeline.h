// The order of the passes. The IR is verified after each.

#ifndef COMPILER_PASSES_PIPELINE_H_
#define COMPILER_PASSES_PIPELINE_H_

#include <functional>
#include <string_view>

#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

namespace ingot::passes {

// Is called after each pass, with its name.
using Observer = std::function<void(std::string_view, const ir::Module&)>;

// Leaves entries' functions with no calls and no plain waste. Runs first.
void RunFirstPasses(ir::Module& module, const Observer& observer = {});
// What both devices share after differentiation: the weights' layouts.
void RunCommonPasses(ir::Module& module, const Observer& observer = {},
                     bool keeps_weights_row_major = false);
// Leaves only nodes that the target has kernels for.
void RunTargetPasses(ir::Module& module, const Target& target,
                     const Observer& observer = {});

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_PIPELINE_H_
