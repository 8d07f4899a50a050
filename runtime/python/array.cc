#include "runtime/python/array.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace ingot::python {
namespace {

// What `__array_struct__` holds, in every version of NumPy. Unlike DLPack, it
// tells old versions too whether memory may be written.
struct ArrayInterface {
  int two;
  int rank;
  char kind;
  int width;
  int flags;
  const int64_t* shape;
  const int64_t* strides;  // In bytes. Row-major if null.
  const void* data;
  PyObject* description;
};
static_assert(sizeof(Py_ssize_t) == sizeof(int64_t));

constexpr int kRowMajor = 0x1;
constexpr int kAligned = 0x100;
constexpr int kNativeOrder = 0x200;
constexpr int kWritable = 0x400;

// In the order of DType.
constexpr std::array<char, kDTypeCount> kKinds = {'f', 'f', 'f', 'V', 'i',
                                                  'i', 'i', 'i', 'u', 'b'};

std::optional<DType> TypeOf(const ArrayInterface& array) {
  if ((array.flags & kNativeOrder) == 0) return std::nullopt;
  for (size_t number = 0; number < kKinds.size(); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (kKinds[number] == array.kind && DTypeBytes(dtype) == array.width) {
      return dtype;
    }
  }
  return std::nullopt;
}

// A type that another package adds may claim any kind.
bool HasOwnType(PyObject* array) {
  constexpr int64_t kOwnTypes = 24;
  const Ref dtype = Own(PyObject_GetAttr(array, imports.dtype_name));
  const int64_t number = PyLong_AsLongLong(
      Own(PyObject_GetAttr(dtype.get(), imports.num_name)).get());
  return 0 <= number && number < kOwnTypes;
}

struct Loan {
  ArrayInterface array;
  Shape shape;
  std::shared_ptr<void> owner;
};

void DeleteLoan(PyObject* capsule) {
  delete static_cast<Loan*>(PyCapsule_GetContext(capsule));
}

}  // namespace

Ref BorrowArray(PyObject* object, AnyView* view) {
  if (reinterpret_cast<PyObject*>(Py_TYPE(object)) != imports.array_type ||
      !HasOwnType(object)) {
    return nullptr;
  }
  Ref capsule = Own(PyObject_GetAttr(object, imports.array_struct_name));
  const auto* from = static_cast<const ArrayInterface*>(
      PyCapsule_GetPointer(capsule.get(), nullptr));
  if (from == nullptr) throw PythonError();
  const std::optional<DType> dtype = TypeOf(*from);
  const auto rank = static_cast<size_t>(from->rank);
  if (!dtype) return nullptr;
  view->dtype = *dtype;
  view->data = from->data;
  view->writable = (from->flags & kWritable) != 0;
  view->shape.Assign(from->shape, rank);
  view->strides.reset();
  if ((from->flags & kRowMajor) != 0 || !view->shape.valid()) return capsule;
  Shape& strides = view->strides.emplace(view->shape);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t bytes = from->shape[axis] > 1 ? from->strides[axis] : 0;
    if (bytes % from->width != 0) return nullptr;
    strides[axis] = bytes / from->width;
  }
  return capsule;
}

Ref LendArray(const AnyView& view, std::shared_ptr<void> owner) {
  std::unique_ptr<Loan> loan(new Loan{{}, view.shape, std::move(owner)});
  loan->array = {2, static_cast<int>(view.shape.rank()),
                 kKinds[static_cast<size_t>(view.dtype)],
                 static_cast<int>(DTypeBytes(view.dtype)),
                 kRowMajor | kAligned | kNativeOrder | kWritable,
                 &loan->shape[0], nullptr,
                 // NumPy takes null as a request for memory.
                 view.data == nullptr ? loan.get() : view.data, nullptr};
  const Ref capsule = Own(PyCapsule_New(&loan->array, nullptr, &DeleteLoan));
  PyCapsule_SetContext(capsule.get(), loan.release());
  const Ref holder = Own(PyObject_CallNoArgs(imports.holder_type));
  if (PyObject_SetAttr(holder.get(), imports.array_struct_name,
                       capsule.get()) != 0) {
    throw PythonError();
  }
  return Own(
      PyObject_CallFunctionObjArgs(imports.as_array, holder.get(), nullptr));
}

}  // namespace ingot::python
