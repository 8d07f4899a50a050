#include <gtest/gtest.h>

#include "compiler/ir/parser.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/bound_attention.h"
#include "compiler/passes/chunk_stack_products.h"
#include "compiler/passes/chunk_window_products.h"
#include "compiler/passes/convolutions.h"
#include "compiler/passes/depthwise_convolutions.h"
#include "compiler/passes/derive_constants.h"
#include "compiler/passes/expand_products.h"
#include "compiler/passes/fuse_attention.h"
#include "compiler/passes/gather_checks.h"
#include "compiler/passes/grow_first_axes.h"
#include "compiler/passes/hoist_invariants.h"
#include "compiler/passes/integer_products.h"
#include "compiler/passes/narrow_products.h"
#include "compiler/passes/pipeline.h"
#include "compiler/passes/remove_dead_nodes.h"
#include "compiler/passes/search_in_two_passes.h"
#include "compiler/passes/share_heads.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/split_reductions.h"
#include "compiler/passes/transpose_products.h"
#include "compiler/passes/use_pads.h"
#include "compiler/passes/widen_last.h"
#include "compiler/passes/write_only_new_parts.h"

namespace ingot::passes {
namespace {

std::string Outline(const ir::Region& region) {
  std::string text;
  for (const ir::Node& node : region.nodes) {
    text += text.empty() ? "" : " ";
    text += ir::Info(node.op).name;
    for (const ir::Region& inner : node.regions)
      text += "{" + Outline(inner) + "}";
  }
  return text;
}

// The operators that are left after `pass`, with `|` between functions.
std::string After(const std::function<void(ir::Module&)>& pass,
                  const std::string& text) {
  ir::Module module = ir::ParseModule(text);
  EXPECT_EQ(ir::FindViolation(module), std::nullopt);
  pass(module);
  RemoveDeadNodes(module);
  EXPECT_EQ(ir::FindViolation(module), std::nullopt);
  std::string outline;
  for (const ir::Function& function : module.functions) {
    outline += (outline.empty() ? "" : " | ") + Outline(function.body);
  }
  return outline;
}

TEST(TransposeProductsTest, MovesOnlyANarrowWeightToTheRight) {
  const auto product = [](const std::string& type) {
    return After(TransposeProducts, "weight " + type + R"([3, 4]
      func(%0: f32[4, 2]) { %1 = weight<0>() : )" +
                                        type + R"([3, 4]
      %2 = cast(%1) : f32[3, 4] %3 = matmul(%2, %0) : f32[3, 2] return(%3) })");
  };
  EXPECT_EQ(product("bf16"), "weight cast permute permute matmul permute");
  EXPECT_EQ(product("f32"), "weight cast matmul");
}

TEST(WidenLastTest, TakesInAScaleForEachColumnButNotForEachRow) {
  const auto scaled = [](const std::string& shape) {
    return After(WidenLast,
                 "func(%0: f32[2, 4], %1: i8[4, 4], %2: f32" + shape + R"() {
      %3 = cast(%1) : f32[4, 4] %4 = broadcast(%2) : f32[4, 4] %5 = mul(%3, %4) : f32[4, 4]
      %6 = matmul(%0, %5) : f32[2, 4] return(%6) })");
  };
  EXPECT_EQ(scaled("[1, 4]"), "broadcast dequantize matmul");
  EXPECT_EQ(scaled("[4, 1]"), "cast broadcast mul matmul");
}

TEST(IntegerProductsTest, MultipliesBytesOnlyIfBothOperandsWereBytes) {
  const auto product = [](const std::string& left) {
    return After(
        [](ir::Module& module) {
          UseIntegerProducts(module, Target::Parse("x86_64-avx2"));
        },
        "func(%0: " + left + R"([2, 4], %1: i8[4, 4]) {
      %2 = cast(%0) : i32[2, 4] %3 = cast(%1) : i32[4, 4]
      %4 = matmul(%2, %3) : i32[2, 4] return(%4) })");
  };
  EXPECT_EQ(product("i8"), "cast fill add cast panels matmul_panels");
  EXPECT_EQ(product("u8"), "cast cast matmul");
}

