#include "compiler/passes/grow_first_axes.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

#include "compiler/ir/late_symbols.h"

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::Region;
using ir::Value;

// The `concat`s, last first, that lead from the body's parameter to its result
// along one axis. Empty if anything else does.
std::vector<size_t> Chain(const Region& body, Value parameter, Value result) {
  std::vector<size_t> chain;
  for (size_t i = body.nodes.size(); i-- > 0 && result != parameter;) {
    const Node& node = body.nodes[i];
    if (node.op != Op::kConcat || node.result() != result) continue;
    if (!chain.empty() && node.sizes != body.nodes[chain[0]].sizes) break;
    chain.push_back(i);
    result = node.operands[0];
  }
  return result == parameter ? chain : std::vector<size_t>();
}

// Moves one axis of a loop's carried value to the front.
class Turner {
 public:
  Turner(ir::Function& function, int rank, int axis)
      : function_(function), forth_(rank), back_(rank) {
    std::iota(forth_.begin(), forth_.end(), 0);
    back_ = forth_;
    std::rotate(forth_.begin(), forth_.begin() + axis,
                forth_.begin() + axis + 1);
    std::rotate(back_.begin(), back_.begin() + 1, back_.begin() + axis + 1);
  }

  Value Turn(Value value, std::vector<Node>& nodes) const {
    return ir::Builder(function_, nodes).Permute(value, forth_);
  }

  // Makes `value` a new one, turned, and defines the old one from that.
  void Replace(Value& value, std::vector<Node>& nodes) const {
    ir::Type type = function_.types[value];
    for (size_t i = 0; i < forth_.size(); ++i)
      type.shape[i] = function_.types[value].shape[forth_[i]];
    const Value old = std::exchange(value, function_.NewValue(type));
    ir::Builder builder(function_, nodes);
    builder.Permute(value, back_);
    builder.RenameLast(old);
  }

  // Returns the body's new result.
  Value TurnBody(Region& body, Value& parameter,
                 const std::vector<size_t>& chain) const {
    std::vector<Node> nodes;
    Replace(parameter, nodes);
    Value list = parameter;
    for (size_t i = 0; i < body.nodes.size(); ++i) {
      Node& node = body.nodes[i];
      std::vector<Node> after;
      if (std::ranges::count(chain, i) > 0) {
        node.sizes[0] = 0;
        node.operands[0] = list;
        for (size_t part = 1; part < node.operands.size(); ++part)
          node.operands[part] = Turn(node.operands[part], nodes);
        Replace(node.results[0], after);
        list = node.result();
      }
      nodes.push_back(std::move(node));
      std::ranges::move(after, std::back_inserter(nodes));
    }
    body.nodes = std::move(nodes);
    return list;
  }

 private:
  ir::Function& function_;
  std::vector<int> forth_;
  std::vector<int> back_;
};

void TurnSlots(ir::Function& function, Node& loop, std::vector<Node>& before,
               std::vector<Node>& after) {
  Region& body = loop.regions[0];
  // A `while` also carries its condition, before the values.
  const size_t flags = loop.operands.size() - loop.results.size();
  for (size_t slot = 0; slot < loop.results.size(); ++slot) {
    Value& result = body.results[flags + slot];
    const std::vector<size_t> chain =
        Chain(body, body.parameters[slot], result);
    if (chain.empty()) continue;
    const int axis = body.nodes[chain[0]].Literal(0);
    const ir::Type type = function.types[loop.results[slot]];
    const auto changes = [&](const ir::Size& size) {
      return ir::NamesAny(size, loop.binds);
    };
    if (axis == 0 || !changes(type.shape[axis]) ||
        std::ranges::count_if(type.shape, changes) > 1) {
      continue;
    }
    const Turner turner(function, type.rank(), axis);
    loop.operands[flags + slot] =
        turner.Turn(loop.operands[flags + slot], before);
    result = turner.TurnBody(body, body.parameters[slot], chain);
    turner.Replace(loop.results[slot], after);
  }
}

}  // namespace

void GrowFirstAxes(ir::Module& module) {
  for (ir::Function& function : module.functions) {
    if (function.late_symbols.empty()) continue;
    ir::ForEachRegion(function.body, [&](Region& region) {
      std::vector<Node> nodes;
      for (Node& node : region.nodes) {
        std::vector<Node> after;
        if (node.op == Op::kLoop || node.op == Op::kWhile)
          TurnSlots(function, node, nodes, after);
        nodes.push_back(std::move(node));
        std::ranges::move(after, std::back_inserter(nodes));
      }
      region.nodes = std::move(nodes);
    });
  }
}

}  // namespace ingot::passes
