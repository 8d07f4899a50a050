#include "compiler/onnx/convert.h"

#include <algorithm>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/inspect/outline.h"
#include "compiler/ir/late_symbols.h"
#include "compiler/onnx/builder.h"
#include "compiler/onnx/functions.h"
#include "compiler/onnx/guards.h"
#include "compiler/passes/fourier_transforms.h"
#include "compiler/passes/origins.h"
#include "compiler/plan/guards.h"

namespace ingot::onnx {
namespace {

struct Variant {
  const graph::Variant* described;
  const ir::Function* function;
};

// The halves of training are made by the compiler, so they are not on offer.
const graph::Entry& ChooseEntry(const graph::Graph& graph,
                                const std::string& name) {
  std::vector<std::string> names;
  for (const graph::Entry& entry : graph.entries) {
    if (entry.differentiate) continue;
    if (entry.name == (name.empty() ? "forward" : name)) return entry;
    names.push_back(entry.name);
  }
  if (name.empty() && !names.empty()) return ChooseEntry(graph, names.front());
  throw UserError(Cat("the program has no entry '", name,
                      "' to export; it has ", Join(names)));
}

// Equal for variants that one graph can choose between.
std::string InterfaceOf(const Variant& variant) {
  std::string text;
  const ir::Region& body = variant.function->body;
  for (const auto* values : {&body.parameters, &body.results}) {
    for (const ir::Value value : *values) {
      const ir::Type& type = variant.function->types[value];
      text += Cat(DTypeName(type.dtype), "/", type.rank(), " ");
    }
    text += ";";
  }
  for (const graph::Input& input : variant.described->inputs) {
    text += input.name + " ";
  }
  for (const int32_t input : variant.described->written_inputs) {
    text += Cat(";", input);
  }
  return text;
}

std::vector<Variant> ChooseVariants(const graph::Entry& entry, size_t chosen,
                                    const inspect::Outline& outline) {
  if (chosen >= entry.variants.size()) {
    throw UserError(Cat(entry.name, " has no variant ", chosen,
                        "; `ingot inspect` lists them, from 0"));
  }
  std::vector<Variant> variants;
  for (const graph::Variant& variant : entry.variants) {
    const int function = outline.entry_functions.at(variant.function);
    variants.push_back({&variant, &outline.module.functions[function]});
  }
  const std::string wanted = InterfaceOf(variants[chosen]);
  std::erase_if(variants, [&](const Variant& variant) {
    return InterfaceOf(variant) != wanted;
  });
  return variants;
}

class Converter {
 public:
  Converter(const inspect::Model& model, const inspect::Outline& outline,
            std::vector<Variant> variants)
      : graph_(model.graph),
        functions_(model, outline),
        variants_(std::move(variants)),
        first_(*variants_.front().described) {
    const auto number = [&](Ids& ids, size_t count) {
      while (ids.size() < count) ids.push_back(builder_.NewId());
    };
    number(stored_.weights, graph_.weights.size());
    number(stored_.states, graph_.states.size());
    number(arguments_, first_.inputs.size());
    for (const Variant& variant : variants_) {
      for (const ir::Node& node : variant.function->body.nodes) {
        if (node.op == ir::Op::kSetState) set_states_.insert(node.Literal(0));
      }
    }
  }

  Converted Run(const std::string& name) {
    Graph graph = builder_.Build(name, {}, [&] { return WriteVariants(0); });
    const std::set<Id> live = RemoveDeadNodes(graph);
    for (size_t i = 0; i < arguments_.size(); ++i) {
      graph.inputs.push_back(
          SharedPort(arguments_[i], &ir::Region::parameters, i));
      names_.Give(arguments_[i], first_.inputs[i].name);
    }
    NameOutputs(graph.outputs);
    Converted converted{.functions = functions_.encoded()};
    for (size_t i = 0; i < stored_.weights.size(); ++i) {
      if (!live.contains(stored_.weights[i])) continue;
      converted.initializers.push_back(
          Describe(stored_.weights[i], NameOf(graph_.weights, i, "constant."),
                   graph_.module.weights[i].type, i));
    }
    // An input that has an initializer is optional.
    for (size_t i = 0; i < stored_.states.size(); ++i) {
      if (!live.contains(stored_.states[i])) continue;
      const ir::Type& type = graph_.module.states[i];
      converted.initializers.push_back(
          Describe(stored_.states[i], NameOf(graph_.states, i, "state."), type,
                   stored_.weights.size() + i));
      graph.inputs.push_back(PortOf(stored_.states[i], type));
    }
    converted.graph = EncodeGraph(graph, names_);
    return converted;
  }

