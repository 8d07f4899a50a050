// One process's view. tests/cache has several processes, and faults.
#include "cache/client.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <latch>
#include <stdexcept>

#include "cache/claims.h"
#include "cache/connection.h"
#include "cache/error.h"
#include "cache/settings.h"

namespace ingot::cache {
namespace {

using Strings = std::vector<std::string>;

Key KeyOf(std::string_view name) { return KeyBuilder().Add("", name).Finish(); }

class ClientTest : public testing::Test {
 protected:
  ClientTest() { mkdtemp(settings_.directory.data()); }
  ~ClientTest() override {
    Connection::Open(settings_.directory, "")
        .Call({.operation = Operation::kStop});
  }

  Job JobFor(const std::string& value) {
    return {.key = KeyOf(value),
            .input = value,
            .make = [this](const Strings& inputs) {
              ++made_;
              return inputs;
            }};
  }

  Settings settings_{.directory = testing::TempDir() + "client-XXXXXX",
                     .remote_url = "none"};
  std::atomic<int> made_ = 0;
  Counts counts_;
};

TEST_F(ClientTest, MakesEachKeyOnceAndKeepsTheOrder) {
  EXPECT_EQ(Client(settings_).GetOrMake({JobFor("a"), JobFor(""), JobFor("a")},
                                        4, &counts_),
            (Strings{"a", "", "a"}));
  EXPECT_EQ(counts_.total, 2);
  EXPECT_EQ(counts_.compiled, 2);

  EXPECT_EQ(Client(settings_).GetOrMake({JobFor("b"), JobFor(""), JobFor("a")},
                                        0, &counts_),
            (Strings{"b", "", "a"}));
  EXPECT_EQ(counts_.compiled, 1);
  EXPECT_EQ(counts_.local_hits, 2);
  EXPECT_EQ(made_, 3);
  EXPECT_EQ(Client(settings_).GetOrMake({}, 1, nullptr), Strings{});
}

TEST_F(ClientTest, MakesSideBySide) {
  std::latch both_running(2);
  const auto make = [&](const Strings& inputs) {
    both_running.arrive_and_wait();
    return inputs;
  };
  EXPECT_EQ(Client(settings_).GetOrMake(
                {{KeyOf("a"), "x", make}, {KeyOf("b"), "x", make}}, 2, nullptr),
            (Strings{"x", "x"}));
}

TEST_F(ClientTest, RethrowsKeepsWhatWasMadeAndFreesTheKey) {
  const Job failing{.key = KeyOf("b"), .make = [](const Strings&) -> Strings {
                      throw std::domain_error("no such operator");
                    }};
  EXPECT_THROW(Client(settings_).GetOrMake({JobFor("a"), failing}, 1, nullptr),
               std::domain_error);
  EXPECT_EQ(
      Client(settings_).GetOrMake({JobFor("a"), JobFor("b")}, 1, &counts_),
      (Strings{"a", "b"}));
  EXPECT_EQ(counts_.local_hits, 1);
}

TEST_F(ClientTest, MakesTogetherOnlyTheMissingJobsOfOneBatch) {
  Client(settings_).GetOrMake({JobFor("a2")}, 1, nullptr);
  const Strings values = {"a1", "b1", "a2", "c1", "a3", "b2", "c2"};
  std::vector<Strings> calls;
  std::vector<Job> jobs;
  for (const std::string& value : values) {
    jobs.push_back(JobFor(value));
    jobs.back().batch = value[0] == 'c' ? "" : value.substr(0, 1);
    jobs.back().make = [&](const Strings& inputs) {
      return calls.emplace_back(inputs);
    };
  }
  EXPECT_EQ(Client(settings_).GetOrMake(jobs, 1, nullptr), values);
  EXPECT_EQ(calls,
            (std::vector<Strings>{{"a1", "a3"}, {"b1", "b2"}, {"c1"}, {"c2"}}));
  EXPECT_EQ(Client(settings_).GetOrMake(jobs, 1, &counts_), values);
  EXPECT_EQ(counts_.local_hits, 7);
}

TEST(ClaimsTest, AWaiterTakesOverFromAHolderThatNeverFinishes) {
  Claims claims;
  const int first = 0;
  const int second = 0;
  ASSERT_TRUE(claims.TryAcquire(KeyOf("a"), &first));
  EXPECT_FALSE(claims.TryAcquire(KeyOf("a"), &second));
  claims.Acquire(KeyOf("a"), &second, std::chrono::milliseconds(0));
  claims.Release(KeyOf("a"), &first);
  EXPECT_FALSE(claims.TryAcquire(KeyOf("a"), &first));
  claims.Release(KeyOf("a"), &second);
  EXPECT_TRUE(claims.TryAcquire(KeyOf("a"), &first));
}

TEST(SettingsTest, ParsesSizes) {
  EXPECT_EQ(ParseByteCount("1000"), 1000U);
  EXPECT_EQ(ParseByteCount("64k"), 65536U);
  EXPECT_EQ(ParseByteCount("1.5 GiB"), 3U << 29);
  EXPECT_EQ(ParseByteCount("2MB"), 2U << 20);
  for (const char* text : {"", "G", "0", "-1G", "1X", "1GG", "nan", "1e30"}) {
    EXPECT_THROW(ParseByteCount(text), Error) << text;
  }
}

}  // namespace
}  // namespace ingot::cache
