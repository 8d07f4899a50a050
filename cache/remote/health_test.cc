#include "cache/remote/health.h"

#include <gtest/gtest.h>

namespace ingot::cache {
namespace {

using enum Direction;

constexpr Clock::time_point kNow{std::chrono::hours(1)};

TEST(HealthTest, AStallCostsOneWaitAndOneWarningForEachBuild) {
  Health health;
  for (const Clock::time_point build :
       {kNow, kNow + 2 * Health::kPauseBetweenBuilds}) {
    EXPECT_TRUE(health.ShouldWait(kRead, build));
    health.RecordFailure(kRead, /*slow=*/true);
    EXPECT_TRUE(health.TakeWarning());
    EXPECT_FALSE(health.ShouldWait(kRead, build));
    EXPECT_FALSE(health.ShouldWait(kWrite, build));
    EXPECT_FALSE(health.TakeWarning());
  }
}

TEST(HealthTest, StalledWritesSpareReadsAndWarnOnce) {
  Health health;
  health.ShouldWait(kWrite, kNow);
  health.RecordFailure(kWrite, /*slow=*/true);
  EXPECT_TRUE(health.TakeWarning());
  EXPECT_TRUE(health.ShouldWait(kRead, kNow));
  health.RecordSuccess(kRead);
  EXPECT_FALSE(health.ShouldWait(kWrite, kNow));
  EXPECT_FALSE(health.TakeWarning());
}

TEST(HealthTest, QuickFailuresAreRetriedAndRecoveryEndsTheOutage) {
  Health health;
  health.ShouldWait(kRead, kNow);
  health.RecordFailure(kRead, /*slow=*/false);
  EXPECT_TRUE(health.TakeWarning());
  EXPECT_TRUE(health.ShouldWait(kRead, kNow));
  health.RecordSuccess(kRead);
  health.ShouldWait(kRead, kNow);
  health.RecordFailure(kRead, /*slow=*/false);
  EXPECT_TRUE(health.TakeWarning());
}

}  // namespace
}  // namespace ingot::cache
