// What reading a file of tensors gives.

#ifndef RUNTIME_WEIGHTS_TENSOR_LIST_H_
#define RUNTIME_WEIGHTS_TENSOR_LIST_H_

#include <string>
#include <vector>

#include "runtime/view.h"

namespace ingot {

// A tensor of a type that Ingot lacks. It matters only if it is needed.
struct UnreadableTensor {
  std::string name;
  std::string type;
};

struct TensorList {
  std::vector<NamedView> tensors;  // They point into the file's bytes.
  std::vector<UnreadableTensor> unreadable;
};

}  // namespace ingot

#endif  // RUNTIME_WEIGHTS_TENSOR_LIST_H_
