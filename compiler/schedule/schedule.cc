#include "compiler/schedule/schedule.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/late_symbols.h"
#include "compiler/schedule/epilogues.h"
#include "compiler/schedule/expansions.h"
#include "compiler/schedule/siblings.h"
#include "compiler/schedule/twin_sums.h"

namespace ingot::schedule {
namespace {

using ir::Node;
using ir::Op;
using ir::OpKind;
using ir::Region;
using ir::Shape;
using ir::Value;

// These bound a kernel's size, and the recursion that emits it.
constexpr int kMaxDepth = 64;
constexpr int kMaxKernelNodes = 192;
// A kernel may compute one value at this many different indices.
constexpr size_t kMaxReads = 4;

// One way in which a kernel reads a value.
struct Read {
  int kernel = 0;
  // Equal for reads that reach the value through the same views.
  uint64_t path = 0;
  int depth = 0;
  // This many leading axes are indexed by the kernel's own leading axes.
  int aligned = 0;
  // Elements are read more than once.
  bool repeated = false;
  // Only reshapes lie between the value and contiguous memory, so the kernel
  // may take the value's shape as its own.
  bool sets_shape = false;
  // How often the kernel's text computes it, for the terms of a reduction.
  int copies = 1;
  // The kernel's inner loop runs along another axis than the value's last.
  bool transposed = false;
};

struct Reads {
  std::vector<Read> list;
  bool shared = false;  // By several kernels, or in too many ways.

  void Add(const Read& read) {
    if (!list.empty() && list[0].kernel != read.kernel) shared = true;
    const auto same = std::ranges::find(list, read.path, &Read::path);
    if (same != list.end() && same->kernel == read.kernel) {
      same->depth = std::max(same->depth, read.depth);
      same->aligned = std::min(same->aligned, read.aligned);
      same->repeated |= read.repeated;
      same->transposed |= read.transposed;
      same->copies = std::max(same->copies, read.copies);
      same->sets_shape &= read.sets_shape;
    } else if (list.size() < kMaxReads) {
      list.push_back(read);
    } else {
      shared = true;
      list[0].depth = std::max(list[0].depth, read.depth);
    }
  }
};

struct Kernel {
  int inner_axis = 0;
  int nodes = 0;
};

class Scheduler {
 public:
  Scheduler(const ir::Function& function, const Preferences& preferences)
      : function_(function),
        preferences_(preferences),
        reads_(function.types.size()),
        in_epilogue_(function.types.size()) {
    const size_t count = function.types.size();
    schedule_.definition.resize(count);
    schedule_.region.resize(count);
    schedule_.stored.resize(count);
    schedule_.product.resize(count);
    schedule_.runs_here.resize(count);
    schedule_.reads_sibling.resize(count);
    schedule_.expansion.resize(count);
    schedule_.twin.resize(count);
    schedule_.last_read.resize(count, -1);
  }

  Schedule Run() {
    Visit(function_.body);
    return std::move(schedule_);
  }

 private:
  const Shape& ShapeOf(Value value) const {
    return function_.types[value].shape;
  }

  // Regions go first, so that their reads of outer values are known in time.
  void Visit(const Region& region) {
    for (const Value value : region.parameters) {
      schedule_.region[value] = &region;
      schedule_.stored[value] = true;
    }
    for (const Node& node : region.nodes) {
      for (const Value value : node.results) {
        schedule_.region[value] = &region;
        schedule_.definition[value] = &node;
      }
      if (node.op == Op::kSum) summed_.insert(node.operands[0]);
      for (const Region& inner : node.regions) Visit(inner);
    }
    FindEpilogues(function_, region, preferences_, schedule_, in_epilogue_);
    FindExpansions(function_, region, schedule_);
    const int end = static_cast<int>(region.nodes.size());
    for (const Value result : region.results) {
      reads_[result].Add(StartKernel(ShapeOf(result), true));
      NoteRead(region, result, end);
    }
    for (int position = end; position-- > 0;) {
      const Node& node = region.nodes[position];
      if ((node.Has(ir::kOverwrites) || ir::IsAppend(function_, node)) &&
          schedule_.region[node.operands[0]] == &region) {
        overwritten_at_.try_emplace(node.operands[0], position);
      }
      int time = node.op == Op::kSetState ? end : position;
      if (!Decide(node) || IsExpansion(node))
        time = schedule_.last_read[node.result()];
      ir::ForEachUse(node, [&](Value value) { NoteRead(region, value, time); });
    }
    FindTwinSums(region, schedule_);
    if (preferences_.groups_products)
      GroupSiblings(function_, region, schedule_);
  }

  bool IsExpansion(const Node& node) const {
    return node.results.size() == 1 &&
           schedule_.product[node.result()] != nullptr &&
           schedule_.runs_here[node.result()].empty();
  }

