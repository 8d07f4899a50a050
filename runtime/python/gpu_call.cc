#include "runtime/python/gpu_call.h"

#include <cstdint>
#include <vector>

namespace ingot::python {
namespace {

void ThrowIfRaised() {
  if (PyErr_Occurred() != nullptr) throw PythonError();
}

// Needs the GIL. On failure it leaves Python's error set.
Result<void*> Place(PyObject* place_result, size_t index, DType dtype,
                    const Shape& shape) try {
  const Ref sizes = Own(PyTuple_New(static_cast<Py_ssize_t>(shape.rank())));
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    PyTuple_SetItem(sizes.get(), static_cast<Py_ssize_t>(axis),
                    Own(PyLong_FromLongLong(shape[axis])).release());
  }
  const Ref address = Own(
      PyObject_CallFunction(place_result, "niO", static_cast<Py_ssize_t>(index),
                            static_cast<int>(dtype), sizes.get()));
  void* const memory = PyLong_AsVoidPtr(address.get());
  ThrowIfRaised();
  return memory;
} catch (const PythonError&) {
  return Status(StatusCode::kOutOfMemory, "PyTorch gave no memory");
}

}  // namespace

AnyView ReadView(PyObject* input) {
  PyObject* address = nullptr;
  int dtype = 0;
  PyObject* shape = nullptr;
  if (PyArg_ParseTuple(input, "OiO!", &address, &dtype, &PyTuple_Type,
                       &shape) == 0) {
    throw PythonError();
  }
  std::vector<int64_t> sizes;
  for (Py_ssize_t axis = 0; axis < PyTuple_Size(shape); ++axis) {
    sizes.push_back(PyLong_AsLongLong(PyTuple_GetItem(shape, axis)));
  }
  AnyView view(static_cast<DType>(dtype), PyLong_AsVoidPtr(address), {});
  view.shape.Assign(sizes.data(), sizes.size());
  view.writable = true;
  ThrowIfRaised();
  return view;
}

Ref Enqueue(SharedInstance& shared, const EntryChoice& entry, PyObject* inputs,
            PyObject* stream, PyObject* place_result,
            const Deadline& deadline) {
  std::vector<AnyView> views;
  for (Py_ssize_t i = 0; i < PyList_Size(inputs); ++i) {
    views.push_back(ReadView(PyList_GetItem(inputs, i)));
  }
  GpuCall call;
  call.stream = PyLong_AsVoidPtr(stream);
  ThrowIfRaised();
  call.place_result = [&](size_t index, DType dtype, const Shape& shape) {
    const PyGILState_STATE before = PyGILState_Ensure();
    Result<void*> memory = Place(place_result, index, dtype, shape);
    PyGILState_Release(before);
    return memory;
  };
  size_t variant = 0;
  const auto enqueue = [&](Instance& instance) {
    return instance.Enqueue(entry, views.data(), views.size(), call, &variant);
  };
  shared.Call(enqueue, deadline);
  return Own(PyLong_FromSize_t(variant));
}

}  // namespace ingot::python
