// A linked-in program whose operators come from LibTorch and from a cc_library.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <clocale>
#include <cstdlib>
#include <vector>

#include "tests/fallback/custom.h"

namespace ingot {
namespace {

using ::testing::ElementsAre;

template <typename T>
std::vector<T> Elements(const Tensor<T>& tensor) {
  return {tensor.begin(), tensor.end()};
}

TEST(Fallback, ResultsTakeTheSizesThatTheDataGives) {
  auto model = models::Custom::Load().value();
  const std::vector<float> x = {0, 5, 1, 9, -3, 2};
  const auto all = model.forward({x, {2, 3}}).value();
  EXPECT_THAT(Elements(all.output_0), ElementsAre(6, 10, 3));
  EXPECT_THAT(Elements(all.output_1), ElementsAre(0, 0, 1, 1));

  const std::vector<float> ones = {1, 1, 1};
  const auto none = model.forward({ones, {1, 3}}).value();
  EXPECT_EQ(none.output_0.size(), 0);
  EXPECT_EQ(none.output_1.shape()[0], 0);
  EXPECT_EQ(none.output_1.shape()[1], 2);
}

TEST(Fallback, ReadsItsNumbersWhereTheLocaleWritesCommas) {
  setenv("LOCPATH", testing::TempDir().c_str(), /*replace=*/1);
  std::system("localedef -i de_DE -f ISO-8859-1 \"$LOCPATH/commas\"");
  if (std::setlocale(LC_NUMERIC, "commas") == nullptr) {
    GTEST_SKIP() << "this machine cannot build a German locale";
  }
  auto model = models::Custom::Load().value();
  const std::vector<float> x = {0, 5, 9};
  EXPECT_THAT(Elements(model.forward({x, {1, 3}})->output_0),
              ElementsAre(6, 10));
  std::setlocale(LC_NUMERIC, "C");
}

}  // namespace
}  // namespace ingot