  void NoteRead(const Region& region, Value value, int time) {
    if (schedule_.region[value] == &region) {
      schedule_.last_read[value] = std::max(schedule_.last_read[value], time);
    } else {
      // Computing it here would repeat the work in every iteration.
      reads_[value].shared = true;
    }
  }

  Read StartKernel(const Shape& shape, bool sets_shape) {
    kernels_.push_back({.inner_axis = InnerAxis(shape)});
    return {.kernel = static_cast<int>(kernels_.size() - 1),
            .aligned = static_cast<int>(shape.size()),
            .sets_shape = sets_shape};
  }

  // Returns whether the node runs at its own position.
  bool Decide(const Node& node) {
    if (!node.Has(ir::kFusible) && node.op != Op::kPanels) {
      const bool writes_part = node.op == Op::kConcat || node.op == Op::kUpdate;
      const bool reads_lines = node.op == Op::kScan || node.op == Op::kScatter;
      for (const Value operand : node.operands) {
        Read read = StartKernel(ShapeOf(operand), !writes_part && !reads_lines);
        if (reads_lines) read.aligned = -1;
        reads_[operand].Add(read);
      }
      if (node.Has(ir::kTakesEpilogue) && in_epilogue_[node.result()]) {
        return false;
      }
      for (const Value value : node.results) schedule_.stored[value] = true;
      return true;
    }
    const Value value = node.result();
    Reads reads = std::move(reads_[value]);
    if (schedule_.stored[value] ||
        (!in_epilogue_[value] && MustStore(node, reads))) {
      schedule_.stored[value] = true;
      reads = {{StartKernel(ShapeOf(value), true)}};
      if (schedule_.product[value] != nullptr || node.op == Op::kPanels) {
        reads.list[0].aligned = -1;
      }
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      Reads& operand = reads_[node.operands[i]];
      operand.shared |= reads.shared;
      for (const Read& read : reads.list) operand.Add(Through(node, i, read));
    }
    return schedule_.stored[value];
  }

  bool MustStore(const Node& node, const Reads& reads) {
    if (node.op == Op::kPanels) return true;
    if (node.kind() == OpKind::kLeaf) return false;
    if (std::ranges::any_of(
            reads.list, [](const Read& r) { return r.depth >= kMaxDepth; })) {
      return true;
    }
    // Left as a view, a slice would stop an update from working in place.
    if (node.op == Op::kSlice && OutlivesItsSource(node)) return true;
    if (node.kind() == OpKind::kMovement || node.op == Op::kPad) return false;
    // Its operand takes less memory, and is as quick to read.
    if (node.op == Op::kCast &&
        function_.types[node.result()].dtype == DType::kF64) {
      return false;
    }
    if (WidensWeights(node) ||
        (preferences_.widens_freely && ir::IsWidening(function_, node)))
      return false;
    if (reads.shared) return !IsDeviation(node);
    if (reads.list.empty()) return true;
    // Each of its terms would be a strided read of its own.
    if (reads.list[0].transposed && SumsShiftedViews(node)) return true;
    // A row of a table in panels is scattered, so it is best read only once.
    if (node.op == Op::kGather && reads.list.size() > 1 &&
        IsFrom(node.operands[0], Op::kDequantize)) {
      return true;
    }
    Kernel& kernel = kernels_[reads.list[0].kernel];
    const int terms = UnrolledTerms(function_, node);
    kernel.nodes += std::ranges::max(reads.list, {}, &Read::copies).copies *
                    std::max(terms, 1);
    if (kernel.nodes > kMaxKernelNodes || (terms > 0 && reads.list.size() > 1))
      return true;
    const Shape& shape = ShapeOf(node.result());
    return !std::ranges::all_of(reads.list, [&](const Read& read) {
      // Such a value is computed ahead of the inner loop, once for each row.
      const bool once_per_row =
          read.aligned >= kernel.inner_axis &&
          std::all_of(shape.begin() + read.aligned, shape.end(),
                      [](const ir::Size& size) { return size == 1; });
      if (node.kind() != OpKind::kReduction || terms > 0) {
        return !read.repeated || once_per_row;
      }
      return once_per_row && IsOverTrailingAxes(node);
    });
  }

  // From a mean. Its operand is in memory anyway, for the sum.
  bool IsDeviation(const Node& node) const {
    if (node.op != Op::kSub || !summed_.contains(node.operands[0]))
      return false;
    const Node* mean = schedule_.definition[node.operands[1]];
    return mean != nullptr && mean->op == Op::kBroadcast;
  }

  // As the overlapping results of a transposed convolution are.
  bool SumsShiftedViews(const Node& node) const {
    if (node.op != Op::kAdd) return false;
    const Node* term = schedule_.definition[node.operands[1]];
    while (term != nullptr && term->kind() == OpKind::kMovement)
      term = schedule_.definition[term->operands[0]];
    return term != nullptr && term->op == Op::kPad;
  }

