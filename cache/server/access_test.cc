// The rules that depend on the address. tests/cache covers credentials.
#include "cache/server/access.h"

#include <gtest/gtest.h>

namespace ingot::cache {
namespace {

TEST(AccessTest, AnyoneWritesOnLoopback) {
  for (const char* host : {"127.0.0.1", "127.1.2.3", "::1", "localhost"}) {
    EXPECT_EQ(Access({}, host).MayWrite(""), Verdict::kAllowed) << host;
  }
}

TEST(AccessTest, NoOneWritesElsewhereUnlessAskedFor) {
  for (const char* host : {"0.0.0.0", "::", "192.0.2.1", "127.example.test"}) {
    const Access access({}, host);
    EXPECT_EQ(access.MayWrite(""), Verdict::kForbidden) << host;
    EXPECT_EQ(access.MayWrite("Bearer guess"), Verdict::kForbidden) << host;
    EXPECT_EQ(access.MayRead(""), Verdict::kAllowed) << host;
    EXPECT_EQ(Access({.allow_anonymous_writes = true}, host).MayWrite(""),
              Verdict::kAllowed);
  }
}

}  // namespace
}  // namespace ingot::cache
