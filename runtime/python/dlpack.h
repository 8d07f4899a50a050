// Passes tensors to and from PyTorch, and from other libraries, without copying
// them.

#ifndef RUNTIME_PYTHON_DLPACK_H_
#define RUNTIME_PYTHON_DLPACK_H_

#include <memory>

#include "runtime/python/objects.h"
#include "runtime/view.h"

namespace ingot::python {

// Sets `view`, which is valid while the result lives. Null, with no Python
// error, unless `tensor` is dense, in host memory and of a type of Ingot's.
Ref BorrowTensor(PyObject* tensor, AnyView* view);

// A torch.Tensor over row-major memory. `owner` is released, on any thread,
// when PyTorch has finished with the memory.
Ref LendTensor(const AnyView& view, std::shared_ptr<void> owner);

// Gives (address, DType, shape, strides or None, whether it may be written),
// which hold while `capsule` lives. It may be of either generation of DLPack.
// None unless it is in host memory and of a type of Ingot's.
Ref DescribeDlpack(PyObject* capsule);

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_DLPACK_H_
