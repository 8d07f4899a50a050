#include "runtime/vocabulary.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot {
namespace {

TEST(Optional, HoldsOneValueForAsLongAsItSays) {
  const auto token = std::make_shared<int>(7);
  {
    Optional<std::shared_ptr<int>> first = token;
    Optional<std::shared_ptr<int>> second;
    EXPECT_FALSE(second);
    second = first;
    second = token;
    EXPECT_EQ(token.use_count(), 3);
    first = {};
    EXPECT_FALSE(first);
    EXPECT_EQ(token.use_count(), 2);
    EXPECT_EQ(**second, 7);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Optional, MovesWhatCannotBeCopied) {
  std::vector<Optional<std::unique_ptr<int>>> list;
  for (int i = 0; i < 3; ++i) list.emplace_back(std::make_unique<int>(i));
  list[0] = std::move(list[2]);
  EXPECT_EQ(**list[0], 2);
  EXPECT_EQ(**list[1], 1);
}

TEST(StringRef, TakesEachKindOfText) {
  const auto copied = [](StringRef text) { return text.As<std::string>(); };
  const std::string with_zero("a\0b", 3);
  EXPECT_EQ(copied("abc"), "abc");
  EXPECT_EQ(copied(with_zero), with_zero);
  EXPECT_EQ(copied(std::string_view("abc", 2)), "ab");
}

}  // namespace
}  // namespace ingot
