// Calls programs on at::Tensor, without copying. See docs/cpp-api.md.

#ifndef INGOT_RUNTIME_ATEN_ADAPTER_H_
#define INGOT_RUNTIME_ATEN_ADAPTER_H_

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../program.h"

namespace ingot::aten {

// In the order of DType.
inline constexpr std::array<at::ScalarType, kDTypeCount> kScalarTypes = {
    at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kLong,
    at::kInt,   at::kShort,  at::kChar, at::kByte,     at::kBool};

// The view lasts as long as the tensor's memory. Autograd does not see it.
inline Result<AnyView> Borrow(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_cpu() || tensor.is_nested() ||
      tensor.layout() != at::kStrided) {
    return Status(StatusCode::kInvalidArgument,
                  "a tensor is not dense and in host memory");
  }
  if (tensor.is_neg()) {
    return Status(StatusCode::kInvalidArgument,
                  "a tensor is lazily negated; call resolve_neg()");
  }
  const auto* type =
      std::find(kScalarTypes.begin(), kScalarTypes.end(), tensor.scalar_type());
  if (type == kScalarTypes.end()) {
    return Status(StatusCode::kGuard,
                  std::string("no program takes a tensor of type ") +
                      c10::toString(tensor.scalar_type()));
  }
  AnyView view(static_cast<DType>(type - kScalarTypes.begin()),
               tensor.data_ptr(), {});
  view.shape.Assign(tensor.sizes().data(), tensor.sizes().size());
  view.strides.emplace().Assign(tensor.strides().data(), tensor.sizes().size());
  view.writable = true;
  return view;
}

// For a generated class's method: T is `const float`, or `float` if it writes.
template <typename T>
Result<View<T>> BorrowAs(const at::Tensor& tensor) {
  const Result<AnyView> view = Borrow(tensor);
  if (!view.ok()) return view.status();
  if (view->dtype != DTypeOf<T>()) {
    return Status(StatusCode::kGuard,
                  "a tensor has type " + std::string(DTypeName(view->dtype)) +
                      ", not " + std::string(DTypeName(DTypeOf<T>())));
  }
  return View<T>(static_cast<T*>(tensor.data_ptr()), view->shape,
                 *view->strides);
}

// Takes over the result's memory.
inline at::Tensor ToTensor(AnyTensor&& result) {
  const auto owner = std::make_shared<AnyTensor>(std::move(result));
  return at::from_blob(
      owner->bytes(),
      at::IntArrayRef(owner->shape().begin(), owner->shape().end()),
      [owner](void* /*data*/) {},
      at::TensorOptions(kScalarTypes[static_cast<size_t>(owner->dtype())]));
}

template <typename T>
at::Tensor ToTensor(Tensor<T>&& result) {
  return ToTensor(std::move(result.untyped()));
}

inline Result<std::vector<at::Tensor>> Call(Instance& instance,
                                            std::string_view entry,
                                            at::TensorList inputs) {
  std::vector<AnyView> views;
  for (const at::Tensor& input : inputs) {
    const Result<AnyView> view = Borrow(input);
    if (!view.ok()) return view.status().WithContext(std::string(entry));
    views.push_back(*view);
  }
  Result<std::vector<AnyTensor>> results = instance.Call(entry, views);
  if (!results.ok()) return results.status();
  std::vector<at::Tensor> tensors;
  for (AnyTensor& result : *results)
    tensors.push_back(ToTensor(std::move(result)));
  return tensors;
}

}  // namespace ingot::aten

#endif  // INGOT_RUNTIME_ATEN_ADAPTER_H_
