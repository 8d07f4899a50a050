#include "compiler/codegen/evaluator.h"

#include <algorithm>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/ir/type_rules.h"
#include "runtime/format/quantization.h"

namespace ingot::codegen {

using ir::Node;
using ir::Op;
using ir::OpKind;
using ir::Size;

namespace {

// Whether reading `value` along the axes from `first` to `last` walks evenly
// through all the memory behind it.
bool ReadsEvenly(const Graph& graph, ir::Value value, int first, int last,
                 int& budget) {
  if (graph.buffer[value] != kNoBuffer) return true;
  const Node& node = *graph.schedule.definition[value];
  if (--budget < 0) return false;
  if (node.op == Op::kFill) return true;
  if (node.op == Op::kBroadcast) {
    const ir::Shape& source = graph.TypeOf(node.operands[0]).shape;
    return std::all_of(source.begin() + first, source.begin() + last + 1,
                       [](const Size& size) { return size == 1; });
  }
  return node.kind() == OpKind::kElementwise &&
         std::ranges::all_of(node.operands, [&](ir::Value operand) {
           return ReadsEvenly(graph, operand, first, last, budget);
         });
}

// How many of a reduction's last axes share one loop, such as those of an
// image.
size_t JoinedAxes(const Graph& graph, const Node& reduction) {
  constexpr int kMostNodes = 32;
  const size_t count = reduction.sizes.size();
  size_t joined = std::min<size_t>(count, 1);
  for (; joined < count; ++joined) {
    const int first = reduction.Literal(count - joined - 1);
    const int last = reduction.Literal(count - 1);
    int budget = kMostNodes;
    if (first + joined != static_cast<size_t>(last) ||
        !ReadsEvenly(graph, reduction.operands[0], first, last, budget))
      break;
  }
  return joined;
}

// The axes of each loop that OpenReduction opens, from the outermost.
std::vector<std::vector<int>> LoopsOf(const Graph& graph,
                                      const Node& reduction) {
  const ir::Shape& shape = graph.TypeOf(reduction.operands[0]).shape;
  const size_t first_joined =
      reduction.sizes.size() - JoinedAxes(graph, reduction);
  std::vector<std::vector<int>> loops(1);
  for (size_t i = 0; i < reduction.sizes.size(); ++i) {
    if (shape[reduction.Literal(i)] != 1)
      loops.back().push_back(reduction.Literal(i));
    if (i < first_joined && !loops.back().empty()) loops.emplace_back();
  }
  if (loops.back().empty()) loops.pop_back();
  return loops;
}

ir::Shape ExtentsOf(const Graph& graph, const Node& reduction,
                    const std::vector<int>& axes) {
  ir::Shape extents;
  for (const int axis : axes)
    extents.push_back(graph.TypeOf(reduction.operands[0]).shape[axis]);
  return extents;
}

// Of the innermost of those loops.
Size LengthOfLoop(const Graph& graph, const Node& reduction) {
  const auto loops = LoopsOf(graph, reduction);
  return loops.empty() ? Size(1)
                       : ir::Product(ExtentsOf(graph, reduction, loops.back()));
}

// The `erf` of `1 + erf(x)`, as in GELU, which needs less precision near zero.
const Node* ErfBesideOne(const Graph& graph, const Node& sum) {
  if (sum.op != Op::kAdd || graph.TypeOf(sum.result()).dtype != DType::kF32)
    return nullptr;
  const Node* erf = nullptr;
  bool has_one = false;
  for (const ir::Value operand : sum.operands) {
    if (graph.buffer[operand] != kNoBuffer) return nullptr;
    const Node* term = graph.schedule.definition[operand];
    if (term->op == Op::kErf) erf = term;
    has_one |= term->op == Op::kFill && ir::ParseNumber(term->text) == 1;
  }
  return has_one ? erf : nullptr;
}

// Runs the loop `block` iterations at a time, and ends a block of the sums
// between.
void CloseInBlocks(LoopTree& tree, Scope* loop, const Size& length,
                   int64_t block, const std::vector<std::string>& sums) {
  const std::string end = tree.Spell(length).text;
  const std::string first = tree.NewName('b');
  Scope* blocks =
      tree.OpenBlock(loop->parent, For{"i64", first, "0", end, Cat(block)});
  loop->loop().from = first;
  loop->loop().to = Cat("index_min(", first, " + ", block, ", ", end, ")");
  Scope* const parent = std::exchange(loop->parent, blocks);
  tree.Close(loop);
  loop->parent = parent;
  for (const std::string& sum : sums) {
    tree.Add(blocks, Call{sum + ".EndBlock"});
  }
  tree.Close(blocks);
}

}  // namespace

Scalar Evaluator::Evaluate(ir::Value value, const Index& index) {
  if (const auto found = assumed_.find(value); found != assumed_.end()) {
    return found->second;
  }
  std::pair key(value, index);
  if (const auto found = known_.find(key); found != known_.end()) {
    return found->second;
  }
  Scalar scalar = Compute(value, index);
  known_.emplace(std::move(key), scalar);
  return scalar;
}

Scalar Evaluator::Compute(ir::Value value, const Index& index) {
  const ir::Type& type = graph_.TypeOf(value);
  if (graph_.buffer[value] != kNoBuffer) {
    const Scalar element =
        tree_.Element(graph_.buffer[value], type.dtype,
                      Offset(index, ContiguousStrides(type.shape)));
    return tree_.Define(element.scope, ScalarType(type.dtype), {element.text});
  }
  const Node& node = *graph_.schedule.definition[value];
  if (node.op == Op::kFill) {
    return {Literal(type.dtype, node.text), tree_.root()};
  }
  if (node.op == Op::kSize || node.op == Op::kIota) {
    const Scalar size =
        tree_.Spell(node.op == Op::kSize ? node.sizes[0] : index[0]);
    return tree_.Define(size.scope, "i64", {size.text});
  }
  if (node.kind() == OpKind::kMovement || node.op == Op::kPanels) {
    if (node.op == Op::kPanels) Note(node);
    return Evaluate(node.operands[0],
                    SourceIndex(graph_.function, node, index));
  }
  if (node.op == Op::kGather) {
    Note(node);
    const int axis = node.Literal(0);
    Index source = index;
    source[axis] =
        tree_.DefineIndex(Evaluate(node.operands[1], index),
                          graph_.TypeOf(node.operands[0]).shape[axis]);
    return Evaluate(node.operands[0], source);
  }
  if (node.op == Op::kPad) return ComputePad(node, index);
  if (node.op == Op::kDequantize) return ComputeDequantize(node, index);
  if (node.kind() == OpKind::kElementwise)
    return ComputeElementwise(node, index);
  if (node.kind() == OpKind::kReduction) return ComputeReduction(node, index);
  throw InternalError(Cat(ir::Info(node.op).name, " is read before it runs"));
}

Scalar Evaluator::ComputePad(const Node& node, Index index) {
  const ir::Type& type = graph_.TypeOf(node.operands[0]);
  const int axis = node.Literal(0);
  const Size wanted = index[axis] - node.sizes[1];
  index[axis] = ir::Max(ir::Min(wanted, type.shape[axis] - 1), 0);
  const Scalar nearest = Evaluate(node.operands[0], index);
  const Scalar inside =
      tree_.Spell(ir::Apply(ir::AtomKind::kEq, wanted, index[axis]));
  return tree_.Define(LoopTree::Deeper(nearest.scope, inside.scope),
                      ScalarType(type.dtype),
                      {Cat(inside.text, " ? ", nearest.text, " : ",
                           Literal(type.dtype, node.text))});
}

Scalar Evaluator::ComputeDequantize(const Node& node, const Index& index) {
  const Size& k = index[0];
  const bool is_int4 = graph_.TypeOf(node.operands[0]).dtype == DType::kI32;
  Scalar code =
      Evaluate(node.operands[0],
               {is_int4 ? ir::FloorDiv(k, format::kInt4Word) : k, index[1]});
  Scalar scale = Evaluate(
      node.operands[1],
      {is_int4 ? ir::FloorDiv(k, format::kInt4Group) : Size(0), index[1]});
  if (is_int4) {
    const Scalar above = tree_.Spell(28 - ir::Mod(k, format::kInt4Word) * 4);
    code = {Cat("((i32)((u32)", code.text, " << (", above.text, ")) >> 28)"),
            LoopTree::Deeper(code.scope, above.scope)};
    scale.text = Cat("from_bf16(", scale.text, ")");
  }
  Note(node);
  const DType to = graph_.TypeOf(node.result()).dtype;
  return tree_.Define(
      LoopTree::Deeper(code.scope, scale.scope), ScalarType(to),
      Elementwise(Op::kCast, DType::kF32, to,
                  {Cat("((f32)", code.text, " * ", scale.text, ")")}));
}

Scalar Evaluator::ComputeElementwise(const Node& node, const Index& index) {
  if (const Node* erf = ErfBesideOne(graph_, node)) {
    const Scalar x = Evaluate(erf->operands[0], index);
    Note(*erf);
    Note(node);
    return tree_.Define(
        x.scope, "f32",
        {Cat("one_plus_erf_f32(", x.text, ")"), Cost::kPolynomial});
  }
  Scope* scope = tree_.root();
  std::vector<std::string> operands;
  for (const ir::Value operand : node.operands) {
    Scalar scalar = Evaluate(operand, index);
    scope = LoopTree::Deeper(scope, scalar.scope);
    operands.push_back(std::move(scalar.text));
  }
  Note(node);
  const DType from = graph_.TypeOf(node.operands.back()).dtype;
  const DType to = graph_.TypeOf(node.result()).dtype;
  return tree_.Define(scope, ScalarType(to),
                      Elementwise(node.op, from, to, operands));
}

Scalar Evaluator::ComputeTermByTerm(const Node& node, Index index, int terms) {
  const ir::Shape& shape = graph_.TypeOf(node.operands[0]).shape;
  Scope* scope = tree_.root();
  std::vector<std::string> values;
  for (int term = 0; term < terms; ++term) {
    int64_t rest = term;
    for (size_t i = node.sizes.size(); i-- > 0;) {
      const int64_t extent = shape[node.Literal(i)].constant();
      index[node.Literal(i)] = rest % extent;
      rest /= extent;
    }
    Scalar value = Evaluate(node.operands[0], index);
    scope = LoopTree::Deeper(scope, value.scope);
    values.push_back(std::move(value.text));
  }
  Note(node);
  if (node.op == Op::kAmax || node.op == Op::kAmin) {
    // The vector runs across results, so plain comparisons will do.
    const DType dtype = graph_.TypeOf(node.result()).dtype;
    const Op pick = node.op == Op::kAmax ? Op::kMax : Op::kMin;
    Scalar best = {values[0], scope};
    for (size_t i = 1; i < values.size(); ++i) {
      best =
          tree_.Define(scope, ScalarType(dtype),
                       Elementwise(pick, dtype, dtype, {best.text, values[i]}));
    }
    return best;
  }
  const std::string accumulator = tree_.NewName('a');
  tree_.Add(scope, Declaration{AccumulatorOf(node), {accumulator}});
  for (const std::string& value : values)
    tree_.Add(scope, Call{accumulator + ".Add", {value}});
  return tree_.Define(scope, ScalarType(graph_.TypeOf(node.result()).dtype),
                      {accumulator + ".Result()"});
}

Scalar Evaluator::ComputeReduction(const Node& node, const Index& index) {
  if (const int terms = schedule::UnrolledTerms(graph_.function, node))
    return ComputeTermByTerm(node, index, terms);
  Scope* parent = tree_.root();
  for (const Size& size : index) {
    parent = LoopTree::Deeper(parent, tree_.Spell(size).scope);
  }
  Index term = index;
  Scope* loop = OpenReduction(node, parent, term);
  // Of twins, the sum of squares comes second, as its terms come later.
  std::vector<const Node*> nodes = {&node};
  if (const Node* twin = graph_.schedule.twin[node.result()]) {
    const Node* square = graph_.schedule.definition[twin->operands[0]];
    const bool is_second = square != nullptr && square->op == Op::kMul &&
                           square->operands[0] == node.operands[0];
    nodes.insert(is_second ? nodes.end() : nodes.begin(), twin);
  }
  std::vector<std::string> names = {tree_.NewName('a')};
  // With one term there is no loop, so the declaration must come first.
  const bool has_loop = loop != parent;
  if (!has_loop) {
    nodes = {&node};
    Evaluate(node.operands[0],
             term);  // Other reductions end before this starts.
    tree_.Add(parent, Declaration{AccumulatorOf(node), names});
  }
  Accumulate(*nodes[0], term, loop, names[0]);
  if (nodes.size() > 1) {
    names.push_back(tree_.NewName('a'));
    tree_.Add(loop, Call{names[1] + ".AddSquare",
                         {Evaluate(nodes[0]->operands[0], term).text}});
  }

  const ir::Type& source = graph_.TypeOf(node.operands[0]);
  const int lanes = has_loop ? SpreadOverLanes(node, *loop) : 1;
  const int64_t block = lanes * kLongestSingleSum;
  const bool in_blocks =
      lanes > 1 && source.dtype == DType::kF32 && MostTerms(node) > block;
  const std::string type =
      in_blocks ? "SumOfBlocks"
                : Accumulator(node.op, source.dtype, MostTerms(node), lanes);
  if (has_loop) tree_.Add(parent, Declaration{type, names});
  if (in_blocks) {
    CloseInBlocks(tree_, loop, LengthOfLoop(graph_, node), block, names);
    loop = loop->parent;
  }
  CloseUpTo(loop, parent);
  const std::string result = ScalarType(graph_.TypeOf(node.result()).dtype);
  for (size_t i = 0; i < nodes.size(); ++i) {
    known_[{nodes[i]->result(), index}] =
        tree_.Define(parent, result, {names[i] + ".Result()"});
  }
  return known_.at({node.result(), index});
}

int Evaluator::SpreadOverLanes(const Node& node, Scope& loop) const {
  constexpr int kFewestLanes = 8;
  constexpr int kLanesOfLongSum = 32;
  if (node.op != Op::kSum || !loop.vectorize) return 1;
  const ir::Type& type = graph_.TypeOf(node.operands[0]);
  const Size length = LengthOfLoop(graph_, node);
  const int64_t terms = MostTerms(node);
  // So many lanes would leave much of a short or ragged row to scalar code.
  if (type.dtype == DType::kF32 && !loop.ragged && length == terms &&
      terms > kFewestLanes * kLongestSingleSum &&
      terms <= kLanesOfLongSum * kLongestSingleSum) {
    loop.is_long_sum = true;
    return kLanesOfLongSum;
  }
  return ir::ProvablyAtMost(length, kFewestLanes) ? 1 : kFewestLanes;
}

Scope* Evaluator::OpenReduction(const Node& node, Scope* parent, Index& index) {
  for (const Size& axis : node.sizes) index[axis.constant()] = 0;
  for (const std::vector<int>& axes : LoopsOf(graph_, node)) {
    const ir::Shape extents = ExtentsOf(graph_, node, axes);
    parent = tree_.Open(parent, ir::Product(extents));
    const Index places = Unflatten(parent->variable, extents);
    for (size_t i = 0; i < axes.size(); ++i) index[axes[i]] = places[i];
    if (node.Has(ir::kGivesIndex)) parent->vectorize = false;
  }
  return parent;
}

void Evaluator::CloseUpTo(Scope* loop, const Scope* parent) {
  for (; loop != parent; loop = loop->parent) tree_.Close(loop);
}

int64_t Evaluator::MostTerms(const Node& node) const {
  const ir::Type& type = graph_.TypeOf(node.operands[0]);
  Size count = 1;
  for (const Size& axis : node.sizes) {
    count = count * type.shape[axis.constant()];
  }
  return ir::RangeOf(count).high;
}

std::string Evaluator::AccumulatorOf(const Node& node) const {
  return Accumulator(node.op, graph_.TypeOf(node.operands[0]).dtype,
                     MostTerms(node));
}

void Evaluator::Accumulate(const Node& node, const Index& index, Scope* scope,
                           const std::string& accumulator) {
  Call add{accumulator + ".Add", {Evaluate(node.operands[0], index).text}};
  if (node.Has(ir::kGivesIndex)) {
    add.arguments.push_back(tree_.Spell(index[node.Literal(0)]).text);
  }
  Note(node);
  tree_.Add(scope, std::move(add));
}

void Evaluator::Note(const Node& node) {
  constexpr size_t kMostNames = 6;
  const std::string name(ir::Info(node.op).name);
  if (operators_.size() < kMostNames &&
      std::ranges::count(operators_, name) == 0) {
    operators_.push_back(name);
  }
}

std::string Evaluator::Summary() const {
  return operators_.empty() ? "copy" : Join(operators_, "_");
}

}  // namespace ingot::codegen
