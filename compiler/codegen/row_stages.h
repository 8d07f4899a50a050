// Lets the rows of a norm or a softmax overlap in the processor.

#ifndef COMPILER_CODEGEN_ROW_STAGES_H_
#define COMPILER_CODEGEN_ROW_STAGES_H_

#include "compiler/codegen/loop_tree.h"

namespace ingot::codegen {

// A short row spends its time waiting for each of its reductions in turn. This
// closes the loop over `rows` so that several take each turn together.
void CloseInStages(LoopTree& tree, Scope* rows);

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_ROW_STAGES_H_
