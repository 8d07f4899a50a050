#include "compiler/inspect/steps.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "compiler/base/text.h"
#include "runtime/format/operator_text.h"

namespace ingot::inspect {
namespace {

using ir::Node;
using ir::Op;
using ir::OpKind;

enum class Cost : uint8_t { kNone, kMoves, kComputes, kReduces, kMultiplies };

Cost CostOf(const Node& node) {
  switch (node.op) {
    case Op::kMatmul:
    case Op::kMatmulPanels:
    case Op::kAttention:
    case Op::kConvolution:
    case Op::kFft:
    case Op::kExternal:
      return Cost::kMultiplies;
    default:
      break;
  }
  if (node.kind() == OpKind::kLeaf) return Cost::kNone;
  if (node.kind() == OpKind::kMovement) return Cost::kMoves;
  return node.kind() == OpKind::kReduction ? Cost::kReduces : Cost::kComputes;
}

class Finder {
 public:
  Finder(const Model& model, const ir::Function& function)
      : model_(model),
        function_(function),
        definitions_(function.types.size()) {
    NoteDefinitions(function.body);
  }

  std::vector<Step> Run(const lower::Steps& steps) && {
    Collect(steps);
    std::unordered_set<ir::Value> stored;
    for (const Values& each : subjects_)
      stored.insert(each.begin(), each.end());
    for (size_t i = 0; i < steps_.size(); ++i) {
      const std::set<const Node*> nodes = NodesBehind(subjects_[i], stored);
      Attribute(nodes, steps_[i]);
      // One of several steps, as for a `concat`, does an unknown part of the
      // work.
      const auto is_alike = [&](size_t other) {
        return other < steps_.size() && subjects_[other] == subjects_[i];
      };
      if (!is_alike(i - 1) && !is_alike(i + 1))
        steps_[i].work = WorkOf(function_, nodes, subjects_[i]);
    }
    return std::move(steps_);
  }

 private:
  using Values = std::vector<ir::Value>;

  void NoteDefinitions(const ir::Region& region) {
    for (const Node& node : region.nodes) {
      for (const ir::Value value : node.results) definitions_[value] = &node;
      for (const ir::Region& inner : node.regions) NoteDefinitions(inner);
    }
  }

  void Collect(const lower::Steps& steps) {
    for (const auto& [action, subjects] : steps) {
      if (const auto* loop = std::get_if<lower::Loop>(&action)) {
        CollectBody(loop->body, subjects);
      } else if (const auto* repeat = std::get_if<lower::While>(&action)) {
        CollectBody(repeat->body, subjects);
      } else if (const auto* branch = std::get_if<lower::Branch>(&action)) {
        CollectBody(branch->taken, subjects);
        CollectBody(branch->otherwise, subjects);
      } else if (const auto* launch = std::get_if<lower::Launch>(&action)) {
        Add({.kernels = KernelsOf(*launch)}, subjects);
      } else if (const auto* call = std::get_if<lower::External>(&action)) {
        Add({.name = format::OperatorName(call->text)}, subjects);
      } else if (std::holds_alternative<lower::BlasProduct>(action)) {
        Add({.name = "cublaslt"}, subjects);
      } else if (std::holds_alternative<lower::Copy>(action)) {
        Add({.name = "copy"}, subjects);
      }
    }
  }

  void CollectBody(const lower::Steps& body, const Values& subjects) {
    for (const ir::Value value : subjects) unfused_.insert(definitions_[value]);
    Collect(body);
  }

  void Add(Step step, const Values& subjects) {
    steps_.push_back(std::move(step));
    subjects_.push_back(subjects);
  }

  static std::vector<int> KernelsOf(const lower::Launch& launch) {
    std::vector<int> kernels = {launch.kernel};
    for (const codegen::Argument& argument : launch.arguments) {
      const auto* other = std::get_if<codegen::KernelAddress>(&argument);
      if (other != nullptr && std::ranges::count(kernels, other->kernel) == 0) {
        kernels.push_back(other->kernel);
      }
    }
    return kernels;
  }

  // Back to the values that other steps stored.
  std::set<const Node*> NodesBehind(
      const Values& subjects,
      const std::unordered_set<ir::Value>& stored) const {
    std::set<const Node*> nodes;
    std::vector<const Node*> pending;
    pending.reserve(subjects.size());
    for (const ir::Value value : subjects)
      pending.push_back(definitions_[value]);
    while (!pending.empty()) {
      const Node* node = pending.back();
      pending.pop_back();
      if (node == nullptr || !nodes.insert(node).second) continue;
      for (const ir::Value operand : node->operands) {
        const Node* source = definitions_[operand];
        if (source != nullptr && source->Has(ir::kPure) &&
            !stored.contains(operand)) {
          pending.push_back(source);
        }
      }
      if (unfused_.contains(node)) continue;
      for (const ir::Region& region : node->regions) {
        for (const Node& inner : region.nodes) pending.push_back(&inner);
      }
    }
    return nodes;
  }

  void Attribute(const std::set<const Node*>& nodes, Step& step) const {
    Cost highest = Cost::kNone;
    for (const Node* node : nodes) highest = std::max(highest, CostOf(*node));
    bool is_first = true;
    for (const Node* node : nodes) {
      const Cost cost = CostOf(*node);
      if (node->origin == 0 || cost < std::min(highest, Cost::kComputes)) {
        continue;
      }
      const int module = model_.ModuleOf(node->origin);
      step.modules.insert(module);
      if (!model_.PlaceOf(node->origin).empty()) {
        step.places.insert(model_.place_of[node->origin]);
      }
      if (cost != highest) continue;
      step.module =
          is_first ? module : model_.CommonModule(step.module, module);
      is_first = false;
    }
  }

  const Model& model_;
  const ir::Function& function_;
  std::vector<const Node*> definitions_;
  std::set<const Node*> unfused_;  // Their regions have steps of their own.
  std::vector<Step> steps_;
  std::vector<Values> subjects_;
};

}  // namespace

std::vector<Step> FindSteps(const Model& model, const ir::Function& function,
                            const lower::Procedure& procedure) {
  return Finder(model, function).Run(procedure.steps);
}

std::string KernelName(const std::vector<codegen::KernelSource>& kernels,
                       size_t number) {
  return Cat(number, "_", kernels[number].name);
}

void NameStep(const std::vector<codegen::KernelSource>& kernels, Step& step) {
  for (const int kernel : step.kernels) {
    step.name += (step.name.empty() ? "" : " + ") + KernelName(kernels, kernel);
  }
}

}  // namespace ingot::inspect
