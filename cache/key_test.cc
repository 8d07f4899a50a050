#include "cache/key.h"

#include <gtest/gtest.h>

#include <set>
#include <string>

#include "cache/error.h"
#include "cache/wire.h"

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

TEST(WireTest, WritesTheProtocolBufferEncoding) {
  EXPECT_EQ(
      ToHex(MessageWriter().Int(1, 150).Bytes(2, "testing").Int(3, 0).Take()),
      "089601120774657374696e67");
}

TEST(WireTest, ReadsKnownFieldsAmongUnknownOnes) {
  const std::string fixed_width_fields =
      "\x21"
      "12345678"
      "\x2d"
      "1234";
  const std::string encoded =
      fixed_width_fields +
      MessageWriter().Bytes(2, "x").Int(99, UINT64_MAX).Bytes(2, "y").Take();
  const MessageReader message(encoded);
  EXPECT_EQ(message.Int(99), UINT64_MAX);
  EXPECT_EQ(message.Int(1), 0U);
  EXPECT_EQ(message.Bytes(2), "y");
  EXPECT_EQ(message.Repeated(2).size(), 2U);
  EXPECT_THROW(message.Int(2), Damaged);
}

TEST(WireTest, RefusesMalformedMessages) {
  for (const char* encoded :
       {"\x08", "\x08\x80", "\x12\x05x", "\x02", "\x0f", "\x09x",
        "\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
        "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"}) {
    EXPECT_THROW(MessageReader{encoded}, Damaged) << ToHex(encoded);
  }
}

}  // namespace
}  // namespace ingot::cache
