// Reads the safetensors format.

#ifndef RUNTIME_WEIGHTS_SAFETENSORS_H_
#define RUNTIME_WEIGHTS_SAFETENSORS_H_

#include <string_view>

#include "runtime/dtype.h"
#include "runtime/status.h"
#include "runtime/weights/tensor_list.h"

namespace ingot::internal {

std::string_view SafetensorsTypeName(DType dtype);

bool LooksLikeSafetensors(std::string_view file);

// Appends to `list`.
Status ReadSafetensors(std::string_view file, TensorList* list);

}  // namespace ingot::internal

#endif  // RUNTIME_WEIGHTS_SAFETENSORS_H_
