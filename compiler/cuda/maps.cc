#include "compiler/cuda/maps.h"

#include <algorithm>
#include <bit>

#include "compiler/base/text.h"
#include "compiler/cuda/nest.h"

namespace ingot::cuda {
namespace {

using codegen::Graph;
using codegen::View;
using ir::Shape;
using ir::Size;
using ir::Value;

constexpr int64_t kLongestRowOfWarp = 1024;
constexpr int64_t kColumnsPerBlock = 4096;
constexpr int64_t kMostWorkInPart = 1 << 16;
// With more terms in a window, wide loads of them all would spill registers.
constexpr int kMostWideTerms = 16;

int64_t Most(const Size& size) { return ir::RangeOf(size).high; }

// The elements that a part computes: all of a value's, or one row's.
class Domain {
 public:
  Domain(Nest& nest, Shape whole, std::optional<int> row_axis,
         const RowBuffers& on_chip = {})
      : shape_(std::move(whole)), row_axis_(row_axis) {
    if (!row_axis) return;
    row_ = nest.BindRow(shape_[*row_axis], on_chip);
    shape_[*row_axis] = 1;
  }

  const Shape& shape() const { return shape_; }
  Index InValue(Index index) const {
    if (row_axis_) index[*row_axis_] = row_;
    return index;
  }

 private:
  Shape shape_;
  std::optional<int> row_axis_;
  Size row_;
};

// Evaluates once with a loop for each axis, to see how the kernel reads.
class Survey : public Nest {
 public:
  Survey(const Graph& graph, Value value, std::optional<int> row_axis)
      : Nest(graph) {
    const Domain domain(*this, graph.TypeOf(value).shape, row_axis);
    Index index;
    axes_ = {tree.root()};
    for (const Size& size : domain.shape()) {
      axes_.push_back(tree.Open(axes_.back(), size));
      index.push_back(size == 1 ? 0 : axes_.back()->variable);
      if (size != 1) last_variable_ = index.back();
    }
    Evaluate(value, domain.InValue(index));
  }

  int row_axes = 0;  // The leading axes on which reductions depend.
  int64_t longest_reduction = 0;
  int unrolled_terms = 0;
  // Whether neighbouring results of a reduction read neighbouring memory.
  bool reads_across = false;

 private:
  codegen::Scalar Compute(Value value, const Index& index) override {
    if (graph_.buffer[value] != codegen::kNoBuffer) {
      const Size offset = codegen::Offset(
          index, codegen::ContiguousStrides(graph_.TypeOf(value).shape));
      reads_across |= !IsOfAxis(tree.Spell(offset).scope) &&
                      HasUnitStride(offset, last_variable_);
    } else if (const ir::Node& node = *graph_.schedule.definition[value];
               IsLoopedReduction(graph_, node)) {
      NoteReduction(node, index);
    } else {
      unrolled_terms += schedule::UnrolledTerms(graph_.function, node);
    }
    return Nest::Compute(value, index);
  }

  bool IsOfAxis(Scope* scope) const {
    return std::ranges::count(axes_, scope) > 0;
  }

  void NoteReduction(const ir::Node& node, const Index& index) {
    Scope* scope = tree.root();
    for (const Size& size : index) {
      scope = codegen::LoopTree::Deeper(scope, tree.Spell(size).scope);
    }
    if (!IsOfAxis(scope)) return;
    Size count = 1;
    for (const Size& axis : node.sizes) {
      count = count * graph_.TypeOf(node.operands[0]).shape[axis.constant()];
    }
    row_axes = std::max(row_axes, scope->depth);
    longest_reduction = std::max(longest_reduction, Most(count));
  }

  std::vector<Scope*> axes_;
  Size last_variable_;
};

class MapWriter {
 public:
  MapWriter(const Graph& graph, Value value, const View& target,
            std::optional<int> row_axis, const RowBuffers& on_chip)
      : value_(value),
        dtype_(graph.TypeOf(value).dtype),
        target_(target),
        survey_(graph, value, row_axis),
        nest_(graph),
        domain_(nest_, graph.TypeOf(value).shape, row_axis, on_chip),
        count_(ir::Product(domain_.shape())) {
    // Loads are hoisted out of loops, so an empty result must run nothing.
    if (ir::RangeOf(count_).low < 1) {
      nest_.tree.AddIf(nest_.tree.root(), nest_.Spell(count_) + " == 0",
                       codegen::Return{});
    }
    const auto split = domain_.shape().begin() + survey_.row_axes;
    rows_ = {domain_.shape().begin(), split};
    columns_ = {split, domain_.shape().end()};
  }

  bool FitsBlock() const {
    return Most(count_) <= kMostWorkInPart &&
           survey_.longest_reduction <=
               kMostWorkInPart / std::max<int64_t>(Most(ir::Product(rows_)), 1);
  }

  // Returns the blocks that the work can use.
  Size Write() {
    const int group = ChooseGroup();
    return group == 1 ? WriteElements() : WriteRows(group);
  }

  Part Finish() { return nest_.Finish(); }

