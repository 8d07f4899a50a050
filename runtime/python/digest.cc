#include "runtime/python/digest.h"

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/format/checksum.h"
#include "runtime/python/dlpack.h"
#include "runtime/strided.h"

namespace ingot::python {
namespace {

// Less takes too little time to be worth waiting for the GIL afterwards.
constexpr size_t kBytesWithoutGil = size_t{1} << 18;

template <typename T>
void Add(const T& value, format::Checksummer& hash) {
  hash.Add({reinterpret_cast<const char*>(&value), sizeof(value)});
}

}  // namespace

Ref Digest(PyObject* tensor, PyObject* with_values) {
  AnyView view;
  internal::Footprint footprint;
  const Ref keeper = BorrowTensor(tensor, &view);
  if (!keeper || !Measure(view, &footprint).ok()) return None();
  format::Checksummer hash;
  Add(view.dtype, hash);
  Add(footprint.range, hash);
  for (size_t axis = 0; axis < view.shape.rank(); ++axis) {
    Add(view.shape[axis], hash);
    if (view.strides) Add((*view.strides)[axis], hash);
  }
  if (with_values == Py_True) {
    // PyTorch has no negative strides, so the range starts at the data.
    const std::string_view bytes(static_cast<const char*>(view.data),
                                 footprint.range.end - footprint.range.begin);
    const auto add = [&] {
      hash.Add(bytes);
      return Status();
    };
    Check(bytes.size() < kBytesWithoutGil ? add() : WithoutGil(add));
  }
  return Own(PyLong_FromUnsignedLongLong(hash.Finish()));
}

}  // namespace ingot::python