TEST(ShareHeadsTest, FindsNeighboursThatRepeatButNotTiles) {
  const auto attend = [](const std::string& source, const std::string& grown) {
    return After(ShareHeads, "func(%0: f32[1, 5, 6, 8], %1: f32" + source +
                                 ") { %2 = broadcast(%1) : f32" + grown + R"(
      %3 = reshape(%2) : f32[1, 5, 6, 8]
      %4 = attention<0>(%0, %3, %3) "1" : f32[1, 5, 6, 8] return(%4) })");
  };
  EXPECT_EQ(attend("[1, 5, 2, 1, 8]", "[1, 5, 2, 3, 8]"),
            "broadcast reshape slice slice attention");
  EXPECT_EQ(attend("[1, 5, 1, 2, 8]", "[1, 5, 3, 2, 8]"),
            "broadcast reshape attention");
}

TEST(BoundAttentionTest, ReplacesTheMaskOfACacheButNotOfOtherKeys) {
  const auto attend = [](const std::string& keys) {
    return After(
        [](ir::Module& module) {
          BoundAttention(module, Target::Parse("x86_64-avx2"));
        },
        R"(state f32[1, 9, 1, 8]
      func(%0: f32[1, 1, 1, 8], %1: f32[1, 9, 1, 8], %2: i64[1, 1, 1, 1]) {
      %3 = state<0>() : f32[1, 9, 1, 8] %4 = iota() : i64[9] %5 = reshape(%4) : i64[1, 1, 1, 9]
      %6 = broadcast(%2) : i64[1, 1, 1, 9] %7 = lt(%5, %6) : bool[1, 1, 1, 9]
      %8 = fill() "0" : f32[1, 1, 1, 9] %9 = fill() "-inf" : f32[1, 1, 1, 9]
      %10 = select(%7, %8, %9) : f32[1, 1, 1, 9] %11 = attention<0>(%0, )" +
            keys + R"(, %3, %10) "1" : f32[1, 1, 1, 8] return(%11) })");
  };
  EXPECT_EQ(attend("%3").find("select"), std::string::npos);
  EXPECT_EQ(attend("%1"),
            "state iota reshape broadcast lt fill fill select attention");
}

TEST(AttendToHalvesTest, NeedsKeysAndValuesOfOneType) {
  const auto attend = [](const std::string& values) {
    return After(AttendToHalves,
                 "func(%0: f32[1, 1, 1, 8], %1: bf16[1, 9, 1, 8], %2: " +
                     values + R"([1, 9, 1, 8]) {
      %3 = cast(%1) : f32[1, 9, 1, 8] %4 = cast(%2) : f32[1, 9, 1, 8]
      %5 = attention<0>(%0, %3, %4) "1" : f32[1, 1, 1, 8] return(%5) })");
  };
  EXPECT_EQ(attend("bf16"), "attention");
  EXPECT_EQ(attend("f16"), "cast cast attention");
}

TEST(GrowFirstAxesTest, TurnsWhatGrowsAtItsEnd) {
  const auto grow = [](const std::string& parts) {
    return After(
        GrowFirstAxes, R"(func<late s0 in 0..9>(%0: f32[2, 1]) {
      %1 = loop<3>(%0) : f32[2, s0] { body<s1>(%2: f32[2, s0])
      %3 = concat<1>()" + parts +
                           R"() : f32[2, s0 + 1] return(%3) } return(%1) })");
  };
  EXPECT_EQ(grow("%2, %0"), "permute loop{permute concat} permute");
  EXPECT_EQ(grow("%0, %2"), "loop{concat}");
}

TEST(WriteOnlyNewPartsTest, NeedsTheBuffersOwnStart) {
  const auto append = [](const std::string& start) {
    return After(WriteOnlyNewParts,
                 R"(func(%0: f32[2, 9], %1: f32[2, 1]) {
      %2 = slice<1, )" +
                     start +
                     R"(, 1>(%0) : f32[2, 4] %3 = concat<1>(%2, %1) : f32[2, 5]
      %4 = update<1, 0, 1>(%0, %3) : f32[2, 9] return(%3, %4) })");
  };
  EXPECT_EQ(append("0"), "update slice slice");
  EXPECT_EQ(append("1"), "slice concat update");
}

