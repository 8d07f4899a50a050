// Python objects in C++. The extension uses only Python's stable ABI, and meets
// PyTorch only through DLPack and NumPy only through its array interface, so
// one build serves other versions of all three.
//
// Two things in these headers break older Pythons despite Py_LIMITED_API: a `#`
// in a format, as in "s#", and Py_RETURN_NONE and its like, which take no
// reference. tests/old_python runs the package on those Pythons.

#ifndef RUNTIME_PYTHON_OBJECTS_H_
#define RUNTIME_PYTHON_OBJECTS_H_

#define Py_LIMITED_API 0x030A0000
#include <python3.13/Python.h>

#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE

#include <memory>
#include <typeinfo>
#include <utility>
#include <vector>

#include "runtime/status.h"

namespace ingot::python {

struct Decref {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Ref = std::unique_ptr<PyObject, Decref>;

// Thrown when Python's error indicator is set.
struct PythonError {};

inline Ref Own(PyObject* object) {
  if (object == nullptr) throw PythonError();
  return Ref(object);
}

inline Ref None() { return Own(Py_BuildValue("")); }

inline void Check(const Status& status) {
  if (!status.ok()) throw Error(status);
}

template <typename Convert>
auto ToVector(PyObject* list, Convert convert) {
  const Py_ssize_t size = PyList_Size(list);
  if (size < 0) throw PythonError();
  std::vector<decltype(convert(list))> items;
  for (Py_ssize_t i = 0; i < size; ++i) {
    items.push_back(convert(PyList_GetItem(list, i)));
  }
  return items;
}

// Objects that the package hands over once, and that are never released.
struct Imports {
  PyObject* raise_error = nullptr;  // Takes a StatusCode and a message.
  PyObject* array_type = nullptr;
  PyObject* as_array = nullptr;
  PyObject* holder_type = nullptr;  // Its instances take any attribute.
  PyObject* array_struct_name = nullptr;
  PyObject* dtype_name = nullptr;
  PyObject* num_name = nullptr;
  // The rest are null until a program is loaded as a PyTorch module.
  PyObject* tensor_type = nullptr;
  PyObject* to_dlpack = nullptr;
  PyObject* from_dlpack = nullptr;
  PyObject* is_neg_name = nullptr;
  PyObject* requires_grad_name = nullptr;
};
inline Imports imports;

// A capsule that owns `value`.
template <typename T>
Ref Wrap(T value) {
  auto owned = std::make_unique<T>(std::move(value));
  Ref capsule =
      Own(PyCapsule_New(owned.get(), typeid(T).name(), [](PyObject* self) {
        delete static_cast<T*>(PyCapsule_GetPointer(self, typeid(T).name()));
      }));
  static_cast<void>(owned.release());
  return capsule;
}

template <typename T>
T& Unwrap(PyObject* capsule) {
  void* value = PyCapsule_GetPointer(capsule, typeid(T).name());
  if (value == nullptr) throw PythonError();
  return *static_cast<T*>(value);
}

// Other Python threads run during `work`, which must touch no Python object.
template <typename Work>
auto WithoutGil(Work work) {
  // No guard object: at exit Python ends a daemon thread inside the restoring
  // call, by unwinding, which a destructor would turn into an abort.
  PyThreadState* state = PyEval_SaveThread();
  auto result = [&]() -> decltype(work()) {
    try {
      return work();
    } catch (const std::bad_alloc&) {
      return Status(StatusCode::kOutOfMemory, "out of memory");
    }
  }();
  PyEval_RestoreThread(state);
  return result;
}

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_OBJECTS_H_
