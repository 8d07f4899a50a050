#include "compiler/lower/spare_buffers.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/late_symbols.h"
#include "compiler/lower/late_sizes.h"

namespace ingot::lower {
namespace {

using codegen::kNoBuffer;
using ir::Node;
using ir::Op;
using ir::Region;
using ir::Value;

void CountStateReads(const Region& region, std::map<int, int>& counts) {
  for (const Node& node : region.nodes) {
    if (node.op == Op::kState) ++counts[node.Literal(0)];
    for (const Region& inner : node.regions) CountStateReads(inner, counts);
  }
}

}  // namespace

SpareBuffers::SpareBuffers(Writer& writer,
                           std::vector<int32_t> written_in_place,
                           bool saves_state)
    : writer_(writer),
      function_(writer.graph().function),
      schedule_(writer.graph().schedule),
      written_in_place_(std::move(written_in_place)),
      saves_state_(saves_state) {
  CountStateReads(function_.body, state_reads_);
  for (int i = 0; i < std::ssize(function_.body.nodes); ++i) {
    const Node& node = function_.body.nodes[i];
    if (node.op == Op::kSetState) {
      written_states_.insert(node.Literal(0));
    } else if (ir::HasEffects(node)) {
      last_failure_ = i;
    }
  }
}

bool SpareBuffers::MayGrow() const {
  return top_position_ <= last_failure_ && !writer_.is_fusing();
}

int SpareBuffers::Find(Value value, Site site) {
  value = writer_.BeneathReshapes(value);
  const int buffer = writer_.BufferOf(value);
  if (lent_.contains({value, site.region}))
    return IsReadAfter(buffer, site) ? kNoBuffer : buffer;
  const bool owns_buffer =
      schedule_.stored[value] || schedule_.definition[value]->op == Op::kState;
  if (!owns_buffer || schedule_.region[value] != site.region ||
      schedule_.last_read[value] != site.position) {
    return kNoBuffer;
  }
  const Buffer& candidate = writer_.procedure().buffers[buffer];
  if (candidate.kind == BufferKind::kScratch || writer_.IsGrowable(buffer))
    return buffer;
  if (candidate.kind == BufferKind::kInput) {
    // Inside a loop, it was found to be spare when the loop took it.
    const bool is_spare =
        std::ranges::count(written_in_place_, candidate.number) > 0 &&
        (site.region != &function_.body || site.position > last_failure_);
    overwrites_input_ |= is_spare;
    return is_spare ? buffer : kNoBuffer;
  }
  // A call that fails must leave the state as it was, or put it back. Inside
  // a loop, the buffer was found to be spare when the loop took it.
  const bool is_spare_state =
      candidate.kind == BufferKind::kState &&
      (site.region == &function_.body
           ? (saves_state_ || IsSafeToWrite(value, site)) &&
                 state_reads_[candidate.number] == 1 &&
                 written_states_.contains(candidate.number)
           : schedule_.stored[value]);
  return is_spare_state ? buffer : kNoBuffer;
}

bool SpareBuffers::IsSafeToWrite(Value value, Site site) const {
  return site.position > last_failure_ ||
         (site.position == last_failure_ &&
          FailsOnlyBeforeWriting(site.node(), value));
}

bool SpareBuffers::FailsOnlyBeforeWriting(const Node& branch,
                                          Value value) const {
  if (branch.op != Op::kIf || !branch.binds.empty()) return false;
  const auto may_write = [&](const Node& node) {
    bool uses = false;
    ir::ForEachUse(node, [&](Value used) {
      const Node* definition = schedule_.definition[used];
      while (definition != nullptr && definition->op == Op::kReshape) {
        used = definition->operands[0];
        definition = schedule_.definition[used];
      }
      uses |= used == value;
    });
    return uses && (node.Has(ir::kOverwrites) || !node.regions.empty());
  };
  return std::ranges::all_of(branch.regions, [&](const Region& side) {
    const auto first = std::ranges::find_if(side.nodes, may_write);
    if (first == side.nodes.end()) return true;
    return std::none_of(first + 1, side.nodes.end(), ir::HasEffects) &&
           (!ir::HasEffects(*first) || FailsOnlyBeforeWriting(*first, value));
  });
}

int SpareBuffers::FindGrowable(Value value, Site site) {
  const bool grows = MayGrow() && writer_.IsGrowable(writer_.BufferOf(value));
  return grows ? Find(value, site) : kNoBuffer;
}

bool SpareBuffers::IsReadAfter(int buffer, Site site) const {
  std::vector<Value> later = site.region->results;
  for (const Node& node :
       site.region->nodes | std::views::drop(site.position + 1)) {
    ir::ForEachUse(node, [&](Value value) { later.push_back(value); });
  }
  return writer_.Reads(later, buffer, site.node().results);
}

int SpareBuffers::FindCarried(size_t slot, Site site, bool must_grow) {
  const Node& loop = site.node();
  const Value operand = loop.operands[slot];
  const int spare =
      must_grow ? FindGrowable(operand, site) : Find(operand, site);
  if (spare == kNoBuffer) return kNoBuffer;
  std::vector<Value> other_uses;
  ir::ForEachUse(loop, [&](Value value) { other_uses.push_back(value); });
  other_uses.erase(other_uses.begin() + static_cast<ptrdiff_t>(slot));
  return writer_.Reads(other_uses, spare) ? kNoBuffer : spare;
}

std::optional<Value> SpareBuffers::Original(Value value, const Region& side,
                                            bool may_grow) const {
  while (schedule_.region[value] == &side) {
    const Node& node = *schedule_.definition[value];
    const auto slot =
        std::ranges::find(node.results, value) - node.results.begin();
    if (!may_grow && ChangesSize(function_, node, value)) return std::nullopt;
    if (node.op == Op::kIf) {
      const auto original = [&](const Region& inner) {
        return Original(inner.results[slot], inner, may_grow);
      };
      std::optional<Value> inner = original(node.regions[0]);
      if (!inner) inner = original(node.regions[1]);
      if (!inner) return std::nullopt;
      value = *inner;
    } else if (node.Has(ir::kOverwrites) || node.op == Op::kLoop ||
               (may_grow && ir::IsAppend(function_, node))) {
      value = node.operands[slot];
    } else if (may_grow && node.op == Op::kWhile) {
      value = node.operands[slot + 1];
    } else {
      return std::nullopt;
    }
  }
  return value;
}

int SpareBuffers::Lend(size_t slot, Site site, const std::vector<int>& taken) {
  const Node& branch = site.node();
  for (const bool grows : {true, false}) {
    if (!grows && ChangesSize(function_, branch, branch.results[slot])) break;
    for (const Region& side : branch.regions) {
      const auto original = Original(side.results[slot], side, grows);
      if (!original) continue;
      const int spare =
          grows ? FindGrowable(*original, site) : Find(*original, site);
      if (spare == kNoBuffer || std::ranges::count(taken, spare) > 0) continue;
      for (const Region& each : branch.regions)
        lent_.emplace(writer_.BeneathReshapes(*original), &each);
      return spare;
    }
  }
  return kNoBuffer;
}

void SpareBuffers::EndLoans(const Region& side) {
  std::erase_if(lent_, [&](const auto& loan) { return loan.second == &side; });
}

}  // namespace ingot::lower
