#include "cache/key.h"

#include <gtest/gtest.h>

#include <set>
#include <string>

namespace ingot::cache {
namespace {

// Every team's cache goes cold if these change.
TEST(KeyTest, IsXxh3OfLengthPrefixedFields) {
  EXPECT_EQ(KeyBuilder().Finish().Hex(), "99aa06d3014798d86001c324468d497f");
  EXPECT_EQ(KeyBuilder().Add("tag", "value").Finish().Hex(),
            "25c50cd773c4e74e6a06c9d8a0afab05");
}

TEST(KeyTest, DependsOnEveryFieldAndBoundary) {
  const std::set<Key> keys = {
      KeyBuilder().Add("a", "bc").Finish(),
      KeyBuilder().Add("ab", "c").Finish(),
      KeyBuilder().Add("abc", "").Finish(),
      KeyBuilder().Add("a", std::string("bc\0", 3)).Finish(),
      KeyBuilder().Add("a", "bc").Add("", "").Finish(),
      KeyBuilder().Add("a", "b").Add("c", "d").Finish(),
      KeyBuilder().Add("c", "d").Add("a", "b").Finish(),
  };
  EXPECT_EQ(keys.size(), 7U);
}

TEST(KeyTest, FinishLeavesTheBuilderUsable) {
  KeyBuilder builder;
  const Key first = builder.Add("a", "1").Finish();
  EXPECT_EQ(builder.Finish(), first);
  EXPECT_EQ(builder.Add("b", "2").Finish(),
            KeyBuilder().Add("a", "1").Add("b", "2").Finish());
}

}  // namespace
}  // namespace ingot::cache
