#include "compiler/lower/lower.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "compiler/codegen/indexing.h"
#include "compiler/lower/state_saves.h"
#include "compiler/lower/writer.h"

namespace ingot::lower {
namespace {

using codegen::kNoBuffer;
using codegen::View;
using ir::Node;
using ir::Op;
using ir::Region;
using ir::Value;

bool MayFail(const Node& node) {
  return node.op != Op::kSetState && ir::HasEffects(node);
}

bool HasWhile(const Region& region) {
  return std::ranges::any_of(region.nodes, [](const Node& node) {
    return node.op == Op::kWhile || std::ranges::any_of(node.regions, HasWhile);
  });
}

bool IsFixed(const Node& node) {
  return node.op == Op::kWeight || node.op == Op::kScales ||
         node.op == Op::kDerived;
}

void CountStateReads(const Region& region, std::map<int, int>& counts) {
  for (const Node& node : region.nodes) {
    if (node.op == Op::kState) ++counts[node.Literal(0)];
    for (const Region& inner : node.regions) CountStateReads(inner, counts);
  }
}

class Lowerer {
 public:
  Lowerer(const ir::Function& function, const Target& target,
          const EmitterFactory& new_emitter, KernelTable& kernels,
          const std::vector<int32_t>& written_inputs)
      : function_(function),
        schedule_(schedule::MakeSchedule(
            function, {.widens_freely = target.WidensFreely(),
                       .groups_products = target.GroupsProducts()})),
        writer_(function, schedule_, new_emitter, kernels),
        waits_for_checks_(!target.SharesHostMemory()),
        saves_state_(target.SharesHostMemory()) {
    // A call that writes them cannot be cancelled, so it must be sure to end.
    if (!target.SharesHostMemory() && !HasWhile(function.body))
      written_in_place_ = written_inputs;
  }

  Procedure Run() {
    const Region& body = function_.body;
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      const Value input = body.parameters[i];
      writer_.Place(input,
                    writer_.NewBuffer(TypeOf(input), BufferKind::kInput, i));
    }
    writer_.procedure().late_symbols = function_.late_symbols;
    CountStateReads(body, state_reads_);
    for (int i = 0; i < std::ssize(body.nodes); ++i) {
      const Node& node = body.nodes[i];
      if (MayFail(node)) last_failure_ = i;
      if (node.op == Op::kSetState)
        new_states_[node.Literal(0)] = node.operands[0];
    }
    LowerNodes(body);
    WriteOutputs();
    std::vector<Value> values;
    std::vector<int> states;
    for (const auto& [number, value] : new_states_) {
      values.push_back(value);
      states.push_back(StateBuffer(number, TypeOf(value)));
    }
    if (std::exchange(saves_state_, false) && !state_buffers_.empty())
      writer_.Append({CommitState{}});
    Assign(states, values);
    Steps& steps = writer_.procedure().steps;
    if (overwrites_input_) steps.insert(steps.begin(), {CommitState{}});
    writer_.emitter().Finish(steps);
    return std::move(writer_.procedure());
  }

 private:
  // Where a node stands.
  struct Site {
    const Region* region;
    int position;
  };

  const ir::Type& TypeOf(Value value) const { return function_.types[value]; }
  Buffer& BufferAt(int buffer) { return writer_.procedure().buffers[buffer]; }

  bool MustSave(int buffer) {
    return saves_state_ && BufferAt(buffer).kind == BufferKind::kState;
  }

  int StateBuffer(int number, const ir::Type& type) {
    if (!state_buffers_.contains(number)) {
      state_buffers_[number] =
          writer_.NewBuffer(type, BufferKind::kState, number);
    }
    return state_buffers_[number];
  }

  void LowerNodes(const Region& region) {
    // First, since a product may run early with its siblings.
    for (const Node& node : region.nodes) {
      if (IsFixed(node)) writer_.Place(node.result(), FixedBuffer(node));
    }
    for (int i = 0; i < std::ssize(region.nodes); ++i) {
      const Node& node = region.nodes[i];
      writer_.SetSubject(node.results.empty() ? kNoSubject : node.result());
      if (node.op == Op::kLoop || node.op == Op::kWhile) {
        LowerLoop(node, {&region, i});
      } else if (node.op == Op::kIf) {
        LowerBranch(node, {&region, i});
      } else if (node.op == Op::kExternal) {
        LowerExternal(node);
      } else if (node.op == Op::kCheck) {
        i += LowerChecks(std::span(region.nodes).subspan(i)) - 1;
      } else if (IsFixed(node) || node.op == Op::kSetState) {
        continue;
      } else if (schedule_.product[node.result()] != nullptr) {
        LowerProducts(node.result());
      } else if (node.op == Op::kState || schedule_.stored[node.result()]) {
        writer_.Place(node.result(), Compute(node, {&region, i}));
      }
    }
    writer_.SetSubject(kNoSubject);
  }

