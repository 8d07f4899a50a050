#include "runtime/python/dlpack.h"

#include <ATen/dlpack.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace ingot::python {
namespace {

// The consumer of a capsule renames it, and so takes over the deleter.
constexpr const char* kUnconsumed = "dltensor";

// In the order of DType.
constexpr std::array<uint8_t, kDTypeCount> kTypeCodes = {
    kDLFloat, kDLFloat, kDLFloat, kDLBfloat, kDLInt,
    kDLInt,   kDLInt,   kDLInt,   kDLUInt,   kDLBool};

DLDataType ToDlpack(DType dtype) {
  return {kTypeCodes[static_cast<size_t>(dtype)],
          static_cast<uint8_t>(8 * DTypeBytes(dtype)), 1};
}

std::optional<DType> FromDlpack(DLDataType type) {
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    const DLDataType own = ToDlpack(dtype);
    if (own.code == type.code && own.bits == type.bits && type.lanes == 1) {
      return dtype;
    }
  }
  return std::nullopt;
}

struct Loan {
  DLManagedTensor managed;
  Shape shape;
  Shape strides;
  std::shared_ptr<void> owner;
};

void DeleteIfUnconsumed(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kUnconsumed) == 0) return;
  auto* managed =
      static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kUnconsumed));
  managed->deleter(managed);
}

}  // namespace

Ref BorrowTensor(PyObject* tensor, AnyView* view) {
  Ref capsule(PyObject_CallFunctionObjArgs(imports.to_dlpack, tensor, nullptr));
  const auto* managed = static_cast<const DLManagedTensor*>(
      capsule ? PyCapsule_GetPointer(capsule.get(), kUnconsumed) : nullptr);
  if (managed == nullptr) {
    PyErr_Clear();
    return nullptr;
  }
  const DLTensor& from = managed->dl_tensor;
  const std::optional<DType> dtype = FromDlpack(from.dtype);
  const DLDeviceType device = from.device.device_type;
  if (!dtype || (device != kDLCPU && device != kDLCUDAHost)) return nullptr;
  const auto rank = static_cast<size_t>(from.ndim);
  view->dtype = *dtype;
  view->data = static_cast<const std::byte*>(from.data) + from.byte_offset;
  view->writable = true;
  view->shape.Assign(from.shape, rank);
  if (from.strides == nullptr) {
    view->strides.reset();
  } else {
    view->strides.emplace().Assign(from.strides, rank);
  }
  return capsule;
}

Ref LendTensor(const AnyView& view, std::shared_ptr<void> owner) {
  std::unique_ptr<Loan> loan(
      new Loan{{}, view.shape, view.shape, std::move(owner)});
  int64_t stride = 1;
  for (size_t axis = view.shape.rank(); axis-- > 0;) {
    loan->strides[axis] = stride;
    stride *= std::max<int64_t>(view.shape[axis], 1);
  }
  DLTensor& to = loan->managed.dl_tensor;
  to.data = const_cast<void*>(view.data);
  to.device = {kDLCPU, 0};
  to.ndim = static_cast<int32_t>(view.shape.rank());
  to.dtype = ToDlpack(view.dtype);
  to.shape = &loan->shape[0];
  to.strides = &loan->strides[0];
  loan->managed.manager_ctx = loan.get();
  loan->managed.deleter = [](DLManagedTensor* self) {
    delete static_cast<Loan*>(self->manager_ctx);
  };
  const Ref capsule =
      Own(PyCapsule_New(&loan->managed, kUnconsumed, &DeleteIfUnconsumed));
  static_cast<void>(loan.release());
  return Own(PyObject_CallFunctionObjArgs(imports.from_dlpack, capsule.get(),
                                          nullptr));
}

}  // namespace ingot::python
