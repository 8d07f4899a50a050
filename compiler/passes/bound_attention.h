// Makes attention over a cache cost what is in the cache.

#ifndef COMPILER_PASSES_BOUND_ATTENTION_H_
#define COMPILER_PASSES_BOUND_ATTENTION_H_

#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

namespace ingot::passes {

// Where an `attention` has a bias, and keys that are state or were written in
// place, tells it where the keys end that the bias lets it see.
void BoundAttention(ir::Module& module, const Target& target);

// Gives an `attention` its keys and values as the halves that they are cast
// from, so that no wide copy of a cache is made.
void AttendToHalves(ir::Module& module);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_BOUND_ATTENTION_H_
