#ifndef COMPILER_PASSES_MERGE_PRODUCTS_H_
#define COMPILER_PASSES_MERGE_PRODUCTS_H_

#include "compiler/ir/ir.h"

namespace ingot::passes {

// Within a loop, joins narrow products of one value by matrices from outside
// the loop into one wide product. Needs HoistInvariants before and after.
void MergeProducts(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_MERGE_PRODUCTS_H_
