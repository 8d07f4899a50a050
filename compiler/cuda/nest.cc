#include "compiler/cuda/nest.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "compiler/base/text.h"
#include "compiler/codegen/scalar_ops.h"

namespace ingot::cuda {
namespace {

using codegen::Assignment;
using codegen::Call;
using codegen::Declaration;
using codegen::Scalar;
using ir::AtomKind;
using ir::Size;

}  // namespace

bool IsMultiple(const Size& size, int64_t factor) {
  return size.constant() % factor == 0 &&
         std::ranges::all_of(size.terms(), [&](const ir::Term& term) {
           return term.coefficient % factor == 0;
         });
}

Index Joined(Index first, const Index& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool HasUnitStride(const Size& offset, const Size& variable) {
  return std::ranges::any_of(offset.terms(), [&](const ir::Term& term) {
    if (term.coefficient != 1 || term.factors.size() != 1) return false;
    const ir::Atom& atom = *term.factors[0];
    if (atom.is_variable()) return Size(term.factors[0]) == variable;
    return atom.kind != AtomKind::kFloorDiv &&
           (HasUnitStride(atom.left, variable) ||
            HasUnitStride(atom.right, variable));
  });
}

bool IsLoopedReduction(const codegen::Graph& graph, const ir::Node& node) {
  return node.kind() == ir::OpKind::kReduction &&
         schedule::UnrolledTerms(graph.function, node) == 0;
}

void Nest::NoteReach(const Size& size) {
  const ir::Interval range = ir::RangeOf(size);
  needs_wide_indices_ |=
      range.high > kMostNarrowIndex || range.low < -kMostNarrowIndex;
}

std::string Nest::Spell(const Size& size) {
  NoteReach(size);
  return tree.Spell(size).text;
}

Size Nest::Bind(Scope* scope, const std::string& expression,
                const Size& extent) {
  NoteReach(extent);
  return tree.DefineIndex({expression, scope}, extent);
}

Size Nest::BindRow(const Size& rows, RowBuffers buffers) {
  row_buffers_ = std::move(buffers);
  may_prefetch_ = true;
  return row_ = Bind(tree.root(), "row", rows);
}

Scope* Nest::OpenStrided(Scope* parent, const Size& count,
                         const std::string& first, const std::string& step) {
  const std::string end = Spell(count);
  Scope* loop = tree.Open(parent, count, first, end);
  loop->loop().step = step;
  loop->vectorize = false;
  return loop;
}

Scope* Nest::OpenLanes(Scope* parent, int width) {
  Scope* loop = OpenStrided(parent, width, "0", "1");
  loop->loop().hint = codegen::Hint::kUnroll;
  lanes_[loop->variable.AsAtom()->id] = {loop, width};
  return loop;
}

Span Nest::OpenSpan(Scope* parent, const Size& count, const std::string& first,
                    const std::string& step, int width) {
  NoteReach(count);
  Scope* outer = OpenStrided(parent, ir::FloorDiv(count, width), first, step);
  if (width == 1) return {outer, outer, outer->variable};
  Scope* inner = OpenLanes(outer, width);
  return {outer, inner, outer->variable * width + inner->variable};
}

Span Nest::OpenNeighbours(Scope* scope, const std::string& first,
                          const Size& extent, int width) {
  Scope* inner = OpenLanes(scope, width);
  if (!IsMultiple(extent, width)) {
    return {scope, inner,
            Bind(inner, Cat(first, " + ", Spell(inner->variable)), extent)};
  }
  const Size group = Bind(
      scope, Cat("(", first, " >> ", std::countr_zero<unsigned>(width), ")"),
      ir::FloorDiv(extent, width));
  return {scope, inner, group * width + inner->variable};
}

std::optional<std::string> Nest::Locate(ir::Value value, Index index) {
  std::vector<Size> conditions;
  for (;; value = graph_.schedule.definition[value]->operands[0]) {
    for (Size& size : index) size = LiftLanes(size);
    NoteExtents(value);
    if (graph_.buffer[value] != codegen::kNoBuffer) break;
    const ir::Node& node = *graph_.schedule.definition[value];
    for (const Size& size : node.sizes) NoteReach(size);
    if (node.kind() == ir::OpKind::kMovement) {
      index = codegen::SourceIndex(graph_.function, node, index);
      continue;
    }
    if (node.op != ir::Op::kPad || node.text != "0") return std::nullopt;
    Size& position = index[node.Literal(0)];
    const Size wanted = position - node.sizes[1];
    const Size& extent = graph_.TypeOf(node.operands[0]).shape[node.Literal(0)];
    position = ir::Max(ir::Min(wanted, extent - 1), 0);
    conditions.push_back(ir::Apply(AtomKind::kEq, wanted, position));
  }
  const ir::Type& type = graph_.TypeOf(value);
  const auto split =
      SplitLane(codegen::Offset(index, codegen::ContiguousStrides(type.shape)));
  if (!split) return std::nullopt;
  const auto varies = [&](const Scalar& scalar) {
    return scalar.scope->depth >= split->second.scope->depth;
  };
  const Scalar first =
      tree.Element(graph_.buffer[value], type.dtype, split->first);
  if (varies(first)) return std::nullopt;
  std::string is_inside = "true";
  for (const Size& condition : conditions) {
    const Scalar holds = tree.Spell(condition);
    if (varies(holds)) return std::nullopt;
    is_inside += Cat(" && ", holds.text);
  }
  return Cat("&", first.text, ", ", is_inside);
}

std::optional<std::pair<Size, Nest::Lanes>> Nest::SplitLane(
    const Size& size) const {
  for (const ir::Term& term : size.terms()) {
    const ir::Atom& atom = *term.factors[0];
    if (!atom.is_variable() || !lanes_.contains(atom.id)) continue;
    const Lanes& lanes = lanes_.at(atom.id);
    const Size rest = size - lanes.scope->variable;
    if (IsMultiple(rest, lanes.width) && !ir::ContainsVariable(rest, atom.id)) {
      return std::pair(rest, lanes);
    }
  }
  return std::nullopt;
}

// A divisor that is a multiple of the lanes never parts them.
Size Nest::LiftLanes(const Size& size) const {
  return ir::Rewrite(size, [&](const ir::Atom& atom) -> std::optional<Size> {
    const bool divides =
        atom.kind == AtomKind::kFloorDiv || atom.kind == AtomKind::kMod;
    const auto split = divides ? SplitLane(atom.left) : std::nullopt;
    if (!split || !IsMultiple(atom.right, split->second.width) ||
        ir::RangeOf(atom.right).low < 0) {
      return std::nullopt;
    }
    const auto& [rest, lanes] = *split;
    const Size whole = ir::Apply(atom.kind, ir::FloorDiv(rest, lanes.width),
                                 ir::FloorDiv(atom.right, lanes.width));
    if (atom.kind == AtomKind::kFloorDiv) return whole;
    return whole * lanes.width + lanes.scope->variable;
  });
}

void Nest::NoteExtents(ir::Value value) {
  const ir::Type& type = graph_.TypeOf(value);
  for (const Size& size : type.shape) NoteReach(size);
  NoteReach(type.Elements());
}

Scalar Nest::Compute(ir::Value value, const Index& given) {
  Index index;
  for (const Size& size : given) index.push_back(LiftLanes(size));
  NoteExtents(value);
  if (graph_.buffer[value] != codegen::kNoBuffer) return Load(value, index);
  const ir::Node& node = *graph_.schedule.definition[value];
  for (const Size& size : node.sizes) NoteReach(size);
  if (IsLoopedReduction(graph_, node)) {
    if (auto reduced = ReduceTogether(node, index)) return *reduced;
    reduces_alone_ = true;
  }
  return Evaluator::Compute(value, index);
}

Size Nest::OffsetIn(const codegen::View& view, const Index& index) const {
  const Size offset = view.offset + codegen::Offset(index, view.strides);
  const auto row = row_buffers_.find(view.buffer);
  return row == row_buffers_.end() ? offset : offset - row_ * row->second;
}

// A step is too short to hide the wait for its input.
void Nest::PrefetchForNextStep(int buffer, const ir::Type& type,
                               const Size& offset) {
  constexpr int64_t kNearBytes = 32;
  const Size next =
      ir::Rewrite(offset, [](const ir::Atom& atom) -> std::optional<Size> {
        if (atom.kind != AtomKind::kIndex || atom.id >= codegen::kFirstLocalId)
          return std::nullopt;
        return Size::Index(atom.id, atom.left) + 1;
      });
  const Size stride = (next - offset) * DTypeBytes(type.dtype);
  if (stride.is_constant() && std::abs(stride.constant()) < kNearBytes) return;
  may_prefetch_ = false;  // A second would wait for the first.
  // If there is no such step, or it reads nothing, the offset may be out of
  // bounds.
  const Size inside =
      Bind(tree.Spell(next).scope, Spell(next), type.Elements());
  const Scalar element = tree.Element(buffer, type.dtype, inside);
  tree.Add(element.scope, Call{"prefetch", {"&" + element.text}});
}

// Buffers are aligned to 16 bytes, and every lane reads its element.
Scalar Nest::Load(ir::Value value, const Index& index) {
  const ir::Type& type = graph_.TypeOf(value);
  const int buffer = graph_.buffer[value];
  const Size offset =
      OffsetIn({buffer, 0, codegen::ContiguousStrides(type.shape)}, index);
  // What a loop writes is not there yet.
  if (may_prefetch_ && !graph_.schedule.region[value]->index &&
      !row_buffers_.contains(buffer))
    PrefetchForNextStep(buffer, type, offset);
  const auto split = SplitLane(offset);
  Scalar first =
      tree.Element(buffer, type.dtype, split ? split->first : offset);
  if (!split || first.scope->depth >= split->second.scope->depth) {
    first = tree.Element(buffer, type.dtype, offset);
    return tree.Define(first.scope, codegen::ScalarType(type.dtype),
                       {first.text});
  }
  const Lanes& lanes = split->second;
  const std::string load =
      Cat("load_wide<", lanes.width, ">(&", first.text, ")");
  std::string& name = wide_loads_[{load, first.scope}];
  if (name.empty()) name = tree.Define(first.scope, "auto", {load}).text;
  return tree.Define(lanes.scope, codegen::ScalarType(type.dtype),
                     {Cat(name, ".at[", Spell(lanes.scope->variable), "]")});
}

std::optional<codegen::Action> Nest::Store(const Span& span,
                                           const codegen::View& target,
                                           DType dtype, const Index& given,
                                           const std::string& value) {
  Index index;
  for (const Size& size : given) index.push_back(LiftLanes(size));
  const Size offset = OffsetIn(target, index);
  NoteReach(target.offset);
  for (const Size& stride : target.strides) NoteReach(stride);
  needs_wide_indices_ |=
      ir::RangeOf(ir::UpperBound(offset)).high > kMostNarrowIndex;
  if (const auto split = SplitLane(offset);
      split && split->second.scope == span.inner) {
    const Scalar first = tree.Element(target.buffer, dtype, split->first);
    if (first.scope != span.inner) {
      const std::string name = tree.NewName('w');
      tree.Add(span.outer, Declaration{Cat("Wide<", codegen::MemoryType(dtype),
                                           ", ", split->second.width, ">"),
                                       {name}});
      tree.Add(span.inner,
               Assignment{Cat(name, ".at[", Spell(span.inner->variable), "]"),
                          {value}});
      return Call{"store_wide", {"&" + first.text, name}};
    }
  }
  tree.Add(
      span.inner,
      Assignment{tree.Element(target.buffer, dtype, offset).text, {value}});
  return std::nullopt;
}

void Nest::CloseInner(const Span& span, std::optional<codegen::Action> last) {
  CloseUpTo(span.inner, span.outer);
  if (last) tree.Add(span.outer, *std::move(last));
}

void Nest::ShareReductions(Scope* scope, int group) {
  shared_scope_ = scope;
  group_ = group;
}

// Every thread of the block passes through these scopes, so they may wait.
std::optional<Scalar> Nest::ReduceTogether(const ir::Node& node, Index index) {
  Scope* parent = tree.root();
  for (const Size& size : index) {
    parent = codegen::LoopTree::Deeper(parent, tree.Spell(size).scope);
  }
  if (group_ == 1 || (parent != shared_scope_ && parent != tree.root())) {
    return std::nullopt;
  }
  const ir::Type& source = graph_.TypeOf(node.operands[0]);
  ir::Shape reduced;
  for (const Size& axis : node.sizes) {
    reduced.push_back(source.shape[axis.constant()]);
  }
  const Size count = ir::Product(reduced);
  const int64_t each = ir::RangeOf(count).high / group_;
  const Span span =
      OpenSpan(parent, count, Cat("thread % ", group_), Cat(group_),
               IsMultiple(count, kWide) && each >= kWide ? kWide : 1);
  const Index place = codegen::Unflatten(span.position, reduced);
  for (size_t i = 0; i < place.size(); ++i) index[node.Literal(i)] = place[i];
  const std::string name = tree.NewName('a');
  tree.Add(parent,
           Declaration{Cat(node.Has(ir::kGivesIndex) ? "Shared" : "",
                           codegen::Accumulator(node.op, source.dtype, each)),
                       {name}});
  Accumulate(node, index, span.inner, name);
  CloseUpTo(span.inner, parent);
  tree.Add(parent, Call{Cat("share<", group_, ">"), {name}});
  return tree.Define(parent,
                     codegen::ScalarType(graph_.TypeOf(node.result()).dtype),
                     {name + ".Result()"});
}

Part Nest::Finish() {
  return {Summary(), tree.parameters(), tree.arguments(),
          tree.PrintStatements(), needs_wide_indices_};
}

}  // namespace ingot::cuda
