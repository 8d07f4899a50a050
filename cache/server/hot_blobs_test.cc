#include "cache/server/hot_blobs.h"

#include <gtest/gtest.h>

namespace ingot::cache {
namespace {

TEST(HotBlobsTest, DropsTheLeastRecentlyUsed) {
  HotBlobs blobs(25'000);
  const auto keep = [&](char name) {
    blobs.Keep({name}, std::make_shared<std::string>(10'000, name));
  };
  keep('a');
  keep('b');
  keep('b');
  const HotBlobs::Bytes a = blobs.Find("a");
  keep('c');
  ASSERT_NE(a, nullptr);
  EXPECT_EQ(*a, std::string(10'000, 'a'));
  EXPECT_EQ(blobs.Find("a"), a);
  EXPECT_EQ(blobs.Find("b"), nullptr);
  EXPECT_NE(blobs.Find("c"), nullptr);
}

}  // namespace
}  // namespace ingot::cache
