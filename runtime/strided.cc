#include "runtime/strided.h"

#include <array>
#include <cstring>
#include <optional>
#include <string>

#include "runtime/byte_size.h"

namespace ingot::internal {
namespace {

Status Invalid(const std::string& message) {
  return {StatusCode::kInvalidArgument, message};
}

Status MeasureStrides(const AnyView& view, const Shape& strides,
                      Footprint* footprint) {
  const int64_t width = DTypeBytes(view.dtype);
  int64_t low = 0;
  int64_t high = width;
  int64_t dense_stride = 1;
  for (size_t axis = view.shape.rank(); axis-- > 0;) {
    const int64_t size = view.shape[axis];
    if (size == 1) continue;
    if (strides[axis] != dense_stride) footprint->row_major = false;
    dense_stride *= size;
    int64_t reach = 0;
    int64_t& bound = strides[axis] < 0 ? low : high;
    if (__builtin_mul_overflow(strides[axis], size * width, &reach) ||
        __builtin_add_overflow(bound, reach - strides[axis] * width, &bound)) {
      return Invalid(" has strides that overflow: " + strides.ToString());
    }
  }
  const auto first = reinterpret_cast<uintptr_t>(view.data);
  footprint->range = {first + static_cast<uintptr_t>(low),
                      first + static_cast<uintptr_t>(high)};
  return {};
}

struct Axis {
  int64_t size;
  int64_t step;  // In bytes.
};

// Calls `visit(first byte, axis)` for each innermost row, in row-major order.
// Axes that are dense in one another count as one.
template <typename Visit>
void ForEachRow(const AnyView& view, Visit visit) {
  for (const int64_t size : view.shape) {
    if (size == 0) return;
  }
  const int64_t width = DTypeBytes(view.dtype);
  std::array<Axis, Shape::kMaxRank + 1> axes{};  // Innermost first.
  axes[0] = {1, width};
  size_t last = 0;
  for (size_t axis = view.shape.rank(); axis-- > 0;) {
    const int64_t size = view.shape[axis];
    if (size == 1) continue;
    const int64_t dense = axes[last].size * axes[last].step;
    const int64_t step = view.strides ? (*view.strides)[axis] * width : dense;
    if (step == dense) {
      axes[last].size *= size;
    } else {
      if (axes[last].size != 1) ++last;
      axes[last] = {size, step};
    }
  }
  auto* first = static_cast<std::byte*>(const_cast<void*>(view.data));
  std::array<int64_t, Shape::kMaxRank + 1> index{};
  int64_t offset = 0;
  for (size_t axis = 0; axis <= last;) {
    visit(first + offset, axes[0]);
    for (axis = 1; axis <= last; ++axis) {
      if (++index[axis] < axes[axis].size) {
        offset += axes[axis].step;
        break;
      }
      offset -= axes[axis].step * (axes[axis].size - 1);
      index[axis] = 0;
    }
  }
}

template <size_t kWidth>
void CopyEach(std::byte* to, int64_t to_step, const std::byte* from,
              int64_t from_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_step, from + i * from_step, kWidth);
  }
}

void CopyRow(std::byte* to, int64_t to_step, const std::byte* from,
             int64_t from_step, int64_t count, int64_t width) {
  if (to_step == width && from_step == width) {
    std::memcpy(to, from, static_cast<size_t>(count * width));
  } else if (width == 1) {
    CopyEach<1>(to, to_step, from, from_step, count);
  } else if (width == 2) {
    CopyEach<2>(to, to_step, from, from_step, count);
  } else if (width == 4) {
    CopyEach<4>(to, to_step, from, from_step, count);
  } else {
    CopyEach<8>(to, to_step, from, from_step, count);
  }
}

}  // namespace

Status Measure(const AnyView& view, Footprint* footprint) {
  if (static_cast<int>(view.dtype) >= kDTypeCount) {
    return Invalid(" has an unknown element type");
  }
  if (!view.shape.valid()) return Invalid(" has more than 16 axes");
  const std::optional<int64_t> bytes = ByteSize(view.dtype, view.shape);
  if (!bytes) {
    return Invalid(" has the shape " + view.shape.ToString() +
                   ", in which a size is negative or the product overflows");
  }
  if (view.count && *view.count != *bytes / DTypeBytes(view.dtype)) {
    return Invalid(" holds " + std::to_string(*view.count) +
                   " elements, which does not match its shape " +
                   view.shape.ToString());
  }
  if (view.data == nullptr && *bytes > 0) return Invalid(" has no data");
  *footprint = {*bytes, true, AddressRange::Of(view.data, *bytes)};
  if (!view.strides) return {};
  if (!view.strides->valid() || view.strides->rank() != view.shape.rank()) {
    return Invalid(" has the shape " + view.shape.ToString() +
                   " but the strides " + view.strides->ToString());
  }
  if (*bytes == 0) return {};
  return MeasureStrides(view, *view.strides, footprint);
}

bool IsRowMajor(const AnyView& view) {
  Footprint footprint;
  return Measure(view, &footprint).ok() && footprint.row_major;
}

bool AreOneView(const AnyView& a, const AnyView& b) {
  if (a.data != b.data || a.dtype != b.dtype || a.shape != b.shape)
    return false;
  return a.strides && b.strides && !IsRowMajor(a)
             ? *a.strides == *b.strides
             : IsRowMajor(a) && IsRowMajor(b);
}

void Gather(const AnyView& from, std::byte* row_major) {
  const int64_t width = DTypeBytes(from.dtype);
  ForEachRow(from, [&](const std::byte* row, Axis axis) {
    CopyRow(row_major, width, row, axis.step, axis.size, width);
    row_major += axis.size * width;
  });
}

void Scatter(const std::byte* row_major, const AnyView& to) {
  const int64_t width = DTypeBytes(to.dtype);
  ForEachRow(to, [&](std::byte* row, Axis axis) {
    CopyRow(row, axis.step, row_major, width, axis.size, width);
    row_major += axis.size * width;
  });
}

bool MeetsMarks(const AnyView& view, const AddressRange& range,
                std::byte* marks, bool mark) {
  const auto width = static_cast<uintptr_t>(DTypeBytes(view.dtype));
  bool met = false;
  ForEachRow(view, [&](const std::byte* row, Axis axis) {
    for (int64_t i = 0; i < axis.size && !met; ++i) {
      const auto element = reinterpret_cast<uintptr_t>(row + i * axis.step);
      for (uintptr_t at = element; at < element + width; ++at) {
        if (at < range.begin || at >= range.end) continue;
        met = met || marks[at - range.begin] != std::byte{0};
        if (mark) marks[at - range.begin] = std::byte{1};
      }
    }
  });
  return met;
}

}  // namespace ingot::internal
