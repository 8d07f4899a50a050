// Calls on PyTorch's CUDA tensors, which ingot/_gpu.py passes as addresses.

#ifndef RUNTIME_PYTHON_GPU_CALL_H_
#define RUNTIME_PYTHON_GPU_CALL_H_

#include "runtime/program.h"
#include "runtime/python/objects.h"
#include "runtime/python/shared_instance.h"

namespace ingot::python {

// From (address, DType, shape).
AnyView ReadView(PyObject* input);

// `inputs` is a list of (address, DType, shape), and `place_result` takes a
// result's number, DType and shape, and returns its address. Returns the number
// of the variant that ran.
Ref Enqueue(SharedInstance& shared, const EntryChoice& entry, PyObject* inputs,
            PyObject* stream, PyObject* place_result, const Deadline& deadline);

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_GPU_CALL_H_
