// Dropout from C++.

#include <gtest/gtest.h>

#include <vector>

#include "tests/training/regularised.h"

namespace {

std::vector<float> Dropped(ingot::models::Regularised& model) {
  const std::vector<float> ones(256, 1);
  const auto results = model.forward({ones, {64, 4}}).value();
  return {results.output_0.data(), results.output_0.data() + ones.size()};
}

TEST(SeedTest, ASeedRepeatsItsMasksAndNoOthers) {
  auto model = ingot::models::Regularised::Load().value();
  ASSERT_TRUE(model.Seed(1).ok());
  const std::vector<float> first = Dropped(model);
  EXPECT_NE(Dropped(model), first);
  ASSERT_TRUE(model.Seed(2).ok());
  EXPECT_NE(Dropped(model), first);
  ASSERT_TRUE(model.Seed(1).ok());
  EXPECT_EQ(Dropped(model), first);
}

}  // namespace
