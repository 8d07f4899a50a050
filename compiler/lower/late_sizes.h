// The steps that bind late symbols, and that keep buffers large enough.

#ifndef COMPILER_LOWER_LATE_SIZES_H_
#define COMPILER_LOWER_LATE_SIZES_H_

#include <span>

#include "compiler/lower/writer.h"

namespace ingot::lower {

// Gives `variable` the value of an `i64[]` or a `bool[]`.
void SetFromValue(Writer& writer, const ir::Size& variable, ir::Value value);

// Gives a branch's or a loop's symbols their sizes in `values`, which stand for
// its results. `with` are other variables that change at the same time.
void SetFromShapes(Writer& writer, const ir::Node& node,
                   std::span<const ir::Value> values, SetSizes with = {});

// Must follow the above before any new buffer's size names the node's symbols.
void StartStageOf(Writer& writer, const ir::Node& node);

void LowerExtent(Writer& writer, const ir::Node& node);
void LowerExternal(Writer& writer, const ir::Node& node);

// Whether a result's bytes depend on the symbols that its node binds.
bool ChangesSize(const ir::Function& function, const ir::Node& node,
                 ir::Value result);

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_LATE_SIZES_H_
