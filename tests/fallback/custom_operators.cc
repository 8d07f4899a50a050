// Custom operators, registered as a user's library would register them.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

namespace {

at::Tensor Scale(const at::Tensor& x, double factor) {
  at::Tensor result = x.contiguous().clone();
  float* values = result.data_ptr<float>();
  for (int64_t i = 0; i < result.numel(); ++i) {
    values[i] *= static_cast<float>(factor);
  }
  return result;
}

at::Tensor Above(const at::Tensor& x, double limit) {
  return x.masked_select(x.gt(limit));
}

}  // namespace

// Neither has a Meta kernel, and `scale` claims every device.
TORCH_LIBRARY(custom, library) {
  library.def("scale", &Scale);
  library.def("above(Tensor x, float limit) -> Tensor");
  library.impl("above", c10::DispatchKey::CPU, &Above);
}