TEST(SimplifyTest, OnlyAnIntegerZeroIsNeutral) {
  const auto add_zero = [](const std::string& t) {
    return After(Simplify, "func(%0: " + t + ") { %1 = fill() \"0\" : " + t +
                               " %2 = add(%0, %1) : " + t + " return(%2) }");
  };
  EXPECT_EQ(add_zero("i64[3]"), "");
  EXPECT_EQ(add_zero("f32[3]"), "fill add");
}

TEST(SimplifyTest, SharesEqualNodesButNotAcrossBranches) {
  EXPECT_EQ(After(Simplify, R"(func<s0 in 0..1>(%0: f32[3]) {
    %1 = exp(%0) : f32[3]
    %2 = if<s0>() : f32[3] { body() %3 = exp(%0) : f32[3] %4 = neg(%3) : f32[3] return(%4) }
                           { body() %5 = neg(%1) : f32[3] return(%5) }
    return(%2) })"),
            "exp if{neg}{neg}");
}

TEST(SimplifyTest, RejoinsSlicesOnlyInTheirOwnOrder) {
  const auto join = [](const std::string& operands) {
    return After(Simplify, R"(func(%0: f32[4]) {
      %1 = slice<0, 0, 1>(%0) : f32[2]
      %2 = slice<0, 2, 1>(%0) : f32[2]
      %3 = concat<0>()" + operands +
                               ") : f32[4] return(%3) }");
  };
  EXPECT_EQ(join("%1, %2"), "");
  EXPECT_EQ(join("%2, %1"), "slice slice concat");
}

TEST(ChunkStackProductsTest, OnlyAStackThatCanBeLongIsCut) {
  const auto chunk = [](const std::string& range) {
    return After(ChunkStackProducts,
                 "func<s0 in " + range + R"(>(%0: f32[s0, 3]) {
      %1 = loop<s0>(%0) : f32[s0, 3] { body<s1>(%2: f32[s0, 3]) return(%2) }
      %3 = permute<1, 0>(%0) : f32[3, s0]
      %4 = matmul(%3, %1) : f32[3, 3]
      return(%4) })");
  };
  EXPECT_EQ(chunk("1..5000"),
            "loop{} permute fill loop{slice slice matmul add}");
  EXPECT_EQ(chunk("1..100"), "loop{} permute matmul");
}

TEST(ChunkWindowProductsTest, OnlyManyWindowsAreCut) {
  const auto chunk = [](const std::string& range) {
    return After(ChunkWindowProducts,
                 "func<s0 in " + range + R"(>(%0: f32[s0 + 8], %1: f32[9, 2]) {
      %2 = window<0, 1, 1>(%0) : f32[s0, 9]
      %3 = matmul(%2, %1) : f32[s0, 2]
      return(%3) })");
  };
  EXPECT_EQ(chunk("1..1000000"),
            "window reshape empty loop{slice matmul update} reshape");
  EXPECT_EQ(chunk("1..1000"), "window matmul");
}

TEST(ExpandThinProductsTest, NeedsGreatDepthAndFewResults) {
  const auto expand = [](const std::string& columns, const std::string& depth) {
    return After(ExpandThinProducts, "func<s0 in " + columns + ", s1 in 1.." +
                                         depth +
                                         R"(>(%0: f32[2, s1], %1: f32[s1, s0]) {
      %2 = matmul(%0, %1) : f32[2, s0]
      return(%2) })");
  };
  const std::string sums = "broadcast reshape broadcast mul sum";
  EXPECT_EQ(expand("1..5", "100000"), "reshape " + sums + " reshape");
  EXPECT_EQ(
      expand("1..6", "100000"),
      "slice slice matmul reshape reshape slice " + sums + " update reshape");
  EXPECT_EQ(expand("6..9", "100000"), "matmul");
  EXPECT_EQ(expand("1..5", "1000"), "matmul");
}

TEST(HoistTest, ASliceStaysInALoopThatMayNotRun) {
  const auto hoist = [](const std::string& range) {
    return After(HoistInvariants,
                 "func<s0 in " + range + R"(>(%0: f32[s0], %1: f32[1]) {
      %2 = loop<s0>(%1) : f32[1] { body<s1>(%3: f32[1])
        %4 = slice<0, 0, 1>(%0) : f32[1]
        %5 = exp(%1) : f32[1]
        %6 = add(%3, %4) : f32[1]
        %7 = add(%6, %5) : f32[1]
        return(%7) }
      return(%2) })");
  };
  EXPECT_EQ(hoist("1..9"), "slice exp loop{add add}");
  EXPECT_EQ(hoist("0..9"), "exp loop{slice add add}");
}

