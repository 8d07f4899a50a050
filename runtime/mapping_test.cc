#include "runtime/mapping.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace ingot::internal {
namespace {

// The part's ends are on pages of 4 KB, and inside any larger page.
TEST(Mapping, ClearingAPartLeavesItsNeighbours) {
  constexpr size_t kBytes = size_t{1} << 20;
  constexpr size_t kMargin = 4096;
  const Mapping mapping = Mapping::OfZeros(kBytes).value();
  std::byte* const first = mapping.data();
  std::fill_n(first, kBytes, std::byte{1});
  Mapping::Clear(first + kMargin, kBytes - 2 * kMargin);
  EXPECT_TRUE(EvictIfZero(first + kMargin, kBytes - 2 * kMargin));
  Populate(first + kMargin, kMargin);
  EXPECT_EQ(std::count(first, first + kBytes, std::byte{1}), 2 * kMargin);
}

}  // namespace
}  // namespace ingot::internal
