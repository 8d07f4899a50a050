// Any file is refused, or gives tensors that lie inside it.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "runtime/strided.h"
#include "runtime/weights/weights_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace internal = ingot::internal;
  std::vector<ingot::TensorList> lists;
  if (!internal::ReadTensors({reinterpret_cast<const char*>(data), size},
                             &lists)
           .ok()) {
    return 0;
  }
  const auto file =
      internal::AddressRange::Of(data, static_cast<int64_t>(size));
  std::vector<ingot::NamedView> tensors;
  for (const ingot::TensorList& list : lists) {
    tensors.insert(tensors.end(), list.tensors.begin(), list.tensors.end());
  }
  for (const auto& [name, view] : tensors) {
    internal::Footprint footprint;
    if (!Measure(view, &footprint).ok() || footprint.range.begin < file.begin ||
        footprint.range.end > file.end) {
      std::abort();
    }
    // An expanded tensor can be far larger than its file.
    if (footprint.bytes > 1 << 16) continue;
    std::vector<std::byte> copy(static_cast<size_t>(footprint.bytes));
    internal::Gather(view, copy.data());
  }
  return 0;
}