TEST(HoistTest, WhatNamesALateSymbolStaysWhereThatIsBound) {
  EXPECT_EQ(After(HoistInvariants, R"(
      func<late s0 in 0..9, late s1 in 0..99, late s2 in 0..9>(%0: i64[]) {
      %1 = extent(%0) : bool[s0, 0]
      %2 = iota() : i64[1]
      %3 = loop<3>(%2) : i64[s1] { body<s3>(%4: i64[s1])
        %5 = extent(%0) : bool[s2, 0]
        %6 = iota() : i64[s0]
        %7 = fill() "1" : i64[s1]
        %8 = fill() "2" : i64[s2]
        %9 = concat<0>(%6, %7, %8) : i64[s0 + s1 + s2]
        return(%9) }
      return(%3) })"),
            "extent iota iota loop{extent fill fill concat}");
}

TEST(SimplifyTest, KeepsABranchAndItsResultForTheSymbolThatTheyBind) {
  const auto simplify = [](const std::string& length) {
    return After(Simplify, R"(func<late s0 in 0..9>(%0: f32[2]) {
      %1 = if<1>() : f32[)" + length +
                               R"(] { body() %2 = exp(%0) : f32[2] return(%2) }
        { body() return(%0) }
      %3 = iota() : i64[)" + length +
                               "] return(%3) }");
  };
  EXPECT_EQ(simplify("s0"), "if{exp}{} iota");
  EXPECT_EQ(simplify("2"), "iota");
}

TEST(UsePadsTest, LeavesAnAppendToAList) {
  const auto pad = [](const std::string& length) {
    return After(UsePads, R"(func<s0 in 1..9, late s1 in 1..9>(%0: i64[]) {
      %1 = extent(%0) : bool[s1, 0]
      %2 = reshape(%0) : i64[1, 1]
      %3 = broadcast(%2) : i64[)" +
                              length + R"(, 4]
      %4 = fill() "0" : i64[1, 4]
      %5 = concat<0>(%3, %4) : i64[)" +
                              length + " + 1, 4] return(%5) }");
  };
  EXPECT_EQ(pad("s1"), "extent reshape broadcast fill concat");
  EXPECT_EQ(pad("s0"), "extent reshape broadcast pad");
}

TEST(HoistTest, SizesThatOnlyTheLoopMakesValidStayInIt) {
  const auto hoist = [](const std::string& range) {
    return After(HoistInvariants,
                 "func<s0 in " + range + R"(>(%0: f32[min(s0, 4)], %1: f32[1]) {
      %2 = loop<max(s0 - 3, 0)>(%1) : f32[1] { body<s1>(%3: f32[1])
        %4 = fill() "1" : f32[s0 - 3]
        %5 = sum<0>(%4) : f32[1]
        %6 = exp(%0) : f32[4]
        %7 = amax<0>(%6) : f32[1]
        %8 = mul(%5, %7) : f32[1]
        %9 = add(%3, %8) : f32[1]
        return(%9) }
      return(%2) })");
  };
  EXPECT_EQ(hoist("4..9"), "fill sum exp amax mul loop{add}");
  EXPECT_EQ(hoist("3..9"), "fill sum loop{exp amax mul add}");
  EXPECT_EQ(hoist("1..9"), "loop{fill sum exp amax mul add}");
}

TEST(UsePadsTest, NeedsOneConstantAndAnOuterAxis) {
  const auto pad = [](const std::string& after, const std::string& width) {
    return After(UsePads, "func(%0: f32[2, " + width +
                              "]) { %1 = fill() \"0\" : f32[1, " + width +
                              "] %2 = fill() \"" + after + "\" : f32[1, " +
                              width + "] %3 = concat<0>(%1, %0, %2) : f32[4, " +
                              width + "] return(%3) }");
  };
  EXPECT_EQ(pad("0", "8"), "pad");
  EXPECT_EQ(pad("1", "8"), "fill fill concat");
  EXPECT_EQ(pad("0", "1"), "fill fill concat");
}

