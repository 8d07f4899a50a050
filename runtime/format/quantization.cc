#include "runtime/format/quantization.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "runtime/format/little_endian.h"
#include "runtime/half.h"

namespace ingot::format {
namespace {

using Lanes = std::array<float, kPanelWidth>;

// To the nearest whole number, for magnitudes below 2^22. It vectorises.
float Round(float value) {
  constexpr float kRounder = 0x1.8p23F;
  return (value + kRounder) - kRounder;
}

// Which codes and scales a weight of one type may have.
class Grid {
 public:
  explicit Grid(const Weight& weight)
      : dtype_(weight.dtype),
        is_int4_(weight.quantization == Quantization::kInt4),
        lowest_(is_int4_ ? -8 : -127),
        highest_(is_int4_ ? 7 : 127) {}

  float lowest() const { return lowest_; }
  float highest() const { return highest_; }

  // The nearest scale, or with `up` the next larger one.
  float RoundScale(float scale, bool up) const {
    const uint32_t dropped = (uint32_t{1} << (24 - ScaleBits())) - 1;
    uint32_t bits = LoadLittle<uint32_t>(&scale);
    bits = (bits + (up ? dropped : dropped / 2)) & ~dropped;
    scale = LoadLittle<float>(&bits);
    if (dtype_ != DType::kF16) return scale;
    return std::copysign(std::ceil(std::abs(scale) * 0x1p24F), scale) *
           0x1p-24F;
  }

  // The nearest code whose product with the scale is exact.
  int CodeOf(float value, float scale) const {
    if (scale == 0) return 0;
    const float wanted = std::clamp(value / scale, lowest_, highest_);
    float code = Round(wanted);
    // Ever farther, on each side in turn. The code 0 always does.
    for (float step = wanted < code ? -1 : 1; !IsExact(code, scale);
         step = step < 0 ? 1 - step : -1 - step) {
      code += step;
    }
    return static_cast<int>(code);
  }

 private:
  // So few that the type holds a scale's product with any code. In bf16, int8
  // would leave only powers of two, so its largest codes must be even instead.
  int ScaleBits() const {
    if (dtype_ == DType::kBF16) return is_int4_ ? 5 : 2;
    if (is_int4_) return 8;
    return dtype_ == DType::kF16 ? 4 : 17;
  }

  bool IsExact(float code, float scale) const {
    const float product = code * scale;
    if (code < lowest_ || code > highest_) return false;
    if (!std::isfinite(product)) return false;
    if (dtype_ == DType::kF32) return true;
    return product == (dtype_ == DType::kF16
                           ? Half::FromFloat(product).ToFloat()
                           : BFloat16::FromFloat(product).ToFloat());
  }

  DType dtype_;
  bool is_int4_;
  float lowest_;
  float highest_;
};

// Of each lane, the value of the largest magnitude.
Lanes Extremes(const float* values, int64_t count) {
  Lanes extremes{};
  for (int64_t k = 0; k < count; ++k) {
    for (int64_t lane = 0; lane < kPanelWidth; ++lane) {
      const float value = values[k * kPanelWidth + lane];
      extremes[lane] =
          std::abs(value) > std::abs(extremes[lane]) ? value : extremes[lane];
    }
  }
  return extremes;
}

// A scale that loses nothing of one lane, as for values that we gave out.
std::optional<float> ExactScale(const Grid& grid, const float* lane,
                                int64_t count, float extreme) {
  for (auto code = static_cast<int>(grid.lowest());
       code <= static_cast<int>(grid.highest()); ++code) {
    if (code == 0) continue;
    const float scale = extreme / static_cast<float>(code);
    if (grid.RoundScale(scale, /*up=*/false) != scale) continue;
    const auto is_kept = [&](float value) {
      return static_cast<float>(grid.CodeOf(value, scale)) * scale == value;
    };
    int64_t k = 0;
    while (k < count && is_kept(lane[k * kPanelWidth])) ++k;
    if (k == count) return scale;
  }
  return std::nullopt;
}

// Tries several codes for the extreme, some of which clip it, and fits a scale
// to each by least squares. Large values count for more in the fit, as they do
// in what a trained model computes.
Lanes FitInt4Scales(const Grid& grid, const float* values, int64_t count,
                    const Lanes& extremes) {
  constexpr std::array kCodesOfExtreme = {-7.0F, -7.3F, -7.6F, -7.9F,
                                          -8.2F, -8.5F, -8.8F, -9.1F};
  constexpr float kLeastImportance = 0.25F;
  // As shares of the extreme, so that no square overflows.
  std::array<float, kInt4Group * kPanelWidth> shares{};
  for (int64_t i = 0; i < count * kPanelWidth; ++i) {
    const float extreme = extremes[i % kPanelWidth];
    shares[i] = values[i] / (extreme == 0 ? 1 : extreme);
  }
  std::array<float, kInt4Group * kPanelWidth> importance{};
  for (int64_t i = 0; i < count * kPanelWidth; ++i) {
    importance[i] = kLeastImportance + std::abs(shares[i]);
  }
  Lanes scales{};
  Lanes explained{};
  for (const float code_of_extreme : kCodesOfExtreme) {
    Lanes products{};
    Lanes squares{};
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t lane = 0; lane < kPanelWidth; ++lane) {
        const float share = shares[k * kPanelWidth + lane];
        const float code =
            std::min(std::max(Round(share * code_of_extreme), grid.lowest()),
                     grid.highest());
        const float weighted = code * importance[k * kPanelWidth + lane];
        products[lane] += weighted * share;
        squares[lane] += weighted * code;
      }
    }
    for (int64_t lane = 0; lane < kPanelWidth; ++lane) {
      const float scale = products[lane] / std::max(squares[lane], 1.0F);
      if (scale * products[lane] <= explained[lane]) continue;
      explained[lane] = scale * products[lane];
      scales[lane] = scale * extremes[lane];
    }
  }
  return scales;
}

