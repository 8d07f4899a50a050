#include "compiler/codegen/loop_tree.h"

#include <gtest/gtest.h>

#include "compiler/codegen/scalar_ops.h"

namespace ingot::codegen {
namespace {

TEST(LoopTreeTest, PrintsALoopAfterWhatWasHoistedOutOfIt) {
  LoopTree tree;
  Scope* loop = tree.Open(tree.root(), 32);
  tree.AddIf(loop, "done", Break{});
  const Scalar element = tree.Element(0, DType::kF32, loop->variable);
  const Scalar one = tree.Define(tree.root(), "f32", {"1"});
  tree.Add(loop, Assignment{element.text, {one.text}});
  tree.Close(loop);
  EXPECT_EQ(tree.Finish(2).text, R"(  f32* const p0 = (f32*)args[2];
  const f32 v0 = 1;
  VECTORIZE_SHORT
  for (i64 i0 = 0; i0 < 32; ++i0) {
    if (done) break;
    p0[i0] = v0;
  }
)");
}

TEST(LoopTreeTest, NoVariableHidesAType) {
  LoopTree tree;
  for (int i = 0; i < 70; ++i) {
    const std::string name = tree.NewName('i');
    for (const char* type : {"i8", "i16", "i32", "i64"}) EXPECT_NE(name, type);
  }
}

TEST(LoopTreeTest, AClosureEndsAsADefinitionDoes) {
  LoopTree tree;
  Scope* body = tree.OpenBlock(tree.root(), Closure{"f", {"int x", "int y"}});
  tree.Add(body, Declaration{"int", {"a", "b"}, 4});
  tree.Add(body, Call{"fill", {"a", "x"}});
  tree.Add(body, Return{"a[y]"});
  tree.Close(body);
  EXPECT_EQ(tree.PrintStatements(), R"(  const auto f = [&](int x, int y) {
    int a[4], b[4];
    fill(a, x);
    return a[y];
  };
)");
}

int64_t WorkOfTen(const Expression& value) {
  LoopTree tree;
  Scope* loop = tree.Open(tree.root(), 10);
  tree.Define(loop, "f32", value);
  tree.Close(loop);
  return tree.Finish(0).work.constant() - 1;
}

TEST(LoopTreeTest, WorkFollowsTheOperatorAndNotItsText) {
  const auto unary = [](ir::Op op, DType dtype) {
    return WorkOfTen(Elementwise(op, dtype, dtype, {"x"}));
  };
  EXPECT_EQ(unary(ir::Op::kNeg, DType::kF32), 10);
  EXPECT_EQ(unary(ir::Op::kSigmoid, DType::kF32), 160);
  EXPECT_EQ(unary(ir::Op::kTanh, DType::kF64), 2560);
  EXPECT_EQ(unary(ir::Op::kSinh, DType::kF32), 2560);
  EXPECT_EQ(WorkOfTen({"load_f32(x)"}), 10);
}

}  // namespace
}  // namespace ingot::codegen
