// The checksum and the weights' layouts. //tests/runtime pins whole files.

#include <gtest/gtest.h>
#include <xxhash.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "runtime/format/checksum.h"
#include "runtime/format/metadata.h"
#include "runtime/format/weight_layout.h"
#include "runtime/half.h"

namespace ingot::format {
namespace {

TEST(Checksum, IsXxh64HoweverTheBytesArePieced) {
  std::mt19937 random(1);
  for (std::string bytes; bytes.size() < 300;
       bytes += static_cast<char>(random())) {
    Checksummer checksummer;
    for (size_t at = 0, size = 0; at < bytes.size(); at += size) {
      size = random() % 70;
      checksummer.Add(std::string_view(bytes).substr(at, size));
    }
    EXPECT_EQ(checksummer.Finish(), XXH64(bytes.data(), bytes.size(), 0));
    EXPECT_EQ(Checksum(bytes), checksummer.Finish());
  }
}

std::vector<float> Stored(const Weight& weight, const AnyView& value) {
  std::vector<float> stored(StoredBytes(weight) / sizeof(float), NAN);
  EXPECT_TRUE(
      StoreWeight(weight, value, reinterpret_cast<std::byte*>(stored.data()))
          .ok());
  return stored;
}

TEST(Panels, FollowTheirFormulaAndCanBeUndone) {
  constexpr int64_t kDepth = 6;
  for (const int64_t width : {0, 1, 16, 17, 40}) {
    std::vector<float> values(width * kDepth);
    std::iota(values.begin(), values.end(), 1);
    for (const Weight& weight :
         {Weight{.shape = {width, kDepth}, .layout = Layout::kPanelsOfRows},
          Weight{.shape = {width, 1, 2, 3}, .layout = Layout::kPanelsOfRows},
          Weight{.shape = {kDepth, width},
                 .layout = Layout::kPanelsOfColumns}}) {
      std::vector<float> expected((width + 15) / 16 * 16 * kDepth);
      for (int64_t n = 0; n < width; ++n) {
        for (int64_t k = 0; k < kDepth; ++k) {
          expected[n / 16 * kDepth * 16 + k * 16 + n % 16] =
              values[weight.layout == Layout::kPanelsOfRows ? n * kDepth + k
                                                            : k * width + n];
        }
      }
      EXPECT_EQ(Stored(weight, View<const float>(values, weight.shape)),
                expected);
      std::vector<float> restored(values.size());
      RestoreWeight(weight, reinterpret_cast<std::byte*>(expected.data()),
                    reinterpret_cast<std::byte*>(restored.data()));
      EXPECT_EQ(restored, values);
    }
  }
}

// Stored programs depend on these bytes.
TEST(Quantized, FollowsTheManual) {
  constexpr int64_t kDepth = 33;
  Weight weight{.shape = {2, kDepth}, .layout = Layout::kPanelsOfRows};
  const auto restored = [&](const std::vector<uint8_t>& stored) {
    EXPECT_EQ(StoredBytes(weight), std::ssize(stored));
    std::vector<float> values(2 * kDepth, NAN);
    RestoreWeight(weight, reinterpret_cast<const std::byte*>(stored.data()),
                  reinterpret_cast<std::byte*>(values.data()));
    return values;
  };
  std::vector<float> expected(2 * kDepth);
  expected[kDepth + 11] = -1.5;
  expected[kDepth + 32] = 2.5;

  weight.quantization = Quantization::kInt8;
  std::vector<uint8_t> bytes(576 + 64);
  bytes[11 * 16 + 1] = 0xfd;
  bytes[32 * 16 + 1] = 5;
  bytes[576 + 4 + 3] = 0x3f;  // 0.5
  EXPECT_EQ(restored(bytes), expected);

  weight.quantization = Quantization::kInt4;
  bytes.assign(512 + 64, 0);
  bytes[64 + 4 + 1] = 0xd0;
  bytes[4 * 64 + 4] = 0x05;
  bytes[512 + 2 + 1] = bytes[512 + 32 + 2 + 1] = 0x3f;
  EXPECT_EQ(restored(bytes), expected);
  EXPECT_EQ(StorageOf(weight.layout, weight.quantization), Storage{7});
}

TEST(Half, ConvertsAsTheCompilerDoes) {
  for (uint32_t bits = 0; bits < 0x10000; ++bits) {
    const Half half{static_cast<uint16_t>(bits)};
    const auto exact = static_cast<float>(std::bit_cast<_Float16>(half.bits));
    if (std::isnan(exact)) {
      ASSERT_TRUE(std::isnan(Half::FromFloat(half.ToFloat()).ToFloat()));
      continue;
    }
    ASSERT_EQ(std::bit_cast<uint32_t>(half.ToFloat()),
              std::bit_cast<uint32_t>(exact));
    // The value, the tie with the next one, and the tie's neighbours.
    const float tie =
        (exact + Half{static_cast<uint16_t>(bits + 1)}.ToFloat()) / 2;
    for (const float value : {exact, tie, std::nextafter(tie, 0.0F),
                              std::nextafter(tie, 2 * tie), 1.001F * exact}) {
      if (std::isnan(value)) continue;
      ASSERT_EQ(Half::FromFloat(value).bits,
                std::bit_cast<uint16_t>(static_cast<_Float16>(value)))
          << value;
    }
  }
}

}  // namespace
}  // namespace ingot::format
