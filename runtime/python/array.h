// Passes arrays to and from NumPy without copying them, by its array interface.
// NumPy has no bf16, which here is its type of two opaque bytes.

#ifndef RUNTIME_PYTHON_ARRAY_H_
#define RUNTIME_PYTHON_ARRAY_H_

#include <memory>

#include "runtime/python/objects.h"
#include "runtime/view.h"

namespace ingot::python {

// Sets `view`, which is valid while the result lives. Null, with no Python
// error, unless `object` is exactly an ndarray, of a type of Ingot's, whose
// strides are whole elements.
Ref BorrowArray(PyObject* object, AnyView* view);

// A writable ndarray over row-major memory. `owner` is released when NumPy has
// finished with the memory.
Ref LendArray(const AnyView& view, std::shared_ptr<void> owner);

}  // namespace ingot::python

#endif  // RUNTIME_PYTHON_ARRAY_H_