  // Checks in a row share one wait. Returns how many it took.
  int LowerChecks(std::span<const Node> nodes) {
    std::vector<std::string> messages = {nodes[0].text};
    for (const Node& node : nodes.subspan(1)) {
      if (!waits_for_checks_ || node.op != Op::kCheck) break;
      messages.push_back(node.text);
    }
    const int count = static_cast<int>(messages.size());
    const int flags = count == 1 ? writer_.Materialize(nodes[0].operands[0])
                                 : writer_.NewBuffer({DType::kBool, {count}});
    for (int i = 0; i < count && count > 1; ++i) {
      writer_.Write(nodes[i].operands[0], {flags, i, {}, /*is_disjoint=*/true});
    }
    writer_.emitter().Require(flags, messages);
    return count;
  }

  void LowerProducts(Value value) {
    std::vector<Product> products;
    for (const Value each : schedule_.runs_here[value]) {
      products.push_back(
          {schedule_.product[each], each, writer_.NewBuffer(TypeOf(each))});
    }
    if (!products.empty()) writer_.emitter().Multiply(products);
    for (const Product& product : products)
      writer_.Place(product.value, product.target);
  }

  int FixedBuffer(const Node& node) {
    const int buffer = writer_.NewBuffer(
        TypeOf(node.result()),
        node.op == Op::kDerived ? BufferKind::kDerived : BufferKind::kWeight,
        node.Literal(0));
    if (node.op == Op::kScales) BufferAt(buffer).offset = node.sizes[1];
    return buffer;
  }

  // Returns the buffer that then holds the node's result.
  int Compute(const Node& node, Site site) {
    const Value value = node.result();
    const ir::Type& type = TypeOf(value);
    if (node.op == Op::kState) return StateBuffer(node.Literal(0), type);
    if (node.Has(ir::kOverwrites)) return Overwrite(node, site);
    const int target = writer_.NewBuffer(type);
    if (node.op == Op::kAttention || node.op == Op::kWinogradPanels) {
      writer_.emitter().LibraryCall(node, target);
    } else if (node.op == Op::kConcat) {
      ir::Size start = 0;
      for (const Value part : node.operands) {
        View slice = SliceOf(target, type, node.Literal(0), start, 1);
        slice.is_disjoint = true;
        writer_.Write(part, slice);
        start = start + TypeOf(part).shape[node.Literal(0)];
      }
    } else if (node.op == Op::kScan || node.op == Op::kArgsort) {
      if (node.op == Op::kArgsort) {
        writer_.Place(node.operands[0], writer_.Materialize(node.operands[0]));
      }
      writer_.emitter().Lines(node, target);
    } else {
      writer_.Write(value, target);
    }
    return target;
  }

  static View SliceOf(int buffer, const ir::Type& type, int axis,
                      const ir::Size& start, const ir::Size& step) {
    View view{buffer, 0, codegen::ContiguousStrides(type.shape)};
    view.offset = view.strides[axis] * start;
    view.strides[axis] = view.strides[axis] * step;
    return view;
  }

  // The buffer of `value` if nothing after `site` reads it, else kNoBuffer.
  int SpareBuffer(Value value, Site site) {
    value = writer_.BeneathReshapes(value);
    const int buffer = writer_.BufferOf(value);
    if (lent_.contains({value, site.region}))
      return IsReadAfter(buffer, site) ? kNoBuffer : buffer;
    const bool owns_buffer = schedule_.stored[value] ||
                             schedule_.definition[value]->op == Op::kState;
    if (!owns_buffer || schedule_.region[value] != site.region ||
        schedule_.last_read[value] != site.position) {
      return kNoBuffer;
    }
    const Buffer& candidate = BufferAt(buffer);
    if (candidate.kind == BufferKind::kScratch) return buffer;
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
             ? (saves_state_ || site.position > last_failure_) &&
                   state_reads_[candidate.number] == 1 &&
                   new_states_.contains(candidate.number)
             : schedule_.stored[value]);
    return is_spare_state ? buffer : kNoBuffer;
  }

  bool IsReadAfter(int buffer, Site site) {
    const std::vector<Node>& nodes = site.region->nodes;
    std::vector<Value> later = site.region->results;
    for (const Node& node : nodes | std::views::drop(site.position + 1)) {
      ir::ForEachUse(node, [&](Value value) { later.push_back(value); });
    }
    return writer_.Reads(later, buffer, nodes[site.position].results);
  }

