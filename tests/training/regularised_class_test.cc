// Dropout and batch statistics from C++.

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

TEST(SeedTest, EachInstanceHasItsOwnMasks) {
  auto model = ingot::models::Regularised::Load().value();
  auto other = model.NewInstance().value();
  const std::vector<float> first = Dropped(model);
  EXPECT_NE(Dropped(other), first);
  ASSERT_TRUE(other.Seed(0).ok());
  EXPECT_EQ(Dropped(other), first);
  ASSERT_TRUE(other.Reset().ok());
  EXPECT_EQ(Dropped(other), Dropped(model));
}

float Mean(ingot::models::Regularised& model) {
  const ingot::AnyView mean =
      model.instance().State("norm.running_mean").value();
  return *static_cast<const float*>(mean.data);
}

TEST(StatisticsTest, ANewInstanceHasWhatTrainingLearned) {
  auto model = ingot::models::Regularised::Load().value();
  Dropped(model);
  auto other = model.NewInstance().value();
  EXPECT_FLOAT_EQ(Mean(other), 0.1F);
  Dropped(other);
  EXPECT_FLOAT_EQ(Mean(other), 0.19F);
  EXPECT_FLOAT_EQ(Mean(model), 0.1F);
}

TEST(StatisticsTest, ANewInstanceHasStatisticsThatWereReplacedSince) {
  auto model = ingot::models::Regularised::Load().value();
  Dropped(model);
  const std::vector<float> means(4, 7);
  const ingot::View<const float> view(means, {4});
  ASSERT_TRUE(model.instance()
                  .program()
                  .ReplaceWeights({{"norm.running_mean", view}},
                                  ingot::WeightMatch::kSome)
                  .ok());
  auto other = model.NewInstance().value();
  EXPECT_EQ(Mean(other), 7);
}

}  // namespace
