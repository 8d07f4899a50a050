// Tells whether a tensor has changed, by whatever means it was written.

#ifndef RUNTIME_PYTHON_DIGEST_H_
#define RUNTIME_PYTHON_DIGEST_H_

#include "runtime/python/objects.h"

namespace ingot::python {

// A hash of the tensor's type, shape, strides and address and, if `with_values`
// is True, of its memory. None unless BorrowTensor takes it.
Ref Digest(PyObject* tensor, PyObject* with_values);

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_DIGEST_H_
