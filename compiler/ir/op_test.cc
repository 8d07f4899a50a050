#include "compiler/ir/op.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "compiler/base/text.h"

namespace ingot::ir {
namespace {

std::vector<OpInfo> AllOps() {
  std::vector<OpInfo> ops;
  for (int i = 0; i <= static_cast<int>(Op::kWhile); ++i) {
    ops.push_back(Info(static_cast<Op>(i)));
  }
  return ops;
}

std::string NamesWith(Trait trait) {
  std::vector<std::string> names;
  for (const OpInfo& info : AllOps()) {
    if (Has(info.op, trait)) names.emplace_back(info.name);
  }
  return Join(names, " ");
}

TEST(TraitsTest, TheRareOnesBelongToTheseOperators) {
  EXPECT_EQ(NamesWith(kComparison), "eq ne lt le");
  EXPECT_EQ(NamesWith(kGivesIndex), "argmax argmin");
  EXPECT_EQ(NamesWith(kComposes), "reshape broadcast permute");
  EXPECT_EQ(NamesWith(kTakesEpilogue), "matmul matmul_panels convolution");
  EXPECT_EQ(NamesWith(kOverwrites), "update scatter");
  EXPECT_EQ(NamesWith(kNeedsBounds), "slice window gather update scatter");
}

TEST(TraitsTest, AgreeWithTheKinds) {
  for (const OpInfo& info : AllOps()) {
    SCOPED_TRACE(info.name);
    if (info.kind == OpKind::kEffect || info.kind == OpKind::kControl) {
      EXPECT_EQ(info.traits, 0);
      continue;
    }
    EXPECT_TRUE(Has(info.op, kPure));
    EXPECT_TRUE(Has(info.op, kFusible) || info.kind == OpKind::kOther);
  }
}

TEST(TraitsTest, StateIsNotReadAgainAsItMayHaveChanged) {
  EXPECT_TRUE(Has(Op::kWeight, kCheapToRecompute));
  EXPECT_FALSE(Has(Op::kState, kCheapToRecompute));
}

}  // namespace
}  // namespace ingot::ir