TEST(DeriveConstantsTest, TakesWeightsButNotStateOrLargeResults) {
  const auto derive = [](const std::string& kind, const std::string& rows) {
    const std::string t = "f32[" + rows + ", 4]";
    return After(
        [](ir::Module& module) {
          DeriveConstants(module, Target::Parse("x86_64-avx2"));
        },
        kind + " f32[1, 4] func(%0: " + t + ") { %1 = " + kind +
            "<0>() : f32[1, 4] %2 = exp(%1) : f32[1, 4] %3 = broadcast(%2) : " +
            t + " %4 = neg(%3) : " + t + " %5 = add(%0, %4) : " + t +
            " return(%5) }");
  };
  EXPECT_EQ(derive("weight", "2"), "derived add | weight exp broadcast neg");
  EXPECT_EQ(derive("weight", "9000000"),
            "derived broadcast neg add | weight exp");
  EXPECT_EQ(derive("state", "2"), "state exp broadcast neg add");
}

TEST(GatherChecksTest, MovesNothingThatNeedsAnEarlierCheck) {
  const auto gather = [](const std::string& start) {
    return After(GatherChecks, R"(func<s0 in 0..9>(%0: bool[], %1: bool[4]) {
      check(%0) "a" %2 = not(%1) : bool[4] %3 = slice<0, )" +
                                   start + R"(, 1>(%1) : bool[1]
      %4 = reshape(%3) : bool[] check(%4) "b" return(%2) })");
  };
  EXPECT_EQ(gather("3"), "slice reshape check check not");
  EXPECT_EQ(gather("s0"), "check not slice reshape check");
}

TEST(GatherChecksTest, SizesThatACheckMakesEqualWaitForIt) {
  EXPECT_EQ(After(GatherChecks, R"(
    func<s0 in 1..9, s1 in 1..9>(%0: bool[], %1: bool[s0], %2: bool[s1]) {
      check(%0) "a" %3 = and(%1, %2) : bool[s0] %4 = amin<0>(%3) : bool[1]
      %5 = reshape(%4) : bool[] check(%5) "b" return() })"),
            "check and amin reshape check");
}

TEST(NarrowProductsTest, TakesAttentionOnlyIfItsResultIsRounded) {
  const auto attend = [](const std::string& result) {
    return After(NarrowProducts, R"(func(%0: f16[1, 2, 1, 8]) {
      %1 = cast(%0) : f32[1, 2, 1, 8] %2 = attention<0>(%1, %1, %1) "1" : f32[1, 2, 1, 8]
      %3 = cast(%2) : )" + result + "[1, 2, 1, 8] return(%3) }");
  };
  EXPECT_EQ(attend("f16"), "attention reshape");
  EXPECT_EQ(attend("bf16"), "cast attention cast");
}

TEST(PipelineTest, ChannelsStayLastBetweenConvolutions) {
  EXPECT_EQ(After([](ir::Module& module) { RunFirstPasses(module); },
                  R"(func(%0: f32[1, 6, 6, 4], %1: f32[4, 4, 3, 3]) {
    %2 = convolution<1, 1, 1, 1, 1, 1>(%0, %1) : f32[1, 6, 6, 4]
    %3 = permute<0, 3, 1, 2>(%2) : f32[1, 4, 6, 6]
    %4 = fill() "0" : f32[1, 4, 6, 6]
    %5 = max(%3, %4) : f32[1, 4, 6, 6]
    %6 = window<3, 2, 1>(%5) : f32[1, 4, 6, 3, 2]
    %7 = amax<4>(%6) : f32[1, 4, 6, 3, 1]
    %8 = reshape(%7) : f32[1, 4, 6, 3]
    %9 = permute<0, 2, 3, 1>(%8) : f32[1, 6, 3, 4]
    %10 = convolution<1, 1, 1, 1, 1, 1>(%9, %1) : f32[1, 6, 3, 4]
    return(%10) })"),
            "convolution fill max window amax reshape convolution");
}

