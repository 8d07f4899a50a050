// Follows nodes through the passes, so that tools can say which module and
// line a kernel came from. Origins never affect what is compiled.

#ifndef COMPILER_PASSES_ORIGINS_H_
#define COMPILER_PASSES_ORIGINS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Sets origins so that, once calls are inlined, the nodes of the entries'
// functions count up from 1 in the order in which they print. Returns how many
// nodes precede each function, and then the total.
std::vector<int32_t> NumberOrigins(ir::Module& module);

// Most passes know nothing of origins. A node that such a pass builds gets the
// origin of the node whose result it takes over, or else of its first user.
void RunKeepingOrigins(const std::function<void(ir::Module&)>& pass,
                       ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_ORIGINS_H_
