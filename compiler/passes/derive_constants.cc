#include "compiler/passes/derive_constants.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

namespace ingot::passes {
namespace {

using ir::Node;
using ir::Op;
using ir::OpKind;
using ir::Value;

// Derived values stay in memory, so they may not be much larger than the
// weights behind them.
constexpr int64_t kFreeElements = int64_t{1} << 20;
constexpr int64_t kMostGrowth = 3;

// The function that computes the constants of all the others.
class Preparation {
 public:
  explicit Preparation(ir::Module& module) : module_(module) {}

  Value Add(const Node& node, const std::vector<Value>& operands,
            const ir::Type& type) {
    const auto [known, is_new] = values_.try_emplace(
        {node.op, operands, node.sizes, node.text, type.dtype, type.shape});
    if (is_new) {
      known->second = ir::Builder(function_, function_.body.nodes)
                          .Add(node.op, operands, type, node.sizes, node.text);
    }
    return known->second;
  }

  int NumberOf(Value value) {
    const auto [known, is_new] =
        numbers_.try_emplace(value, static_cast<int>(numbers_.size()));
    if (is_new) {
      function_.body.results.push_back(value);
      module_.derived.push_back(function_.types[value]);
    }
    return known->second;
  }

  void Finish() {
    if (!numbers_.empty()) module_.functions.push_back(std::move(function_));
  }

 private:
  ir::Module& module_;
  ir::Function function_;
  std::map<std::tuple<Op, std::vector<Value>, std::vector<ir::Size>,
                      std::string, DType, ir::Shape>,
           Value>
      values_;
  std::map<Value, int> numbers_;
};

class Deriver {
 public:
  Deriver(ir::Function& function, Preparation& preparation,
          const std::vector<ir::Weight>& weights, const Target& target)
      : function_(function),
        preparation_(preparation),
        weights_(weights),
        target_(target) {}

  void Run() {
    Visit(function_.body);
    for (const Value value : chosen_) {
      Constant& constant = constants_.at(value);
      *constant.node = {.op = Op::kDerived,
                        .sizes = {preparation_.NumberOf(constant.copy)},
                        .results = {value}};
    }
  }

 private:
  struct Constant {
    Node* node;
    Value copy;  // In the preparation.
    int64_t weight_elements;
  };

  void Visit(ir::Region& region) {
    for (Node& node : region.nodes) {
      if (TryConstant(node)) continue;
      const bool can_widen =
          node.op == Op::kMatmul || node.op == Op::kGather ||
          (target_.WidensFreely() && node.kind() == OpKind::kElementwise);
      for (const Value operand : node.operands) {
        if (!can_widen || !TryKeepingNarrow(operand))
          Need(operand,
               node.op == Op::kBroadcast || node.op == Op::kConvolution);
      }
      for (ir::Region& inner : node.regions) Visit(inner);
    }
    for (const Value result : region.results) Need(result, false);
  }

  bool TryConstant(Node& node) {
    if (!node.Has(ir::kPure) || node.op == Op::kState) return false;
    if (node.op == Op::kWeight && weights_[node.Literal(0)].trainable &&
        !target_.SharesHostMemory())
      return false;
    const ir::Type& type = function_.types[node.result()];
    if (!std::ranges::all_of(node.sizes, &ir::Size::is_constant) ||
        !std::ranges::all_of(type.shape, &ir::Size::is_constant)) {
      return false;
    }
    const int64_t elements = type.Elements().constant();
    int64_t weight_elements =
        node.op == Op::kWeight || node.op == Op::kDequantize ? elements : 0;
    std::vector<Value> copies;
    for (const Value operand : node.operands) {
      const auto found = constants_.find(operand);
      if (found == constants_.end()) return false;
      copies.push_back(found->second.copy);
      // Siblings that are joined add up; other operands may share a source.
      weight_elements =
          node.op == Op::kConcat &&
                  weight_elements < kFreeElements * kFreeElements
              ? weight_elements + found->second.weight_elements
              : std::max(weight_elements, found->second.weight_elements);
    }
    if (!IsFree(node) &&
        elements > std::max(kFreeElements, kMostGrowth * weight_elements))
      return false;
    constants_[node.result()] = {&node, preparation_.Add(node, copies, type),
                                 weight_elements};
    return true;
  }

  static bool IsFree(const Node& node) {
    return node.kind() == OpKind::kLeaf || node.kind() == OpKind::kMovement;
  }

  // Views stay in the call, except a transposition that is read many times.
  void Need(Value value, bool repeated) {
    for (auto found = constants_.find(value); found != constants_.end();
         found = constants_.find(value)) {
      const Node& node = *found->second.node;
      if (!IsFree(node) || (repeated && Transposes(node)))
        return chosen_.push_back(value);
      if (node.operands.empty()) return;
      repeated |= node.op == Op::kBroadcast;
      value = node.operands[0];
    }
  }

  // The constant beneath any views of `value`. May be null.
  const Node* BeneathViews(Value value) const {
    for (auto found = constants_.find(value); found != constants_.end();
         found = constants_.find(found->second.node->operands[0])) {
      if (found->second.node->kind() != OpKind::kMovement)
        return found->second.node;
    }
    return nullptr;
  }

  // For a kernel that can widen weights as it reads them. The schedule never
  // stores what this leaves in the call.
  bool TryKeepingNarrow(Value value) {
    const Node* node = BeneathViews(value);
    if (node != nullptr && ir::IsWidening(function_, *node)) {
      node = BeneathViews(node->operands[0]);
      if (node->op == Op::kWeight) return true;
    }
    if (node == nullptr || node->op != Op::kDequantize) return false;
    for (const Value operand : node->operands) Need(operand, false);
    return true;
  }

  bool Transposes(const Node& node) const {
    if (node.op != Op::kPermute ||
        function_.types[node.result()].Elements().constant() > kFreeElements)
      return false;
    const ir::Shape& source = function_.types[node.operands[0]].shape;
    std::vector<ir::Size> moved = node.sizes;
    std::erase_if(moved, [&](const ir::Size& axis) {
      return source[axis.constant()] == 1;
    });
    return !std::ranges::is_sorted(moved);
  }

  ir::Function& function_;
  Preparation& preparation_;
  const std::vector<ir::Weight>& weights_;
  const Target& target_;
  std::unordered_map<Value, Constant> constants_;
  std::vector<Value> chosen_;
};

}  // namespace

void DeriveConstants(ir::Module& module, const Target& target) {
  Preparation preparation(module);
  for (ir::Function& function : module.functions) {
    if (!function.trains)
      Deriver(function, preparation, module.weights, target).Run();
  }
  preparation.Finish();
}

}  // namespace ingot::passes