TEST(PipelineTest, ChannelsStayLastThroughAReshapeThatDoesNotMergeThem) {
  const auto through = [](const std::string& shape) {
    return After([](ir::Module& module) { RunFirstPasses(module); },
                 R"(func(%0: f32[2, 36, 4]) {
    %1 = permute<0, 2, 1>(%0) : f32[2, 4, 36]
    %2 = reshape(%1) : )" +
                     shape + R"(
    %3 = neg(%2) : )" +
                     shape + R"(
    return(%3) })");
  };
  EXPECT_EQ(through("f32[2, 4, 6, 6]"), "reshape neg permute");
  EXPECT_EQ(through("f32[2, 24, 6]"), "permute reshape neg");
}

TEST(UseDepthwiseKernelTest, TakesInOnlyABorderOfZeros) {
  const auto with = [](const std::string& border) {
    return After(
        UseDepthwiseKernel, R"(func(%0: f32[1, 6, 16], %1: f32[1, 1, 3, 16]) {
    %2 = pad<1, 1>(%0) ")" + border +
                                R"(" : f32[1, 8, 16]
    %3 = window<1, 1, 1>(%2) : f32[1, 6, 3, 16]
    %4 = broadcast(%1) : f32[1, 6, 3, 16]
    %5 = mul(%3, %4) : f32[1, 6, 3, 16]
    %6 = sum<2>(%5) : f32[1, 6, 1, 16]
    return(%6) })");
  };
  EXPECT_EQ(with("0"), "reshape fill reshape convolution reshape");
  EXPECT_EQ(with("1"), "pad reshape fill reshape convolution reshape");
}

TEST(SpreadFewFiltersTest, NeedsFewFiltersThatDoNotFold) {
  const auto with = [](const std::string& filters,
                       const std::string& channels) {
    return After(SpreadFewFilters, "func(%0: f32[1, 6, 6, " + channels +
                                       "], %1: f32[" + filters + ", " +
                                       channels + R"(, 2, 2]) {
    %2 = convolution<1, 1, 1, 1, 0, 0>(%0, %1) : f32[1, 5, 5, )" +
                                       filters + "]\nreturn(%2) }");
  };
  EXPECT_EQ(with("3", "17"),
            "permute reshape convolution slice slice slice slice add");
  EXPECT_EQ(with("3", "16"), "convolution");
  EXPECT_EQ(with("16", "17"), "convolution");
}

TEST(FuseAttentionTest, NeedsScoresThatNothingElseReads) {
  const auto returning = [](const std::string& results) {
    return After(
        [](ir::Module& module) {
          FuseAttention(module, Target::Parse("x86_64-avx2"));
        },
        R"(func(%0: f32[16, 16]) {
    %1 = matmul(%0, %0) : f32[16, 16]
    %2 = add(%0, %1) : f32[16, 16]
    %3 = amax<1>(%2) : f32[16, 1]
    %4 = broadcast(%3) : f32[16, 16]
    %5 = sub(%2, %4) : f32[16, 16]
    %6 = exp(%5) : f32[16, 16]
    %7 = sum<1>(%6) : f32[16, 1]
    %8 = fill() "1" : f32[16, 1]
    %9 = div(%8, %7) : f32[16, 1]
    %10 = broadcast(%9) : f32[16, 16]
    %11 = mul(%6, %10) : f32[16, 16]
    %12 = matmul(%11, %0) : f32[16, 16]
    return()" +
            results + ") }");
  };
  EXPECT_TRUE(returning("%12").ends_with("attention permute reshape"));
  for (const char* results : {"%12, %1", "%12, %2", "%12, %11"})
    EXPECT_TRUE(returning(results).ends_with("mul matmul")) << results;
}

TEST(PipelineTest, ALinearLayerReadsItsWeightAsStored) {
  EXPECT_EQ(After(
                [](ir::Module& module) {
                  RunFirstPasses(module);
                  RunCommonPasses(module);
                  RunTargetPasses(module, Target::Parse("x86_64-avx2"));
                },
                R"(weight f32[20, 8] func(%0: f32[3, 8]) {
    %1 = weight<0>() : f32[20, 8]
    %2 = permute<1, 0>(%1) : f32[8, 20]
    %3 = matmul(%0, %2) : f32[3, 20]
    return(%3) })"),
            "weight matmul_panels");
}

