#include "cache/reapi.h"

#include <gtest/gtest.h>

#include "cache/error.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

// Every team's remote cache goes cold if these change.
TEST(ReapiTest, AnActionHasTheCanonicalEncoding) {
  const std::string command = EncodeCommand({"a", "b"}, "out");
  EXPECT_EQ(ToHex(command), "0a01610a01623a036f7574");
  EXPECT_EQ(DigestOf(EncodeAction(DigestOf(command))).hash,
            "954366f5a41f765b82f1c1c855b0d6fca1a3724480d6d8ae034004767bd410e5");
}

TEST(ReapiTest, FindsAnOutputAmongUnknownFields) {
  const std::string unknown = "\x78\x01";
  const std::string result = unknown + EncodeActionResult("out", DigestOf("x"));
  EXPECT_EQ(FindOutput(result, "out"), DigestOf("x"));
  EXPECT_EQ(FindOutput(result, "other"), std::nullopt);
}

TEST(ReapiTest, RefusesMalformedResults) {
  const char* const file_without_digest = "\x12\x03\x0a\x01x";
  for (const char* encoded :
       {"\x08", "\x08\x80", "\x12\x05x", "\x02", "\x0f", "\x09x",
        "\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", file_without_digest}) {
    EXPECT_THROW(FindReferences(encoded), Damaged) << ToHex(encoded);
  }
}

}  // namespace
}  // namespace ingot::cache
