#include "compiler/schedule/schedule.h"

#include <gtest/gtest.h>

#include "compiler/ir/parser.h"
#include "compiler/schedule/row_axes.h"

namespace ingot::schedule {
namespace {

// The operators whose results get memory.
std::string Stored(const std::string& text) {
  const ir::Function function = ir::ParseModule(text).functions[0];
  const Schedule schedule = MakeSchedule(function);
  std::string names;
  for (const ir::Node& node : function.body.nodes) {
    if (schedule.stored[node.result()])
      names += std::string(ir::Info(node.op).name) + " ";
  }
  return names;
}

TEST(ScheduleTest, FusesTheReductionOfARowButNotOfAColumn) {
  const auto centre = [](const std::string& sum) {
    return Stored("func(%0: f32[8, 64]) { %1 = " + sum +
                  " %2 = broadcast(%1) : f32[8, 64] %3 = sub(%0, %2) : f32[8, "
                  "64] return(%3) }");
  };
  EXPECT_EQ(centre("sum<1>(%0) : f32[8, 1]"), "");
  EXPECT_EQ(centre("sum<0>(%0) : f32[1, 64]"), "sum ");
}

TEST(ScheduleTest, AnEpilogueEndsWhereAnotherKernelReads) {
  const auto layer = [](const std::string& results) {
    return Stored(R"(func(%0: f32[8, 4], %1: f32[1, 4, 16]) {
      %2 = matmul_panels(%0, %1) : f32[8, 16]
      %3 = exp(%2) : f32[8, 16]
      %4 = neg(%3) : f32[8, 16]
      return()" + results +
                  ") }");
  };
  EXPECT_EQ(layer("%4"), "neg ");
  EXPECT_EQ(layer("%3, %4"), "exp ");
}

TEST(ScheduleTest, ComputesDeviationsAgainForEachReader) {
  const auto around = [](const std::string& reduction) {
    return Stored("func(%0: f32[64, 8]) { %1 = " + reduction +
                  R"(<0>(%0) : f32[1, 8]
      %2 = broadcast(%1) : f32[64, 8]
      %3 = sub(%0, %2) : f32[64, 8]
      %4 = prod<0>(%3) : f32[1, 8]
      %5 = neg(%3) : f32[64, 8]
      return(%4, %5) })");
  };
  EXPECT_EQ(around("sum"), "sum prod ");
  EXPECT_EQ(around("amax"), "amax sub prod ");
}

TEST(ScheduleTest, ExpandsOnlyALargeImageThatNothingElseReads) {
  const auto expands = [](const std::string& height, const std::string& more) {
    const std::string image = " : f32[1, " + height + ", 64, 16] ";
    const ir::Function function =
        ir::ParseModule(
            "func(%0: f32[1, " + height +
            ", 64, 4], %1: f32[1, 4, 16], %2: f32[16, 1, 3, 3], "
            "%3: f32[9, 16]) { %4 = matmul_panels(%0, %1)" +
            image + "%5 = exp(%4)" + image +
            "%6 = convolution<1, 1, 1, 1, 1, 1>(%5, %2, %3) \"depthwise\"" +
            image + "return(%6" + more + ") }")
            .functions[0];
    return MakeSchedule(function)
        .expansion[function.body.results[0]]
        .has_value();
  };
  EXPECT_TRUE(expands("200", ""));
  EXPECT_FALSE(expands("200", ", %5"));
  EXPECT_FALSE(expands("20", ""));
}

// The row axis of a loop that carries an f32[6, 6], or -1.
int RowAxis(const std::string& body) {
  const ir::Function function =
      ir::ParseModule(
          "func(%0: f32[6, 6]) { %1 = loop<9>(%0) : f32[6, 6] { body<s0>(%2: "
          "f32[6, 6]) " +
          body + " : f32[6, 6] return(%9) } return(%1) }")
          .functions[0];
  const ir::Node& loop = function.body.nodes[0];
  const std::optional<RowAxes> axes = FindRowAxes(function, loop);
  return axes ? axes->axis.at(loop.result()) : -1;
}

TEST(RowAxesTest, FindsRowsOnlyWhereNothingMixesThem) {
  EXPECT_EQ(RowAxis("%9 = matmul(%2, %0)"), 0);
  EXPECT_EQ(RowAxis("%3 = sum<1>(%2) : f32[6, 1] %9 = broadcast(%3)"), 0);
  EXPECT_EQ(
      RowAxis(
          "%3 = slice<0, s0, 1>(%0) : f32[1, 6] %9 = update<0, s0, 1>(%2, %3)"),
      1);
  EXPECT_EQ(RowAxis("%9 = matmul(%0, %2)"), -1);
  EXPECT_EQ(RowAxis("%9 = permute<1, 0>(%2)"), -1);
  EXPECT_EQ(RowAxis("%9 = slice<0, 5, -1>(%2)"), -1);
  EXPECT_EQ(RowAxis("%3 = sum<0>(%2) : f32[1, 6] %9 = broadcast(%3)"), -1);
}

}  // namespace
}  // namespace ingot::schedule