TEST(PipelineTest, TheTargetDecidesHowWideAHeadIsFused) {
  const auto is_fused = [](const char* target, const std::string& width) {
    const std::string t = "f32[1, 8, 2, " + width + "]";
    return After(
               [&](ir::Module& module) {
                 RunTargetPasses(module, Target::Parse(target));
               },
               "func(%0: " + t + ") { %1 = attention<0>(%0, %0, %0) \"1\" : " +
                   t + " return(%1) }") == "attention";
  };
  EXPECT_TRUE(is_fused("x86_64-baseline", "256"));
  EXPECT_FALSE(is_fused("x86_64-baseline", "257"));
  EXPECT_TRUE(is_fused("sm_80", "128"));
  EXPECT_FALSE(is_fused("sm_80", "129"));
}

TEST(PipelineTest, OnlyACpuHasAKernelForFftsAndOnlyForLongRows) {
  const auto transform = [](const char* target, const std::string& length) {
    const std::string t = "f32[3, " + length + ", 2]";
    return After(
        [&](ir::Module& module) {
          RunTargetPasses(module, Target::Parse(target));
        },
        "func<s0 in 1..9>(%0: f32[s0], %1: " + t +
            ") { %2 = fft<0>(%1) : " + t + " return(%2) }");
  };
  EXPECT_EQ(transform("x86_64-avx2", "21"), "derived fft | fft_tables");
  EXPECT_EQ(transform("x86_64-avx2", "s0"), "fft_tables fft");
  EXPECT_EQ(transform("x86_64-avx2", "20").find("fft"), std::string::npos);
  EXPECT_EQ(transform("sm_80", "21").find("fft"), std::string::npos);
}

TEST(NarrowProductsTest, NeedsBothOperandsOfOneHalfType) {
  const auto product_with = [](const std::string& type) {
    return After(NarrowProducts,
                 "func(%0: f16[4, 4], %1: " + type + R"([4, 4]) {
      %2 = cast(%0) : f32[4, 4]
      %3 = cast(%1) : f32[4, 4]
      %4 = permute<1, 0>(%3) : f32[4, 4]
      %5 = matmul(%2, %4) : f32[4, 4]
      return(%5) })");
  };
  EXPECT_EQ(product_with("f16"), "permute matmul");
  EXPECT_EQ(product_with("bf16"), "cast cast permute matmul");
  EXPECT_EQ(product_with("i8"), "cast cast permute matmul");
}

TEST(SplitReductionsTest, SplitsOnlyALongSumWithFewResults) {
  const auto sum_of = [](const std::string& rows, const std::string& length) {
    return After(SplitReductions, "func(%0: f32[" + rows + ", " + length +
                                      "]) { %1 = sum<1>(%0) : f32[" + rows +
                                      ", 1] return(%1) }");
  };
  EXPECT_EQ(sum_of("2", "100000"), "reshape pad reshape sum sum reshape");
  EXPECT_EQ(sum_of("2", "65536"), "reshape reshape sum sum reshape");
  EXPECT_EQ(sum_of("2", "1000"), "sum");
  EXPECT_EQ(sum_of("500", "100000"), "sum");
}

TEST(ReduceRowsFirstTest, SplitsOnlyAWholeTensorWithLongRows) {
  const auto sum_of = [](const std::string& shape) {
    return After(ReduceRowsFirst,
                 "func(%0: f32[" + shape +
                     "]) { %1 = sum<0, 1>(%0) : f32[1, 1] return(%1) }");
  };
  EXPECT_EQ(sum_of("512, 1024"), "sum sum");
  EXPECT_EQ(sum_of("4, 1024"), "sum");
  EXPECT_EQ(sum_of("100000, 8"), "sum");
}

TEST(SearchInTwoPassesTest, LeavesAShortAxis) {
  const auto search_of = [](const std::string& length) {
    return After(SearchInTwoPasses,
                 "func(%0: f32[5, " + length +
                     "]) { %1 = argmax<1>(%0) : i64[5, 1] return(%1) }");
  };
  EXPECT_EQ(search_of("4"), "argmax");
  EXPECT_TRUE(search_of("100").starts_with("amax "));
  EXPECT_TRUE(search_of("100").ends_with(" amin"));
}

}  // namespace
}  // namespace ingot::passes