Lanes ChooseScales(const Grid& grid, bool is_int4, const float* values,
                   int64_t count) {
  const Lanes extremes = Extremes(values, count);
  Lanes scales =
      is_int4 ? FitInt4Scales(grid, values, count, extremes) : Lanes{};
  for (int64_t lane = 0; lane < kPanelWidth; ++lane) {
    const float wanted =
        is_int4 ? scales[lane] : std::abs(extremes[lane]) / grid.highest();
    scales[lane] = ExactScale(grid, values + lane, count, extremes[lane])
                       .value_or(grid.RoundScale(wanted, /*up=*/!is_int4));
  }
  return scales;
}

// Where the code of element (k, lane) lies: a byte, and a shift within it.
std::pair<int64_t, int> NibbleAt(int64_t k, int64_t lane) {
  const int64_t word = k / kInt4Word * kPanelWidth + lane;
  return {word * 4 + k % kInt4Word / 2, k % 2 == 0 ? 0 : 4};
}

}  // namespace

std::string_view NameOf(Quantization quantization) {
  constexpr std::array<std::string_view, 4> kNames = {"", "int8", "int4",
                                                      "int8-dynamic"};
  return kNames[static_cast<size_t>(quantization)];
}

Quantization QuantizationOf(const Description& description) {
  Quantization found = Quantization::kNone;
  for (const Weight& weight : description.weights) {
    if (found != Quantization::kInt4 &&
        weight.quantization != Quantization::kNone) {
      found = weight.quantization;
    }
  }
  return found;
}

QuantizedColumn::QuantizedColumn(Quantization quantization, int64_t depth)
    : code_type(DType::kI8), scale_type(DType::kF32), codes(depth), scales(1) {
  if (quantization != Quantization::kInt4) return;
  code_type = DType::kI32;
  scale_type = DType::kBF16;
  scales = (depth + kInt4Group - 1) / kInt4Group;
  codes = scales * (kInt4Group / kInt4Word);
}

int64_t QuantizedColumn::ScalesOffset(int64_t columns) const {
  const auto round_up = [](int64_t count, int64_t unit) {
    return (count + unit - 1) / unit * unit;
  };
  return round_up(round_up(columns, kPanelWidth) * CodeBytes(), kAlignment);
}

void QuantizePanel(const Weight& weight, const float* values, int64_t depth,
                   std::byte* codes, std::byte* scales) {
  const Grid grid(weight);
  if (weight.quantization != Quantization::kInt4) {
    const Lanes chosen = ChooseScales(grid, /*is_int4=*/false, values, depth);
    std::memcpy(scales, chosen.data(), sizeof(chosen));
    for (int64_t i = 0; i < depth * kPanelWidth; ++i) {
      codes[i] = static_cast<std::byte>(
          grid.CodeOf(values[i], chosen[i % kPanelWidth]));
    }
    return;
  }
  std::fill_n(
      codes,
      QuantizedColumn(weight.quantization, depth).CodeBytes() * kPanelWidth,
      std::byte{0});
  for (int64_t first = 0; first < depth; first += kInt4Group) {
    const int64_t end = std::min(first + kInt4Group, depth);
    const Lanes chosen = ChooseScales(
        grid, /*is_int4=*/true, values + first * kPanelWidth, end - first);
    for (int64_t lane = 0; lane < kPanelWidth; ++lane) {
      const BFloat16 scale = BFloat16::FromFloat(chosen[lane]);
      std::memcpy(scales, &scale, sizeof(scale));
      scales += sizeof(scale);
      for (int64_t k = first; k < end; ++k) {
        const auto code = static_cast<unsigned>(
            grid.CodeOf(values[k * kPanelWidth + lane], chosen[lane]));
        const auto [at, shift] = NibbleAt(k, lane);
        codes[at] |= static_cast<std::byte>((code & 15U) << shift);
      }
    }
  }
}

void DequantizePanel(const Weight& weight, const std::byte* codes,
                     const std::byte* scales, int64_t depth, float* values) {
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t lane = 0; lane < kPanelWidth; ++lane, ++values) {
      if (weight.quantization != Quantization::kInt4) {
        const auto code = LoadLittle<int8_t>(codes + k * kPanelWidth + lane);
        *values = static_cast<float>(code) *
                  LoadLittle<float>(scales + lane * sizeof(float));
        continue;
      }
      const auto [at, shift] = NibbleAt(k, lane);
      const int nibble = std::to_integer<int>(codes[at] >> shift) & 15;
      const int64_t scale = k / kInt4Group * kPanelWidth + lane;
      *values =
          static_cast<float>((nibble ^ 8) - 8) *
          LoadLittle<BFloat16>(scales + scale * sizeof(BFloat16)).ToFloat();
    }
  }
}

}  // namespace ingot::format
