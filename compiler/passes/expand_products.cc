#include "compiler/passes/expand_products.h"

#include "compiler/passes/rewrite.h"

namespace ingot::passes {
namespace {

using ir::Builder;
using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Size;
using ir::Type;
using ir::Value;

// A tile would be nearly empty with so few columns, or so little depth.
constexpr int64_t kMostForSums = 2;

// A product as [batch, rows, depth] by [batch, depth, columns].
struct Sides {
  Sides(const Node& node, const Builder& builder) {
    const Shape left = builder.TypeOf(node.operands[0]).shape;
    const Shape right = builder.TypeOf(node.operands[1]).shape;
    batch = ir::Product({right.begin(), right.end() - 2});
    rows = ir::Product({left.begin() + std::ssize(right) - 2, left.end() - 1});
    depth = left.back();
    columns = right.back();
  }

  Size batch;
  Size rows;
  Size depth;
  Size columns;
};

// The first `rows` of each matrix of the product.
Value SumsOf(const Node& node, const Size& rows, Builder& builder) {
  const Sides s(node, builder);
  const Shape all = {s.batch, rows, s.depth, s.columns};
  Value a = builder.Reshape(node.operands[0], {s.batch, s.rows, s.depth, 1});
  if (rows != s.rows) a = builder.Slice(a, 1, 0, rows);
  a = builder.Broadcast(a, all);
  const Value b = builder.Broadcast(
      builder.Reshape(node.operands[1], {s.batch, 1, s.depth, s.columns}), all);
  return builder.Reduce(Op::kSum, builder.Elementwise(Op::kMul, {a, b}), 2);
}

void ExpandMatmul(const Node& node, Builder& builder) {
  builder.Reshape(SumsOf(node, Sides(node, builder).rows, builder),
                  builder.TypeOf(node.result()).shape);
}

// In a call where `is_thin` is 1, the product has no depth and sums overwrite
// its zeros. In the others, the sums have no rows. A branch would not do: the
// side that is not taken gets its memory too.
void ExpandWhereThin(const Node& node, const Size& is_thin, Builder& builder) {
  const Sides s(node, builder);
  const Size depth = s.depth * ir::Apply(ir::AtomKind::kEq, is_thin, 0);
  const auto cut = [&](Value operand, int from_end) {
    return builder.Slice(operand, builder.TypeOf(operand).rank() - from_end, 0,
                         depth);
  };
  const Type result = builder.TypeOf(node.result());
  const Type stack{result.dtype, {s.batch, s.rows, 1, s.columns}};
  const Value tiled = builder.Reshape(
      builder.Add(Op::kMatmul,
                  {cut(node.operands[0], 1), cut(node.operands[1], 2)}, result),
      stack.shape);
  const Value sums = SumsOf(node, s.rows * is_thin, builder);
  builder.Reshape(builder.Add(Op::kUpdate, {tiled, sums}, stack, {1, 0, 1}),
                  result.shape);
}

bool ExpandIfThin(const Node& node, Builder& builder) {
  if (node.op != Op::kMatmul ||
      builder.TypeOf(node.result()).dtype != DType::kF32)
    return false;
  const Sides s(node, builder);
  if (ir::ProvablyAtMost(s.batch * s.depth, kMostPaddedRows) ||
      ir::ProvablyAtMost(kHalfPanel, s.columns) ||
      (s.columns != 1 && ir::ProvablyAtMost(kHalfPanel, s.rows))) {
    return false;
  }
  const Size is_thin =
      ir::Apply(ir::AtomKind::kLt, s.rows + s.columns, kHalfPanel);
  if (s.columns == 1 || is_thin == 1) {
    ExpandMatmul(node, builder);
  } else if (is_thin != 0) {
    ExpandWhereThin(node, is_thin, builder);
  } else {
    return false;
  }
  return true;
}

Value HideLaterKeys(Value scores, Builder& builder) {
  const Type type = builder.TypeOf(scores);
  const auto positions = [&](int axis) {
    Shape shape(4, 1);
    shape[axis] = type.shape[axis];
    const Value line = builder.Add(Op::kIota, {}, {DType::kI64, {shape[axis]}});
    return builder.Broadcast(builder.Reshape(line, shape), type.shape);
  };
  const Value visible =
      builder.Elementwise(Op::kLe, {positions(3), positions(2)});
  return builder.Elementwise(Op::kSelect,
                             {visible, scores, builder.Fill(type, "-inf")});
}

// A row that is all -inf gives zeros.
Value Softmax(Value scores, Builder& builder) {
  const Shape shape = builder.TypeOf(scores).shape;
  const Value largest = builder.Reduce(Op::kAmax, scores, 3);
  const Type row = builder.TypeOf(largest);
  const Value hidden =
      builder.Elementwise(Op::kEq, {largest, builder.Fill(row, "-inf")});
  const auto unless_hidden = [&](Value value, const char* otherwise) {
    return builder.Broadcast(
        builder.Elementwise(Op::kSelect,
                            {hidden, builder.Fill(row, otherwise), value}),
        shape);
  };
  const Value weights = builder.Elementwise(
      Op::kExp,
      {builder.Elementwise(Op::kSub, {scores, unless_hidden(largest, "0")})});
  return builder.Elementwise(
      Op::kDiv,
      {weights, unless_hidden(builder.Reduce(Op::kSum, weights, 3), "1")});
}

void ExpandAttention(const Node& node, Builder& builder) {
  const Shape out = builder.TypeOf(node.result()).shape;
  const Value mixed =
      builder.Add(Op::kMatmul,
                  {AttentionWeights(node, builder),
                   builder.Permute(node.operands[2], {0, 2, 1, 3})},
                  {DType::kF32, {out[0], out[2], out[1], out[3]}});
  builder.Permute(mixed, {0, 2, 1, 3});
}

bool HasUsualHeads(const Node& attention, const Builder& builder,
                   int64_t widest) {
  const auto fits = [&](Value operand) {
    const ir::Interval width = ir::RangeOf(builder.TypeOf(operand).shape[3]);
    return width.low >= 1 && width.high <= widest;
  };
  return fits(attention.operands[0]) && fits(attention.operands[2]);
}

}  // namespace

Value AttentionWeights(const Node& attention, Builder& builder) {
  const Shape out = builder.TypeOf(attention.result()).shape;
  const Type square{
      DType::kF32,
      {out[0], out[2], out[1], builder.TypeOf(attention.operands[1]).shape[1]}};
  Value scores =
      builder.Add(Op::kMatmul,
                  {builder.Permute(attention.operands[0], {0, 2, 1, 3}),
                   builder.Permute(attention.operands[1], {0, 2, 3, 1})},
                  square);
  scores = builder.Elementwise(Op::kMul,
                               {scores, builder.Fill(square, attention.text)});
  if (attention.operands.size() == 4) {
    scores = builder.Elementwise(Op::kAdd, {scores, attention.operands[3]});
  }
  if (attention.sizes[0] == 1) scores = HideLaterKeys(scores, builder);
  return Softmax(scores, builder);
}

void ExpandUnusualProducts(ir::Module& module, const Target& target) {
  ExpandNodes(module, [&](const Node& node, Builder& builder) {
    if (node.op != Op::kAttention) return false;
    if (HasUsualHeads(node, builder, target.WidestHead())) return false;
    ExpandAttention(node, builder);
    return true;
  });
  ExpandNodes(module, [&](const Node& node, Builder& builder) {
    if (node.op != Op::kMatmul) return false;
    const DType dtype = builder.TypeOf(node.result()).dtype;
    if (dtype == DType::kF32) return false;
    const Sides s(node, builder);
    const Size is_thin =
        ir::Apply(ir::AtomKind::kLt, ir::Min(s.rows, s.columns), kHalfPanel);
    if (!target.MultipliesWideTypes() || DTypeBytes(dtype) < 4 ||
        is_thin == 1) {
      ExpandMatmul(node, builder);
    } else if (is_thin != 0) {
      ExpandWhereThin(node, is_thin, builder);
    } else {
      return false;
    }
    return true;
  });
}

void ExpandThinProducts(ir::Module& module) {
  ExpandNodes(module, ExpandIfThin);
}

void ExpandFlatProducts(ir::Module& module) {
  ExpandNodes(module, [](const Node& node, Builder& builder) {
    if (node.op != Op::kMatmul) return false;
    const Shape right = builder.TypeOf(node.operands[1]).shape;
    if (!ir::ProvablyAtMost(ir::Min(right.back(), right[right.size() - 2]),
                            kMostForSums)) {
      return false;
    }
    ExpandMatmul(node, builder);
    return true;
  });
}

}  // namespace ingot::passes
