#include "compiler/lower/lower.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/codegen/indexing.h"
#include "compiler/ir/late_symbols.h"
#include "compiler/lower/host_values.h"
#include "compiler/lower/late_sizes.h"
#include "compiler/lower/spare_buffers.h"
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

bool HasWhile(const Region& region) {
  return std::ranges::any_of(region.nodes, [](const Node& node) {
    return node.op == Op::kWhile || std::ranges::any_of(node.regions, HasWhile);
  });
}

bool IsFixed(const Node& node) {
  return node.op == Op::kWeight || node.op == Op::kScales ||
         node.op == Op::kDerived;
}

// A call that writes them cannot be cancelled, so it must be sure to end.
std::vector<int32_t> WrittenInPlace(const ir::Function& function,
                                    const Target& target,
                                    const std::vector<int32_t>& inputs) {
  if (target.SharesHostMemory() || HasWhile(function.body)) return {};
  return inputs;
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
        saves_state_(target.SharesHostMemory()),
        written_in_place_(WrittenInPlace(function, target, written_inputs)),
        spares_(writer_, written_in_place_, saves_state_),
        next_variable_(function.next_symbol) {}

  Procedure Run() {
    const Region& body = function_.body;
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      const Value input = body.parameters[i];
      writer_.Place(input,
                    writer_.NewBuffer(TypeOf(input), BufferKind::kInput, i));
    }
    for (const Node& node : body.nodes) {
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
    if (spares_.overwrites_input())
      steps.insert(steps.begin(), {CommitState{}});
    writer_.emitter().Finish(steps);
    return std::move(writer_.procedure());
  }

 private:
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
      if (&region == &function_.body) spares_.Reach(i);
      if (node.op == Op::kLoop) {
        LowerLoop(node, {&region, i});
      } else if (node.op == Op::kWhile) {
        LowerWhile(node, {&region, i});
      } else if (node.op == Op::kIf) {
        LowerBranch(node, {&region, i});
      } else if (node.op == Op::kExternal) {
        LowerExternal(writer_, node);
      } else if (node.op == Op::kExtent) {
        LowerExtent(writer_, node);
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
    if (node.op == Op::kConcat) return Concatenate(node, site);
    const int target = writer_.NewBuffer(type);
    if (node.op == Op::kAttention || node.op == Op::kWinogradPanels ||
        node.op == Op::kFft || node.op == Op::kFftTables) {
      writer_.emitter().LibraryCall(node, target);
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

  // In place where it adds to the end of a buffer that can be spared and grow.
  int Concatenate(const Node& node, Site site) {
    const ir::Type& type = TypeOf(node.result());
    const int axis = node.Literal(0);
    std::span<const Value> parts = node.operands;
    ir::Size start = 0;
    int target = ir::IsAppend(function_, node)
                     ? spares_.FindGrowable(parts[0], site)
                     : kNoBuffer;
    if (target == kNoBuffer) {
      target = writer_.NewBuffer(type);
    } else {
      const ir::Type& list = TypeOf(parts[0]);
      start = list.shape[0];
      parts = parts.subspan(1);
      SetAsideReaders(parts, target);
      writer_.Append({Grow{target, type.Bytes(), list.Bytes()}});
    }
    for (const Value part : parts) {
      View slice = SliceOf(target, type, axis, start, 1);
      slice.is_disjoint = true;
      writer_.Write(part, slice);
      start = start + TypeOf(part).shape[axis];
    }
    return target;
  }

  void SetAsideReaders(std::span<const Value> values, int buffer) {
    for (const Value value : values) {
      if (writer_.Reads({value}, buffer))
        writer_.Place(value, writer_.WriteToNewBuffer(value));
    }
  }

  // An `update` or a `scatter`, in place where its first operand can be spared.
  int Overwrite(const Node& node, Site site) {
    int target = spares_.Find(node.operands[0], site);
    if (target == kNoBuffer)
      target = writer_.WriteToNewBuffer(node.operands[0]);
    SetAsideReaders(std::span(node.operands).subspan(1), target);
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

  void Store(Value value, int buffer) {
    if (MustSave(buffer)) SaveWhole(writer_, buffer);
    if (writer_.IsGrowable(buffer) && spares_.MayGrow())
      writer_.Append({Grow{buffer, TypeOf(value).Bytes(), 0}});
    writer_.Write(value, buffer);
  }

  // Stores all the values at once: any of them may read any of the targets.
  void Assign(const std::vector<int>& targets, std::span<const Value> values) {
    std::vector<size_t> changed;
    std::map<Value, int> set_aside;
    for (size_t i = 0; i < targets.size(); ++i) {
      const int source = writer_.BufferOf(values[i]);
      const bool is_empty = TypeOf(values[i]).Elements() == 0;
      if (source == targets[i] || (is_empty && !writer_.IsGrowable(targets[i])))
        continue;
      changed.push_back(i);
      if (source == kNoBuffer || std::ranges::count(targets, source) > 0) {
        set_aside[values[i]] = writer_.WriteToNewBuffer(values[i]);
      }
    }
    for (const auto& [value, buffer] : set_aside) writer_.Place(value, buffer);
    for (const size_t i : changed) Store(values[i], targets[i]);
  }

  // The buffer of each of the loop's operands, from `first` on.
  std::vector<int> CarriedBuffers(const Node& loop, size_t first, Site site) {
    // A `while` also carries its condition, before the values.
    const size_t flags = loop.operands.size() - loop.results.size();
    std::vector<int> carried;
    for (size_t slot = first; slot < loop.operands.size(); ++slot) {
      const Value operand = loop.operands[slot];
      const bool grows =
          slot >= flags &&
          ChangesSize(function_, loop, loop.results[slot - flags]);
      int buffer = spares_.FindCarried(slot, site, grows);
      if (buffer == kNoBuffer && grows) {
        buffer = writer_.NewGrowableBuffer();
        Store(operand, buffer);
      }
      carried.push_back(buffer == kNoBuffer ? writer_.WriteToNewBuffer(operand)
                                            : buffer);
    }
    return carried;
  }

  void LowerLoop(const Node& node, Site site) {
    const Region& body = node.regions[0];
    const std::vector<int> carried = CarriedBuffers(node, 0, site);
    SetFromShapes(writer_, node, node.operands);
    if (!writer_.TryFusing(node, [&] { LowerByRows(node, carried); })) {
      writer_.Append({Loop{*body.index, node.sizes[0], LowerBody(node, carried),
                           carried}});
    }
    PlaceResults(node, carried);
  }

  void LowerWhile(const Node& node, Site site) {
    const std::optional<ir::Size> next =
        HostValue(writer_.graph(), node.regions[0].results[0]);
    While loop;
    SetSizes condition;
    if (next) {
      loop.condition = ir::Size::Symbol(next_variable_++, {0, 1});
      condition = {{loop.condition}, {*next}};
      SetFromValue(writer_, loop.condition, node.operands[0]);
    }
    const std::vector<int> carried = CarriedBuffers(node, next ? 1 : 0, site);
    if (!next) loop.flag = carried[0];
    SetFromShapes(writer_, node, node.operands);
    loop.body = LowerBody(node, carried, condition);
    writer_.Append({std::move(loop)});
    PlaceResults(node, carried);
  }

  // `buffers` may start with a `while`'s condition.
  void PlaceCarried(const std::vector<Value>& values,
                    const std::vector<int>& buffers) {
    for (size_t i = 0; i < values.size(); ++i) {
      writer_.Place(values[i], buffers[buffers.size() - values.size() + i]);
    }
  }

  void PlaceResults(const Node& node, const std::vector<int>& buffers) {
    StartStageOf(writer_, node);
    PlaceCarried(node.results, buffers);
  }

  Steps LowerBody(const Node& loop, const std::vector<int>& carried,
                  const SetSizes& condition = {}) {
    const Region& body = loop.regions[0];
    return writer_.Block([&] {
      StartStageOf(writer_, loop);
      PlaceCarried(body.parameters, carried);
      LowerNodes(body);
      Assign(carried, std::span(body.results).last(carried.size()));
      SetFromShapes(writer_, loop, body.results, condition);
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
        {Loop{*body.index, loop.sizes[0], LowerBody(loop, carried)}});
    PlaceCarried(body.parameters, carried);
    Assign(shared, body.parameters);
  }

  int BranchTarget(const Node& branch, size_t slot, Site site,
                   const std::vector<int>& taken) {
    const int spare = spares_.Lend(slot, site, taken);
    if (spare != kNoBuffer) return spare;
    const Value result = branch.results[slot];
    return ChangesSize(function_, branch, result)
               ? writer_.NewGrowableBuffer()
               : writer_.NewBuffer(TypeOf(result));
  }

  void LowerBranch(const Node& node, Site site) {
    Branch branch;
    if (!node.sizes.empty()) {
      branch.condition = node.sizes[0];
    } else if (const auto size = HostValue(writer_.graph(), node.operands[0])) {
      branch.condition = *size;
    } else {
      branch.flag = writer_.Materialize(node.operands[0]);
    }
    std::vector<int> targets;
    targets.reserve(node.results.size());
    for (size_t i = 0; i < node.results.size(); ++i)
      targets.push_back(BranchTarget(node, i, site, targets));
    const auto lower_side = [&](const Region& side) {
      return writer_.Block([&] {
        LowerNodes(side);
        Assign(targets, side.results);
        SetFromShapes(writer_, node, side.results);
        spares_.EndLoans(side);
      });
    };
    branch.taken = lower_side(node.regions[0]);
    branch.otherwise = lower_side(node.regions[1]);
    writer_.Append({std::move(branch)});
    PlaceResults(node, targets);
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
      const int stage = writer_.StageOf(TypeOf(result).shape);
      if (stage > 0) writer_.procedure().late_outputs[i] = stage;
      if (buffer == kNoBuffer || stage > 0 ||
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
  // Only the host can save a part without waiting for a GPU's indices.
  bool saves_state_;
  const std::vector<int32_t> written_in_place_;  // Inputs.
  SpareBuffers spares_;
  std::map<int, int> state_buffers_;
  std::map<int, Value> new_states_;
  int next_variable_;
};

}  // namespace

Procedure Lower(const ir::Function& function, const Target& target,
                const EmitterFactory& new_emitter, KernelTable& kernels,
                const std::vector<int32_t>& written_inputs) {
  return Lowerer(function, target, new_emitter, kernels, written_inputs).Run();
}

}  // namespace ingot::lower
