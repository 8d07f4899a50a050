#include "runtime/format/weight_layout.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/buffer.h"
#include "runtime/byte_size.h"
#include "runtime/format/little_endian.h"
#include "runtime/format/quantization.h"
#include "runtime/half.h"
#include "runtime/strided.h"

namespace ingot::format {
namespace {

int64_t PanelCount(int64_t n) {
  return n / kPanelWidth + (n % kPanelWidth != 0 ? 1 : 0);
}

int64_t ElementCount(const Weight& weight) {
  int64_t count = 1;
  for (const int64_t size : weight.shape) count *= size;
  return count;
}

// A weight in panels, as a matrix with element (n, k).
struct Matrix {
  explicit Matrix(const Weight& weight) {
    const bool of_rows = weight.layout == Layout::kPanelsOfRows;
    width = weight.shape[of_rows ? 0 : 1];
    depth = width == 0 ? 0 : ElementCount(weight) / width;
    n_stride = of_rows ? depth : 1;
    k_stride = of_rows ? 1 : width;
  }

  // Calls `visit(place in the panel, row-major place)` for each element of the
  // panel that starts at column `first`.
  template <typename Visit>
  void ForEachIn(int64_t first, Visit visit) const {
    const int64_t lanes = std::min(kPanelWidth, width - first);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        visit(k * kPanelWidth + lane, (first + lane) * n_stride + k * k_stride);
      }
    }
  }

  int64_t width;
  int64_t depth;
  int64_t n_stride;
  int64_t k_stride;
};

template <int64_t kBytes, bool kToPanels>
void MovePanels(const Matrix& matrix, const std::byte* from, std::byte* to) {
  for (int64_t first = 0; first < matrix.width; first += kPanelWidth) {
    matrix.ForEachIn(first, [&](int64_t in_panel, int64_t row_major) {
      const int64_t stored = first * matrix.depth + in_panel;
      std::memcpy(to + (kToPanels ? stored : row_major) * kBytes,
                  from + (kToPanels ? row_major : stored) * kBytes, kBytes);
    });
  }
}

