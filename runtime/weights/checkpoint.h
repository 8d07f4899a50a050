// Reads the tensors of a file that torch.save wrote, and runs none of it.

#ifndef INGOT_RUNTIME_WEIGHTS_CHECKPOINT_H_
#define INGOT_RUNTIME_WEIGHTS_CHECKPOINT_H_

#include <string_view>
#include <vector>

#include "runtime/status.h"
#include "runtime/weights/tensor_list.h"

namespace ingot::internal {

// Appends a list for the dict that the file holds, and one for each dict of
// tensors inside that. Objects of any other class are passed over.
Status ReadCheckpoint(std::string_view file, std::vector<TensorList>* lists);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_CHECKPOINT_H_