  // Storing its result would undo what narrow weights are for.
  bool WidensWeights(const Node& node) const {
    if (!ir::IsWidening(function_, node)) return node.op == Op::kDequantize;
    return IsFrom(node.operands[0], Op::kWeight) ||
           IsFrom(node.operands[0], Op::kDequantize);
  }

  // Whether it is a view of such a node's result.
  bool IsFrom(Value value, Op op) const {
    const Node* source = schedule_.definition[value];
    while (source != nullptr && source->kind() == OpKind::kMovement)
      source = schedule_.definition[source->operands[0]];
    return source != nullptr && source->op == op;
  }

  bool OutlivesItsSource(const Node& slice) const {
    const Value source = slice.operands[0];
    const auto update = overwritten_at_.find(source);
    return update != overwritten_at_.end() &&
           schedule_.region[source] == schedule_.region[slice.result()] &&
           schedule_.last_read[slice.result()] > update->second;
  }

  bool IsOverTrailingAxes(const Node& reduction) const {
    const Shape& shape = ShapeOf(reduction.result());
    return !reduction.sizes.empty() &&
           std::all_of(shape.begin() + reduction.Literal(0), shape.end(),
                       [](const ir::Size& size) { return size == 1; });
  }

  // How the kernel reads operand `i`, given how it reads the node.
  Read Through(const Node& node, size_t i, Read read) {
    const Shape& source = ShapeOf(node.operands[i]);
    const Shape& result = ShapeOf(node.result());
    ++read.depth;
    if (node.op == Op::kReshape && read.sets_shape) {
      kernels_[read.kernel].inner_axis = InnerAxis(source);
      read.aligned = static_cast<int>(source.size());
      return read;
    }
    read.sets_shape = false;
    const bool is_index = node.op == Op::kGather && i == 1;
    if (node.kind() == OpKind::kElementwise || is_index) return read;

    // A reduction in a loop of its own runs once for each row, however read.
    if (node.kind() == OpKind::kReduction &&
        UnrolledTerms(function_, node) == 0) {
      read.path = 0;
    }
    constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
    read.path = (read.path + node.result() + 1) * kOddMultiplier;
    int kept = 0;
    if (node.op == Op::kReshape || node.op == Op::kBroadcast) {
      kept = static_cast<int>(std::ranges::mismatch(source, result).in1 -
                              source.begin());
    } else if (node.op == Op::kPermute) {
      while (kept < std::ssize(source) && node.Literal(kept) == kept) ++kept;
      read.transposed |= node.Literal(InnerAxis(result)) != InnerAxis(source);
    } else if (!node.sizes.empty()) {
      kept = node.Literal(0);
    }
    read.aligned = std::min(read.aligned, kept);
    if (node.kind() == OpKind::kReduction) {
      const int terms = UnrolledTerms(function_, node);
      read.copies *= std::max(terms, 1);
      read.repeated = false;
    } else if (node.op == Op::kBroadcast || node.op == Op::kWindow ||
               node.op == Op::kGather || node.op == Op::kDequantize) {
      read.repeated = true;
    }
    return read;
  }

  const ir::Function& function_;
  const Preferences preferences_;
  Schedule schedule_;
  std::vector<Reads> reads_;
  std::vector<bool> in_epilogue_;
  std::map<Value, int> overwritten_at_;
  std::set<Value> summed_;
  std::vector<Kernel> kernels_;
};

}  // namespace

Schedule MakeSchedule(const ir::Function& function,
                      const Preferences& preferences) {
  return Scheduler(function, preferences).Run();
}

bool HasStridedOrShortTerms(const ir::Function& function,
                            const Node& reduction) {
  constexpr int64_t kShortAxis = 7;
  const Shape& source = function.types[reduction.operands[0]].shape;
  const int last = reduction.Literal(reduction.sizes.size() - 1);
  return InnerAxis(function.types[reduction.result()].shape) > last ||
         (reduction.sizes.size() > 1 &&
          ir::ProvablyAtMost(source[last], kShortAxis));
}

int UnrolledTerms(const ir::Function& function, const ir::Node& node) {
  constexpr int64_t kMostTerms = 49;
  if (node.kind() != OpKind::kReduction || node.Has(ir::kGivesIndex) ||
      node.sizes.empty() || !HasStridedOrShortTerms(function, node))
    return 0;
  const Shape& source = function.types[node.operands[0]].shape;
  ir::Size terms = 1;
  for (const ir::Size& axis : node.sizes)
    terms = terms * source[axis.constant()];
  return terms.is_constant() && terms.constant() <= kMostTerms
             ? static_cast<int>(terms.constant())
             : 0;
}

int InnerAxis(const ir::Shape& shape) {
  int axis = std::max(static_cast<int>(shape.size()) - 1, 0);
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis;
}

}  // namespace ingot::schedule
