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
constexpr const char* kVersioned = "dltensor_versioned";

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

std::optional<DType> ReadableType(const DLTensor& tensor) {
  const DLDeviceType device = tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost) return std::nullopt;
  return FromDlpack(tensor.dtype);
}

Ref ToTuple(const int64_t* numbers, int32_t count) {
  Ref tuple = Own(PyTuple_New(count));
  for (int32_t i = 0; i < count; ++i) {
    PyTuple_SetItem(tuple.get(), i,
                    Own(PyLong_FromLongLong(numbers[i])).release());
  }
  return tuple;
}

Ref Describe(const DLTensor& tensor, bool is_writable) {
  const std::optional<DType> dtype = ReadableType(tensor);
  if (!dtype) return None();
  const Ref shape = ToTuple(tensor.shape, tensor.ndim);
  const Ref strides =
      tensor.strides == nullptr ? None() : ToTuple(tensor.strides, tensor.ndim);
  const auto address = reinterpret_cast<Py_ssize_t>(tensor.data) +
                       static_cast<Py_ssize_t>(tensor.byte_offset);
  return Own(Py_BuildValue("niOOi", address, static_cast<int>(*dtype),
                           shape.get(), strides.get(), is_writable ? 1 : 0));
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
  const std::optional<DType> dtype = ReadableType(from);
  if (!dtype) return nullptr;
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

Ref DescribeDlpack(PyObject* capsule) {
  const bool is_versioned = PyCapsule_IsValid(capsule, kVersioned) != 0;
  const void* managed =
      PyCapsule_GetPointer(capsule, is_versioned ? kVersioned : kUnconsumed);
  if (managed == nullptr) throw PythonError();
  if (!is_versioned) {
    // It cannot say that its library's arrays are immutable, as JAX's are.
    return Describe(static_cast<const DLManagedTensor*>(managed)->dl_tensor,
                    /*is_writable=*/false);
  }
  const auto& tensor = *static_cast<const DLManagedTensorVersioned*>(managed);
  if (tensor.version.major != 1) return None();
  constexpr uint64_t kNotWritable =
      DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
  return Describe(tensor.dl_tensor, (tensor.flags & kNotWritable) == 0);
}

}  // namespace ingot::python
