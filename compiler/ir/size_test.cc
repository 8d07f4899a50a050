#include "compiler/ir/size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "compiler/ir/parser.h"

namespace ingot::ir {
namespace {

const Size kA = Size::Symbol(0, {.low = 1, .high = 9});
const Size kB = Size::Symbol(1, {.low = 0, .high = 40});
const Size kI = Size::Index(2, kA);

using Values = std::array<int64_t, 3>;

int64_t Evaluate(const Size& size, const Values& values) {
  return Rewrite(size,
                 [&](const Atom& atom) -> std::optional<Size> {
                   if (atom.is_variable()) return values[atom.id];
                   return std::nullopt;
                 })
      .constant();
}

// An expression, and its value by plain arithmetic.
struct Sample {
  Size size;
  int64_t value;
};

Sample Draw(std::mt19937& random, const Values& values, int depth) {
  if (depth == 0) {
    const size_t leaf = random() % 5;
    if (leaf < 3) return {std::array{kA, kB, kI}[leaf], values[leaf]};
    const int64_t constant = static_cast<int64_t>(random() % 25) - 8;
    return {constant, constant};
  }
  const auto [x, a] = Draw(random, values, depth - 1);
  const auto [y, b] = Draw(random, values, static_cast<int>(random() % depth));
  const int64_t remainder = b == 0 ? 0 : (a % b + b) % b;
  switch (random() % (b == 0 ? 8 : 12)) {
    case 0:
      return {x + y, a + b};
    case 1:
      return {x - y, a - b};
    case 2:
      return {x * y, a * b};
    case 3:
      return {Min(x, y), std::min(a, b)};
    case 4:
      return {Max(x, y), std::max(a, b)};
    case 5:
      return {Apply(AtomKind::kEq, x, y), a == b ? 1 : 0};
    case 6:
      return {Apply(AtomKind::kLt, x, y), a < b ? 1 : 0};
    case 7:
      return {Apply(AtomKind::kLe, x, y), a <= b ? 1 : 0};
    case 8:
    case 9:
      return {Mod(x, y), remainder};
    default:
      return {FloorDiv(x, y), (a - remainder) / b};
  }
}

TEST(SizeTest, SimplificationKeepsValuesAndBoundsHold) {
  for (int seed = 0; seed < 20000; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int64_t limit) {
      return static_cast<int64_t>(random() % limit);
    };
    const int64_t a = 1 + below(9);
    const Values values = {a, below(41), below(a)};
    const auto [size, value] = Draw(random, values, 1 + seed % 4);
    SCOPED_TRACE(testing::Message()
                 << "seed " << seed << ": " << ToString(size));
    ASSERT_EQ(Evaluate(size, values), value);
    ASSERT_LE(RangeOf(size).low, value);
    ASSERT_GE(RangeOf(size).high, value);
    ASSERT_GE(Evaluate(UpperBound(Size(0) - size), values), -value);
    ASSERT_GE(Evaluate(UpperBound(size), values), value);
    ASSERT_EQ(Evaluate(ParseSize(ToString(size), {kA, kB, kI}), values), value);
  }
}

TEST(SizeTest, RangesRemoveDivisions) {
  EXPECT_EQ(FloorDiv(kB * kA + kI, kA), kB);
  EXPECT_EQ(Mod(kB * kA + kI, kA), kI);
  EXPECT_NE(Mod(kB * kA + kI + 1, kA), kI + 1);
}

}  // namespace
}  // namespace ingot::ir
