#ifndef COMPILER_PASSES_SEARCH_IN_TWO_PASSES_H_
#define COMPILER_PASSES_SEARCH_IN_TWO_PASSES_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Makes a long `argmax` or `argmin` two reductions that vectorise: one for the
// extreme, and one for the first position that holds it.
void SearchInTwoPasses(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_SEARCH_IN_TWO_PASSES_H_