 private:
  static std::string NameOf(const std::vector<graph::Tensor>& tensors, size_t i,
                            const char* prefix) {
    return tensors[i].names.empty() ? Cat(prefix, i) : tensors[i].names[0];
  }

  Initializer Describe(Id id, const std::string& name, const ir::Type& type,
                       size_t stored_index) {
    names_.Give(id, name);
    Initializer tensor{.name = names_.Of(id),
                       .dtype = type.dtype,
                       .bytes = type.Bytes().constant(),
                       .stored_index = stored_index};
    for (const ir::Size& size : type.shape) {
      tensor.shape.push_back(size.constant());
    }
    return tensor;
  }

  void NameOutputs(std::vector<Port>& outputs) {
    const size_t results = outputs.size() - set_states_.size();
    const size_t returned = results - first_.written_inputs.size();
    for (size_t i = 0; i < results; ++i) {
      outputs[i] = SharedPort(outputs[i].id, &ir::Region::results, i);
      names_.Give(
          outputs[i].id,
          i < returned
              ? Cat("output_", i)
              : "new_" +
                    first_.inputs[first_.written_inputs[i - returned]].name);
    }
    size_t next = results;
    for (const int state : set_states_) {
      names_.Give(outputs[next++].id,
                  "new_" + NameOf(graph_.states, state, "state."));
    }
  }

  // An input's or an output's type, with the sizes on which all variants agree.
  Port SharedPort(Id id, std::vector<ir::Value> ir::Region::* side,
                  size_t position) const {
    std::optional<Port> shared;
    for (const auto& [described, function] : variants_) {
      const ir::Type& type = function->types[(function->body.*side)[position]];
      Port port = PortOf(id, type);
      for (size_t axis = 0; axis < port.shape.size(); ++axis) {
        Dimension& size = port.shape[axis];
        // Runtimes take sizes of one name to be equal.
        if (size.size < 0 &&
            !ir::NamesAny(type.shape[axis], function->late_symbols)) {
          size.name = plan::DescribeSize(*described, type.shape[axis]);
        }
        if (shared && shared->shape[axis] != size) size = {};
      }
      shared = std::move(port);
    }
    return shared.value_or(Port{});
  }

  // The first of those from `first` whose guards hold.
  std::vector<Port> WriteVariants(size_t first) {
    const auto [described, function] = variants_[first];
    const Id holds = WriteGuards(*described, *function, arguments_,
                                 variants_.size() > 1, builder_);
    if (first + 1 == variants_.size()) {
      if (holds != kOmitted) {
        builder_.Check(holds, "the inputs are outside the program's guards");
      }
      return WriteBody(*function);
    }
    const Id condition =
        holds == kOmitted ? builder_.Scalar(DType::kBool, 1) : holds;
    Graph taken =
        builder_.Build("then_branch", {}, [&] { return WriteBody(*function); });
    Graph otherwise = builder_.Build("else_branch", {},
                                     [&] { return WriteVariants(first + 1); });
    std::vector<Port> outputs = taken.outputs;
    const Ids ids =
        builder_.Append({.op = "If",
                         .inputs = {condition},
                         .graphs = {std::move(taken), std::move(otherwise)}},
                        outputs.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      outputs[i].id = ids[i];
      if (i < ids.size() - set_states_.size()) {
        outputs[i].shape.assign(outputs[i].shape.size(), {});
      }
    }
    return outputs;
  }

  std::vector<Port> WriteBody(const ir::Function& function) {
    Stored stored = stored_;
    std::vector<Port> outputs;
    for (const Id id :
         functions_.Write(function, arguments_, builder_, stored)) {
      outputs.push_back(
          PortOf(id, function.types[function.body.results[outputs.size()]]));
    }
    for (const int state : set_states_) {
      stored.new_states.try_emplace(state, stored.states[state]);
      outputs.push_back(
          PortOf(stored.new_states[state], graph_.module.states[state]));
    }
    return outputs;
  }

  const graph::Graph& graph_;
  Functions functions_;
  std::vector<Variant> variants_;
  const graph::Variant& first_;
  Builder builder_;
  Names names_;
  Stored stored_;
  Ids arguments_;
  std::set<int> set_states_;
};

}  // namespace

Converted Convert(const inspect::Model& model, const ConvertOptions& options) {
  const graph::Entry& entry = ChooseEntry(model.graph, options.entry);
  inspect::Outline outline = inspect::MakeOutline(
      model, options.flat ? inspect::Form::kFlat : inspect::Form::kByModule);
  passes::RunKeepingOrigins(passes::ExpandFfts, outline.module);
  return Converter(model, outline,
                   ChooseVariants(entry, options.variant, outline))
      .Run(entry.name);
}

}  // namespace ingot::onnx
