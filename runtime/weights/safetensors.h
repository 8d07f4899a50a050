// Reads and writes the safetensors format.

#ifndef INGOT_RUNTIME_WEIGHTS_SAFETENSORS_H_
#define INGOT_RUNTIME_WEIGHTS_SAFETENSORS_H_

#include <functional>
#include <string_view>
#include <vector>

#include "runtime/status.h"
#include "runtime/view.h"
#include "runtime/weights/tensor_list.h"

namespace ingot::internal {

bool LooksLikeSafetensors(std::string_view file);

// Appends to `list`.
Status ReadSafetensors(std::string_view file, TensorList* list);

// Gives `append` the file's bytes in order. The views are row-major.
void WriteSafetensors(std::vector<NamedView> tensors,
                      const std::function<void(std::string_view)>& append);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_SAFETENSORS_H_
