#include "runtime/strided.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <set>
#include <vector>

#include "runtime/byte_size.h"

namespace ingot::internal {
namespace {

constexpr int64_t kMemoryBytes = 4096;

// A small view into the middle of `memory`, whose strides may be dense, zero,
// negative or overlapping.
AnyView RandomView(std::mt19937& random, const std::vector<std::byte>& memory) {
  std::vector<int64_t> shape(random() % 5);
  std::vector<int64_t> strides(shape.size());
  int64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
    shape[axis] = random() % 16 == 0 ? 0 : 1 + random() % 3;
    strides[axis] =
        random() % 2 == 0 ? dense : static_cast<int>(random() % 21) - 10;
  }
  AnyView view(static_cast<DType>(random() % kDTypeCount),
               &memory[kMemoryBytes / 2], shape);
  view.strides = strides;
  return view;
}

// Where each byte of the row-major copy comes from.
std::vector<int64_t> Sources(const AnyView& view) {
  const int64_t width = DTypeBytes(view.dtype);
  std::vector<int64_t> sources(ByteSize(view.dtype, view.shape).value());
  for (int64_t at = 0; at < std::ssize(sources); ++at) {
    sources[at] = kMemoryBytes / 2 + at % width;
    int64_t rest = at / width;
    for (size_t axis = view.shape.rank(); axis-- > 0;
         rest /= view.shape[axis]) {
      sources[at] += rest % view.shape[axis] * (*view.strides)[axis] * width;
    }
  }
  return sources;
}

TEST(Strided, TellsRowMajorAndEqualViews) {
  const std::vector<float> memory(5);
  const View<const float> plain(memory.data(), {2, 2});
  const View<const float> spelled(memory.data(), {2, 2}, {2, 1});
  const View<const float> transposed(memory.data(), {2, 2}, {1, 2});
  EXPECT_TRUE(IsRowMajor(plain) && IsRowMajor(spelled));
  EXPECT_FALSE(IsRowMajor(transposed));
  EXPECT_TRUE(AreOneView(plain, spelled) && AreOneView(transposed, transposed));
  EXPECT_FALSE(AreOneView(plain, transposed) ||
               AreOneView(spelled, transposed));
  EXPECT_FALSE(AreOneView(plain, View<const float>(&memory[1], {2, 2})));
}

TEST(Strided, AgreesWithPlainIndexingOnRandomViews) {
  std::mt19937 random(1);
  std::vector<std::byte> memory(kMemoryBytes);
  for (std::byte& byte : memory) byte = static_cast<std::byte>(random());
  for (int round = 0; round < 3000; ++round) {
    SCOPED_TRACE(round);
    const AnyView view = RandomView(random, memory);
    const std::vector<int64_t> sources = Sources(view);
    Footprint footprint;
    ASSERT_TRUE(Measure(view, &footprint).ok());
    ASSERT_EQ(footprint.bytes, std::ssize(sources));
    if (sources.empty()) continue;
    const auto [low, high] = std::ranges::minmax(sources);
    const auto range = AddressRange::Of(&memory[low], high - low + 1);
    EXPECT_EQ(footprint.range.begin, range.begin);
    EXPECT_EQ(footprint.range.end, range.end);
    const auto is_gap = [](int64_t a, int64_t b) { return b != a + 1; };
    EXPECT_EQ(footprint.row_major,
              std::ranges::adjacent_find(sources, is_gap) == sources.end());

    std::vector<std::byte> marks(high - low + 1);
    const bool repeats =
        std::set(sources.begin(), sources.end()).size() < sources.size();
    EXPECT_EQ(MeetsMarks(view, range, marks.data(), /*mark=*/true), repeats);

    std::vector<std::byte> dense(sources.size());
    Gather(view, dense.data());
    std::vector<std::byte> expected = memory;
    for (size_t at = 0; at < sources.size(); ++at) {
      ASSERT_EQ(dense[at], memory[sources[at]]);
      expected[sources[at]] = dense[at] = ~dense[at];
    }
    Scatter(dense.data(), view);
    ASSERT_EQ(memory, expected);
  }
}

}  // namespace
}  // namespace ingot::internal
