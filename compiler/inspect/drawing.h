// Draws each function of an outline, with Graphviz.

#ifndef COMPILER_INSPECT_DRAWING_H_
#define COMPILER_INSPECT_DRAWING_H_

#include <string>
#include <vector>

#include "compiler/inspect/model.h"
#include "compiler/inspect/outline.h"

namespace ingot::inspect {

// An `svg` element for each function; nothing for one that is too large to
// read. It shows what depends on the inputs, without reshapes and broadcasts.
// A call has the class `call`, and its module's name as its first text.
std::vector<std::string> DrawFunctions(const Model& model,
                                       const Outline& outline);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_DRAWING_H_
