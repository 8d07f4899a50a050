// Callers see the saved values as one opaque tensor, so that what is saved can
// change without changing a program's interface.

#ifndef COMPILER_AUTODIFF_SAVED_TENSOR_H_
#define COMPILER_AUTODIFF_SAVED_TENSOR_H_

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/lower/steps.h"

namespace ingot::autodiff {

ir::Type SavedTensorType(const std::vector<ir::Type>& saved);

// As callers see them: the outputs, the saved tensor, the written inputs.
std::vector<ir::Type> OutputTypes(const graph::Variant& variant,
                                  const ir::Function& function);

// Moves each saved value's buffer to its place in the saved tensor, which is a
// backward pass's last input.
void GatherSavedBuffers(const graph::Variant& variant,
                        lower::Procedure& procedure);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_SAVED_TENSOR_H_
