// The small parsers behind the credentials and proxies.
#include <gtest/gtest.h>

#include "cache/error.h"
#include "cache/json.h"
#include "cache/remote/netrc.h"
#include "cache/remote/proxy.h"

namespace ingot::cache {
namespace {

TEST(NetrcTest, FindsOnlyTheHostsOwnEntry) {
  const std::string text = R"(# machine b.test login comment password comment
machine a.test login machine password b.test
macdef init
machine b.test login macro password macro

machine B.test
  login ada account x
  password "two words"
machine b.test login later password later
default login anyone password anywhere)";
  EXPECT_EQ(FindInNetrc(text, "a.test"), "machine:b.test");
  EXPECT_EQ(FindInNetrc(text, "b.test"), "ada:two words");
  EXPECT_EQ(FindInNetrc(text, "c.test"), "");
}

TEST(ProxyTest, IsBypassedForListedDomainsAndNetworks) {
  const std::string list = "corp.test, .lab.test,10.0.0.0/9,::1,fd00::/8";
  for (const char* host : {"corp.test", "a.CORP.test", "lab.test", "10.127.0.1",
                           "::1", "fd12::3"}) {
    EXPECT_TRUE(BypassesProxy(host, list)) << host;
  }
  for (const char* host :
       {"notcorp.test", "test", "10.128.0.1", "::2", "253.0.0.1"}) {
    EXPECT_FALSE(BypassesProxy(host, list)) << host;
  }
  EXPECT_TRUE(BypassesProxy("any.test", "*"));
}

TEST(HelperTest, ReadsTheTimeOfExpiry) {
  for (const std::string time :
       {"2001-09-09T01:46:40Z", "2001-09-09T03:46:40.25+02:00"}) {
    EXPECT_EQ(ParseHelperReply(R"({"expires": ")" + time + R"("})").expires,
              1'000'000'000)
        << time;
  }
  EXPECT_FALSE(ParseHelperReply("{}").expires);
  EXPECT_THROW(ParseHelperReply(R"({"expires": "2001-09-09T01:46:40"})"),
               Error);
}

}  // namespace
}  // namespace ingot::cache