  // An `update` or a `scatter`, in place where its first operand can be spared.
  int Overwrite(const Node& node, Site site) {
    int target = SpareBuffer(node.operands[0], site);
    if (target == kNoBuffer)
      target = writer_.WriteToNewBuffer(node.operands[0]);
    for (size_t i = 1; i < node.operands.size(); ++i) {
      if (writer_.Reads({node.operands[i]}, target)) {
        writer_.Place(node.operands[i],
                      writer_.WriteToNewBuffer(node.operands[i]));
      }
    }
    if (MustSave(target)) SaveOverwritten(writer_, node, target);
    if (node.op == Op::kScatter) {
      writer_.emitter().Lines(node, target);
    } else {
      writer_.Write(node.operands[1],
                    SliceOf(target, TypeOf(node.result()), node.Literal(0),
                            node.sizes[1], node.sizes[2]));
    }
    return target;
  }

  // Stores all the values at once: any of them may read any of the targets.
  void Assign(const std::vector<int>& targets,
              const std::vector<Value>& values) {
    std::vector<size_t> changed;
    std::map<Value, int> set_aside;
    for (size_t i = 0; i < targets.size(); ++i) {
      const int source = writer_.BufferOf(values[i]);
      if (source == targets[i]) continue;
      changed.push_back(i);
      if (source == kNoBuffer || std::ranges::count(targets, source) > 0) {
        set_aside[values[i]] = writer_.WriteToNewBuffer(values[i]);
      }
    }
    for (const auto& [value, buffer] : set_aside) writer_.Place(value, buffer);
    for (const size_t i : changed) {
      if (MustSave(targets[i])) SaveWhole(writer_, targets[i]);
      writer_.Write(values[i], targets[i]);
    }
  }

  int CarriedBuffer(const Node& loop, size_t slot, Site site) {
    const int spare = SpareBuffer(loop.operands[slot], site);
    if (spare != kNoBuffer) {
      std::vector<Value> other_uses;
      ir::ForEachUse(loop, [&](Value value) { other_uses.push_back(value); });
      other_uses.erase(other_uses.begin() + static_cast<ptrdiff_t>(slot));
      if (!writer_.Reads(other_uses, spare)) return spare;
    }
    return writer_.WriteToNewBuffer(loop.operands[slot]);
  }

  void LowerLoop(const Node& node, Site site) {
    const Region& body = node.regions[0];
    std::vector<int> carried;
    carried.reserve(node.operands.size());
    for (size_t i = 0; i < node.operands.size(); ++i) {
      carried.push_back(CarriedBuffer(node, i, site));
    }
    if (!body.index) {
      writer_.Append({While{carried[0], LowerBody(body, carried)}});
    } else if (!writer_.TryFusing(node, [&] { LowerByRows(node, carried); })) {
      writer_.Append({Loop{*body.index, node.sizes[0], LowerBody(body, carried),
                           carried}});
    }
    PlaceCarried(node.results, carried);
  }

  // A `while` also carries its condition, before the values.
  void PlaceCarried(const std::vector<Value>& values,
                    const std::vector<int>& carried) {
    for (size_t i = 0; i < values.size(); ++i) {
      writer_.Place(values[i], carried[carried.size() - values.size() + i]);
    }
  }

  Steps LowerBody(const Region& body, const std::vector<int>& carried) {
    return writer_.Block([&] {
      PlaceCarried(body.parameters, carried);
      LowerNodes(body);
      Assign(carried, body.results);
    });
  }

  // What each step rewrites whole is carried in the threads' own memory.
  void LowerByRows(const Node& loop, const std::vector<int>& shared) {
    const Region& body = loop.regions[0];
    PlaceCarried(body.parameters, shared);
    std::vector<int> carried = shared;
    for (size_t i = 0; i < carried.size(); ++i) {
      const Node* last = schedule_.definition[body.results[i]];
      if (last != nullptr && last->op != Op::kUpdate && last->regions.empty()) {
        carried[i] = writer_.WriteToNewBuffer(body.parameters[i]);
      }
    }
    writer_.Append(
        {Loop{*body.index, loop.sizes[0], LowerBody(body, carried)}});
    PlaceCarried(body.parameters, carried);
    Assign(shared, body.parameters);
  }

  void LowerExternal(const Node& node) {
    External call{.text = node.text, .sizes = node.sizes};
    for (const Value operand : node.operands) {
      call.operands.push_back({writer_.Materialize(operand), TypeOf(operand)});
    }
    for (const Value result : node.results) {
      call.results.push_back(
          {writer_.NewBuffer(TypeOf(result)), TypeOf(result)});
      writer_.Place(result, call.results.back().buffer);
    }
    writer_.Append({std::move(call)});
  }

