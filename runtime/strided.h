// Checking views, and copying between strided and row-major memory.

#ifndef INGOT_RUNTIME_STRIDED_H_
#define INGOT_RUNTIME_STRIDED_H_

#include <cstddef>
#include <cstdint>

#include "runtime/status.h"
#include "runtime/view.h"

namespace ingot::internal {

// The addresses from `begin` up to `end`.
struct AddressRange {
  static AddressRange Of(const void* data, int64_t bytes) {
    const auto begin = reinterpret_cast<uintptr_t>(data);
    return {begin, begin + static_cast<uintptr_t>(bytes)};
  }
  bool Overlaps(const AddressRange& other) const {
    return begin < other.end && other.begin < end && begin != end &&
           other.begin != other.end;
  }

  uintptr_t begin = 0;
  uintptr_t end = 0;
};

struct Footprint {
  int64_t bytes = 0;  // Of a row-major copy.
  bool row_major = true;
  AddressRange range;  // Covers every element.
};

// Fails unless the view is well formed. The message has no subject: it reads
// on from the tensor's name, as in "x" + " has no data".
Status Measure(const AnyView& view, Footprint* footprint);

// The rest take only views that Measure accepts.

bool IsRowMajor(const AnyView& view);
bool AreOneView(const AnyView& a, const AnyView& b);

void Gather(const AnyView& from, std::byte* row_major);
void Scatter(const std::byte* row_major, const AnyView& to);

// `marks` has one byte for each address of `range`. Says whether any of the
// view's bytes was marked, and marks them on the way if `mark` is set.
bool MeetsMarks(const AnyView& view, const AddressRange& range,
                std::byte* marks, bool mark);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_STRIDED_H_
