// Reads the tensors of a file that torch.save wrote, and runs none of it.

#ifndef RUNTIME_WEIGHTS_CHECKPOINT_H_
#define RUNTIME_WEIGHTS_CHECKPOINT_H_

#include <string_view>

#include "runtime/status.h"
#include "runtime/weights/tensor_list.h"

namespace ingot::internal {

// The file holds a state dict, or a dict with exactly one among its values.
// Like weights_only=True, it refuses any class but tensors and containers.
// Appends to `list`.
Status ReadCheckpoint(std::string_view file, TensorList* list);

}  // namespace ingot::internal

#endif  // RUNTIME_WEIGHTS_CHECKPOINT_H_