 private:
  // How many threads share a row. With 1, each element has its own thread.
  int ChooseGroup() const {
    const int64_t reduced = survey_.longest_reduction;
    const int64_t columns = Most(ir::Product(columns_));
    if (reduced <= 1 ||
        (columns == 1 && (reduced < kWarp || survey_.reads_across))) {
      return 1;
    }
    const int64_t length = std::max(reduced, columns);
    if (length > kLongestRowOfWarp) return kThreads;
    return static_cast<int>(
        std::min<uint64_t>(std::bit_ceil<uint64_t>(length), kWarp));
  }

  void Compute(const Span& span, const Index& place) {
    const Index index = domain_.InValue(place);
    const std::string value = nest_.Evaluate(value_, index).text;
    nest_.CloseInner(span, nest_.Store(span, target_, dtype_, index, value));
    nest_.tree.Close(span.outer);
  }

  Size WriteElements() {
    int width = DTypeBytes(dtype_) <= 2 ? 2 * kWide : kWide;
    if (!IsMultiple(count_, width) && IsMultiple(count_, kWide)) width = kWide;
    if (Most(count_) <= kThreads * kWide || survey_.longest_reduction > 1 ||
        survey_.unrolled_terms > kMostWideTerms) {
      width = 1;
    }
    const std::string first = "block * kThreads + thread";
    Scope* const root = nest_.tree.root();
    const Span span =
        nest_.OpenSpan(root, count_, first, "blocks * kThreads", width);
    Compute(span, codegen::Unflatten(span.position, domain_.shape()));
    if (!IsMultiple(count_, width)) {
      const Span rest = nest_.OpenSpan(
          root, count_,
          Cat(nest_.Spell(ir::FloorDiv(count_, width) * width), " + ", first),
          Cat(width), 1);
      Compute(rest, codegen::Unflatten(rest.position, domain_.shape()));
    }
    return BlocksFor(count_, kThreads * width);
  }

  // A group past the last row repeats that row, but stores nothing.
  Size WriteRows(int group) {
    const Size columns = ir::Product(columns_);
    // Blocks share a long row if each can afford to repeat its reductions.
    const Size shares = survey_.longest_reduction <= kLongestRowOfWarp &&
                                Most(columns) > kColumnsPerBlock
                            ? ir::CeilDiv(columns, kColumnsPerBlock)
                            : 1;
    const Size items = ir::Product(rows_) * shares;
    const int64_t groups = kThreads / group;
    Scope* const loop =
        nest_.OpenStrided(nest_.tree.root(), items, Cat("block * ", groups),
                          Cat("blocks * ", groups));
    const std::string own =
        Cat(nest_.Spell(loop->variable), " + thread / ", group);
    const Size item = nest_.Bind(loop, own, items);
    nest_.ShareReductions(loop, group);
    const Span span = nest_.OpenSpan(
        loop, columns,
        Cat(own, " < ", nest_.Spell(items), " ? (",
            nest_.Spell(ir::Mod(item, shares)), ") * ", group, " + thread % ",
            group, " : ", nest_.Spell(columns)),
        nest_.Spell(shares * group),
        IsMultiple(columns, kWide) && Most(columns) >= kWide * group ? kWide
                                                                     : 1);
    Compute(span, Joined(codegen::Unflatten(ir::FloorDiv(item, shares), rows_),
                         codegen::Unflatten(span.position, columns_)));
    nest_.tree.Close(loop);
    return BlocksFor(items, groups);
  }

  Value value_;
  DType dtype_;
  const View& target_;
  Survey survey_;
  Nest nest_;
  Domain domain_;
  Size count_;
  Shape rows_;
  Shape columns_;
};

constexpr std::string_view kCopy =
    R"(  const idx first = block * kThreads + thread;
  for (idx i = first; i < bytes / 16; i += blocks * kThreads) {
    store_wide((u32*)to + 4 * i, load_wide((const u32*)from + 4 * i));
  }
  if (first < bytes % 16) to[bytes - 1 - first] = from[bytes - 1 - first];
)";

}  // namespace

Part MapLaunch(const Graph& graph, Value value, const View& target) {
  MapWriter writer(graph, value, target, std::nullopt, {});
  const Size blocks = writer.Write();
  Part part = writer.Finish();
  part.blocks = blocks;
  part.map_target = target;
  return part;
}

std::optional<Part> MapPart(const Graph& graph, Value value, const View& target,
                            std::optional<int> row_axis,
                            const RowBuffers& on_chip) {
  MapWriter writer(graph, value, target, row_axis, on_chip);
  if (!writer.FitsBlock()) return std::nullopt;
  writer.Write();
  return writer.Finish();
}

Part CopyLaunch(int target, int source, const Size& bytes) {
  return {.name = "copy",
          .parameters = {{"u8", "to", /*is_pointer=*/true},
                         {"const u8", "from", /*is_pointer=*/true},
                         {"idx", "bytes"}},
          .arguments = {codegen::Address{target, 0},
                        codegen::Address{source, 0}, bytes},
          .text = std::string(kCopy),
          .needs_wide_indices = Most(bytes) > kMostNarrowIndex,
          .blocks = BlocksFor(bytes, 16 * kThreads),
          .map_target = View{target}};
}

}  // namespace ingot::cuda
