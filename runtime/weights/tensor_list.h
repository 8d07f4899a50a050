// What reading a file of tensors gives.

#ifndef INGOT_RUNTIME_WEIGHTS_TENSOR_LIST_H_
#define INGOT_RUNTIME_WEIGHTS_TENSOR_LIST_H_

#include <string>
#include <vector>

#include "runtime/view.h"

namespace ingot {

// A value that Ingot cannot read. It matters only if it is needed.
struct UnreadableTensor {
  std::string name;
  std::string type;
  bool is_tensor = true;  // Else some other object, such as a Namespace.
};

// The tensors of a safetensors file, or of one dict in a checkpoint.
struct TensorList {
  std::vector<std::string> keys;   // Those that lead to the dict.
  std::vector<NamedView> tensors;  // They point into the file's bytes.
  std::vector<UnreadableTensor> unreadable;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_WEIGHTS_TENSOR_LIST_H_
