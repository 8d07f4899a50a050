// The steps that let a cancelled call undo its writes of the state. They cost
// about as much as the writes, whatever the state's size.

#ifndef COMPILER_LOWER_STATE_SAVES_H_
#define COMPILER_LOWER_STATE_SAVES_H_

#include "compiler/ir/ir.h"
#include "compiler/lower/steps.h"
#include "compiler/lower/writer.h"

namespace ingot::lower {

// `buffer` is a state's.
void SaveWhole(Writer& writer, int buffer);
// What an `update` or a `scatter` is about to write there.
void SaveOverwritten(Writer& writer, const ir::Node& node, int buffer);

// Removes the saves from steps that are to become one kernel, and gives them
// in their own loops and branches, for the host to run before it.
Steps TakeSaves(Steps& steps);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_STATE_SAVES_H_
