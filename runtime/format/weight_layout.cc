#include "runtime/format/weight_layout.h"

#include <algorithm>
#include <cstring>

#include "runtime/buffer.h"
#include "runtime/byte_size.h"
#include "runtime/format/little_endian.h"
#include "runtime/half.h"
#include "runtime/strided.h"

namespace ingot::format {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

int64_t PanelCount(int64_t n) {
  return n / kPanelWidth + (n % kPanelWidth != 0 ? 1 : 0);
}

int64_t ElementCount(const Weight& weight) {
  int64_t count = 1;
  for (const int64_t size : weight.shape) count *= size;
  return count;
}

// Calls `move(stored offset, row-major offset)`, in bytes, for each element.
template <typename Move>
void ForEachPanelElement(const Weight& weight, Move move) {
  const int64_t count = ElementCount(weight);
  if (count == 0) return;
  const bool of_rows = weight.layout == Layout::kPanelsOfRows;
  const int64_t width = weight.shape[of_rows ? 0 : 1];
  const int64_t depth = count / width;
  const int64_t n_stride = of_rows ? depth : 1;
  const int64_t k_stride = of_rows ? 1 : width;
  for (int64_t first = 0; first < width; first += kPanelWidth) {
    const int64_t lanes = std::min(kPanelWidth, width - first);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        move((first * depth + k * kPanelWidth + lane) * kFloatBytes,
             ((first + lane) * n_stride + k * k_stride) * kFloatBytes);
      }
    }
  }
}

bool IsFloat(DType dtype) {
  return dtype == DType::kF32 || dtype == DType::kF64 || dtype == DType::kF16 ||
         dtype == DType::kBF16;
}

// PyTorch also converts between any two different types by way of float.
float LoadFloat(DType dtype, const std::byte* from) {
  switch (dtype) {
    case DType::kF64:
      return static_cast<float>(LoadLittle<double>(from));
    case DType::kF16:
      return LoadLittle<Half>(from).ToFloat();
    case DType::kBF16:
      return LoadLittle<BFloat16>(from).ToFloat();
    default:
      return LoadLittle<float>(from);
  }
}

void StoreFloat(DType dtype, float value, std::byte* to) {
  const auto store = [to](auto bits) { std::memcpy(to, &bits, sizeof(bits)); };
  switch (dtype) {
    case DType::kF64:
      return store(static_cast<double>(value));
    case DType::kF16:
      return store(Half::FromFloat(value));
    case DType::kBF16:
      return store(BFloat16::FromFloat(value));
    default:
      return store(value);
  }
}

// Writes `value` in row-major order, as the weight's type.
Status Convert(const Weight& weight, const AnyView& value, std::byte* to) {
  if (value.dtype == weight.dtype) {
    internal::Gather(value, to);
    return {};
  }
  const int64_t count = ElementCount(weight);
  const int64_t from_width = DTypeBytes(value.dtype);
  const int64_t to_width = DTypeBytes(weight.dtype);
  internal::Buffer dense;
  INGOT_RETURN_IF_ERROR(dense.Reserve(count * from_width));
  internal::Gather(value, dense.data());
  for (int64_t i = 0; i < count; ++i) {
    const float element = LoadFloat(value.dtype, dense.data() + i * from_width);
    StoreFloat(weight.dtype, element, to + i * to_width);
  }
  return {};
}

}  // namespace

size_t StoredCount(const Description& description) {
  return description.weights.size() + description.states.size();
}

const Weight& StoredTensor(const Description& description, size_t index) {
  const size_t weights = description.weights.size();
  return index < weights ? description.weights[index]
                         : description.states[index - weights];
}

std::optional<size_t> FindStoredTensor(const Description& description,
                                       std::string_view name) {
  for (size_t index = 0; index < StoredCount(description); ++index) {
    for (const std::string& own : StoredTensor(description, index).names) {
      if (own == name) return index;
    }
  }
  return std::nullopt;
}

int64_t StoredBytes(const Weight& weight) {
  Shape shape(weight.shape);
  const std::optional<int64_t> bytes = ByteSize(weight.dtype, shape);
  if (!bytes) return -1;
  if (weight.layout == Layout::kRowMajor) return *bytes;
  const bool of_rows = weight.layout == Layout::kPanelsOfRows;
  if (weight.dtype != DType::kF32 || shape.rank() < 2 ||
      (!of_rows && shape.rank() != 2)) {
    return -1;
  }
  int64_t& width = shape[of_rows ? 0 : 1];
  width = PanelCount(width) * kPanelWidth;
  return ByteSize(weight.dtype, shape).value_or(-1);
}

std::optional<std::vector<int64_t>> StoredOffsets(
    const Description& description) {
  std::vector<int64_t> offsets = {0};
  for (size_t index = 0; index < StoredCount(description); ++index) {
    const int64_t bytes = StoredBytes(StoredTensor(description, index));
    int64_t end = 0;
    if (bytes < 0 || __builtin_add_overflow(offsets.back() + (kAlignment - 1),
                                            bytes, &end)) {
      return std::nullopt;
    }
    offsets.push_back(end / kAlignment * kAlignment);
  }
  return offsets;
}

bool IsConvertible(DType from, DType to) {
  return from == to || (IsFloat(from) && IsFloat(to));
}

Status StoreWeight(const Weight& weight, const AnyView& value,
                   std::byte* stored) {
  if (weight.layout == Layout::kRowMajor) return Convert(weight, value, stored);
  internal::Buffer dense;
  INGOT_RETURN_IF_ERROR(dense.Reserve(ElementCount(weight) * kFloatBytes));
  INGOT_RETURN_IF_ERROR(Convert(weight, value, dense.data()));
  std::fill_n(stored, StoredBytes(weight), std::byte{0});
  ForEachPanelElement(weight, [&](int64_t in_panel, int64_t in_matrix) {
    std::memcpy(stored + in_panel, dense.data() + in_matrix, kFloatBytes);
  });
  return {};
}

void RestoreWeight(const Weight& weight, const std::byte* stored,
                   std::byte* row_major) {
  if (weight.layout == Layout::kRowMajor) {
    std::copy_n(stored, StoredBytes(weight), row_major);
    return;
  }
  ForEachPanelElement(weight, [&](int64_t in_panel, int64_t in_matrix) {
    std::memcpy(row_major + in_matrix, stored + in_panel, kFloatBytes);
  });
}

}  // namespace ingot::format