template <bool kToPanels>
void MovePanels(const Weight& weight, const std::byte* from, std::byte* to) {
  const Matrix matrix(weight);
  switch (DTypeBytes(weight.dtype)) {
    case 1:
      return MovePanels<1, kToPanels>(matrix, from, to);
    case 2:
      return MovePanels<2, kToPanels>(matrix, from, to);
    default:
      return MovePanels<4, kToPanels>(matrix, from, to);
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

// Calls `visit(first column, offset of its codes, offset of its scales)` for
// each panel of a quantised weight.
template <typename Visit>
void ForEachQuantizedPanel(const Weight& weight, const Matrix& matrix,
                           Visit visit) {
  const QuantizedColumn column(weight.quantization, matrix.depth);
  const int64_t scales = column.ScalesOffset(matrix.width);
  for (int64_t first = 0; first < matrix.width; first += kPanelWidth) {
    visit(first, first * column.CodeBytes(),
          scales + first * column.ScaleBytes());
  }
}

Status Quantize(const Weight& weight, const std::byte* row_major,
                std::byte* stored) {
  const Matrix matrix(weight);
  const int64_t bytes = DTypeBytes(weight.dtype);
  std::vector<float> panel(matrix.depth * kPanelWidth);
  bool is_finite = true;
  ForEachQuantizedPanel(
      weight, matrix, [&](int64_t first, int64_t codes, int64_t scales) {
        std::fill(panel.begin(), panel.end(), 0.0F);
        matrix.ForEachIn(first, [&](int64_t in_panel, int64_t place) {
          panel[in_panel] = LoadFloat(weight.dtype, row_major + place * bytes);
          is_finite &= std::isfinite(panel[in_panel]);
        });
        if (!is_finite) return;
        QuantizePanel(weight, panel.data(), matrix.depth, stored + codes,
                      stored + scales);
      });
  if (is_finite) return {};
  return {StatusCode::kInvalidArgument,
          "'" + (weight.names.empty() ? "" : weight.names.front()) +
              "' holds a NaN or an infinity, which " +
              std::string(NameOf(weight.quantization)) +
              " cannot store; mend the weight, or build with its name in "
              "quantize_except (--quantize-except)"};
}

void Dequantize(const Weight& weight, const std::byte* stored,
                std::byte* row_major) {
  const Matrix matrix(weight);
  const int64_t bytes = DTypeBytes(weight.dtype);
  std::vector<float> panel(matrix.depth * kPanelWidth);
  ForEachQuantizedPanel(
      weight, matrix, [&](int64_t first, int64_t codes, int64_t scales) {
        DequantizePanel(weight, stored + codes, stored + scales, matrix.depth,
                        panel.data());
        matrix.ForEachIn(first, [&](int64_t in_panel, int64_t place) {
          StoreFloat(weight.dtype, panel[in_panel], row_major + place * bytes);
        });
      });
}

bool StartsAsZeros(const Description& description, std::string_view zeros,
                   size_t index) {
  const size_t weights = description.weights.size();
  return index >= weights && index - weights < zeros.size() &&
         zeros[index - weights] != 0;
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
  const bool is_quantized = weight.quantization != Quantization::kNone;
  if (weight.layout == Layout::kRowMajor) return is_quantized ? -1 : *bytes;
  const bool of_rows = weight.layout == Layout::kPanelsOfRows;
  if (DTypeBytes(weight.dtype) > 4 || shape.rank() < 2 ||
      (!of_rows && shape.rank() != 2)) {
    return -1;
  }
  int64_t& width = shape[of_rows ? 0 : 1];
  width = PanelCount(width) * kPanelWidth;
  const int64_t in_panels = ByteSize(weight.dtype, shape).value_or(-1);
  if (!is_quantized) return in_panels;
  // No column takes 16 times its plain size, so nothing below overflows.
  if (!IsFloat(weight.dtype) || in_panels <= 0 || in_panels > INT64_MAX / 16) {
    return -1;
  }
  const QuantizedColumn column(weight.quantization, Matrix(weight).depth);
  return column.ScalesOffset(width) + width * column.ScaleBytes();
}

std::optional<std::vector<int64_t>> StoredOffsets(
    const Description& description, std::string_view zeros) {
  std::vector<int64_t> offsets = {0};
  for (size_t index = 0; index < StoredCount(description); ++index) {
    const int64_t bytes = StoredBytes(StoredTensor(description, index));
    int64_t end = 0;
    if (bytes < 0 || __builtin_add_overflow(offsets.back() + (kAlignment - 1),
                                            bytes, &end)) {
      return std::nullopt;
    }
    offsets.push_back(StartsAsZeros(description, zeros, index)
                          ? offsets.back()
                          : end / kAlignment * kAlignment);
  }
  return offsets;
}

Result<std::vector<const std::byte*>> LocateStoredTensors(
    const Description& description, const std::vector<Section>& sections) {
  const Section* data = FindSection(sections, kWeightsTag);
  const Section* flags = FindSection(sections, kZerosTag);
  if (flags != nullptr) INGOT_RETURN_IF_ERROR(VerifySection(*flags));
  const std::string_view zeros = flags == nullptr ? "" : flags->bytes();
  const auto offsets = StoredOffsets(description, zeros);
  if (data == nullptr || !offsets ||
      data->size != static_cast<uint64_t>(offsets->back())) {
    return Damaged("its weights are missing or of the wrong size");
  }
  std::vector<const std::byte*> tensors(StoredCount(description));
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (StartsAsZeros(description, zeros, index)) continue;
    tensors[index] =
        reinterpret_cast<const std::byte*>(data->data) + (*offsets)[index];
  }
  return tensors;
}

bool IsConvertible(DType from, DType to) {
  return from == to || (IsFloat(from) && IsFloat(to));
}

Status StoreWeight(const Weight& weight, const AnyView& value,
                   std::byte* stored) {
  if (weight.layout == Layout::kRowMajor) return Convert(weight, value, stored);
  internal::Buffer dense;
  INGOT_RETURN_IF_ERROR(
      dense.Reserve(ElementCount(weight) * DTypeBytes(weight.dtype)));
  INGOT_RETURN_IF_ERROR(Convert(weight, value, dense.data()));
  std::fill_n(stored, StoredBytes(weight), std::byte{0});
  if (weight.quantization != Quantization::kNone) {
    return Quantize(weight, dense.data(), stored);
  }
  MovePanels</*kToPanels=*/true>(weight, dense.data(), stored);
  return {};
}

void RestoreWeight(const Weight& weight, const std::byte* stored,
                   std::byte* row_major) {
  if (weight.layout == Layout::kRowMajor) {
    std::copy_n(stored, StoredBytes(weight), row_major);
  } else if (weight.quantization != Quantization::kNone) {
    Dequantize(weight, stored, row_major);
  } else {
    MovePanels</*kToPanels=*/false>(weight, stored, row_major);
  }
}

}  // namespace ingot::format