  // The value from outside `side` of which `value` is an edited copy, if any.
  std::optional<Value> Original(Value value, const Region& side) const {
    while (schedule_.region[value] == &side) {
      const Node& node = *schedule_.definition[value];
      const auto slot =
          std::ranges::find(node.results, value) - node.results.begin();
      if (node.op == Op::kIf) {
        const auto original = [&](const Region& inner) {
          return Original(inner.results[slot], inner);
        };
        std::optional<Value> inner = original(node.regions[0]);
        if (!inner) inner = original(node.regions[1]);
        if (!inner) return std::nullopt;
        value = *inner;
      } else if (node.Has(ir::kOverwrites) || node.op == Op::kLoop) {
        value = node.operands[slot];
      } else {
        return std::nullopt;
      }
    }
    return value;
  }

  // A branch in a loop must not copy a whole buffer to change one slice of it.
  int BranchTarget(const Node& branch, size_t slot, Site site,
                   const std::vector<int>& taken) {
    for (const Region& side : branch.regions) {
      const std::optional<Value> original = Original(side.results[slot], side);
      const int spare = original ? SpareBuffer(*original, site) : kNoBuffer;
      if (spare == kNoBuffer || std::ranges::count(taken, spare) > 0) continue;
      for (const Region& each : branch.regions)
        lent_.emplace(writer_.BeneathReshapes(*original), &each);
      return spare;
    }
    return writer_.NewBuffer(TypeOf(branch.results[slot]));
  }

  void LowerBranch(const Node& node, Site site) {
    Branch branch;
    if (node.sizes.empty()) {
      branch.flag = writer_.Materialize(node.operands[0]);
    } else {
      branch.condition = node.sizes[0];
    }
    std::vector<int> targets;
    targets.reserve(node.results.size());
    for (size_t i = 0; i < node.results.size(); ++i)
      targets.push_back(BranchTarget(node, i, site, targets));
    const auto lower_side = [&](const Region& side) {
      return writer_.Block([&] {
        LowerNodes(side);
        Assign(targets, side.results);
        std::erase_if(lent_,
                      [&](const auto& loan) { return loan.second == &side; });
      });
    };
    branch.taken = lower_side(node.regions[0]);
    branch.otherwise = lower_side(node.regions[1]);
    writer_.Append({std::move(branch)});
    for (size_t i = 0; i < targets.size(); ++i) {
      writer_.Place(node.results[i], targets[i]);
    }
  }

  // A result that is already in scratch is computed in the output instead.
  void WriteOutputs() {
    for (int i = 0; i < std::ssize(function_.body.results); ++i) {
      const Value result = function_.body.results[i];
      int buffer = writer_.BufferOf(result);
      writer_.procedure().output_shapes.push_back(TypeOf(result).shape);
      // The last results are the written inputs' values.
      const auto written = i + std::ssize(written_in_place_) -
                           std::ssize(function_.body.results);
      if (written >= 0 &&
          buffer ==
              writer_.BufferOf(
                  function_.body.parameters[written_in_place_[written]])) {
        writer_.procedure().outputs_in_inputs.insert(i);
        continue;
      }
      // An output whose shape is known late exists only from then on.
      const bool is_late =
          writer_.procedure().StageOf(TypeOf(result).shape) > 0;
      if (buffer == kNoBuffer || is_late ||
          BufferAt(buffer).kind != BufferKind::kScratch) {
        buffer = writer_.WriteToNewBuffer(result);
      }
      BufferAt(buffer).kind = BufferKind::kOutput;
      BufferAt(buffer).number = i;
    }
  }

  const ir::Function& function_;
  const schedule::Schedule schedule_;
  Writer writer_;
  const bool waits_for_checks_;
  std::vector<int32_t> written_in_place_;  // Inputs.
  bool overwrites_input_ = false;
  // Only the host can save a part without waiting for a GPU's indices.
  bool saves_state_;
  // Values that a side of a branch may overwrite.
  std::set<std::pair<Value, const Region*>> lent_;
  std::map<int, int> state_buffers_;
  std::map<int, int> state_reads_;
  std::map<int, Value> new_states_;
  int last_failure_ = -1;  // The last top-level node that can fail the call.
};

}  // namespace

Procedure Lower(const ir::Function& function, const Target& target,
                const EmitterFactory& new_emitter, KernelTable& kernels,
                const std::vector<int32_t>& written_inputs) {
  return Lowerer(function, target, new_emitter, kernels, written_inputs).Run();
}

}  // namespace ingot::lower
