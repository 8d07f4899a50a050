#include "compiler/onnx/functions.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/late_symbols.h"
#include "compiler/onnx/operators.h"
#include "compiler/passes/skip_overwritten_fills.h"
#include "runtime/format/operator_text.h"

namespace ingot::onnx {
namespace {

using ir::Op;
using ir::Size;
using ir::Value;

std::string AsIdentifier(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

bool MayFail(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, &Node::may_fail);
}

// The size of some parameter's axis, if one is the symbol.
Id FindInShapes(const Size& symbol, const ir::Function& function,
                const Ids& parameters, Builder& builder) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    const ir::Shape& shape = function.types[function.body.parameters[i]].shape;
    const auto axis = std::ranges::find(shape, symbol);
    if (axis != shape.end()) {
      return builder.SizeOfAxis(parameters[i], axis - shape.begin());
    }
  }
  return kOmitted;
}

}  // namespace

class Functions::Writer {
 public:
  Writer(Functions& functions, const ir::Function& function, Builder& builder,
         Stored& stored)
      : functions_(functions),
        function_(function),
        b_(builder),
        stored_(stored),
        values_(builder, function) {}

  Ids Run(const Ids& arguments) {
    Define(function_.body.parameters, arguments);
    WriteNodes(function_.body);
    return Wholes(function_.body.results);
  }

 private:
  void Define(const std::vector<Value>& values, const Ids& ids) {
    for (size_t i = 0; i < values.size(); ++i) {
      values_.SetWhole(values[i], ids[i]);
    }
  }

  Ids Wholes(const std::vector<Value>& values) {
    Ids ids;
    for (const Value value : values) ids.push_back(values_.Whole(value));
    return ids;
  }

  Port PortFor(Value value) {
    return PortOf(values_.Whole(value), values_.TypeOf(value));
  }

  void WriteNodes(const ir::Region& region) {
    for (const ir::Node& node : region.nodes) Write(node);
  }

  void Write(const ir::Node& node) {
    switch (node.op) {
      case Op::kWeight:
        return Define(node.results, {stored_.weights[node.Literal(0)]});
      case Op::kState:
        return Define(node.results, {stored_.states[node.Literal(0)]});
      case Op::kSetState:
        stored_.new_states[node.Literal(0)] = values_.Whole(node.operands[0]);
        return;
      case Op::kCheck:
        return b_.Check(values_.Whole(node.operands[0]), node.text);
      case Op::kExtent:
        return WriteExtent(node);
      case Op::kWithGradient:
        return Define(node.results, Wholes(node.operands));
      case Op::kCall:
        return WriteCall(node);
      case Op::kIf:
        return WriteBranch(node);
      case Op::kLoop:
      case Op::kWhile:
        return WriteLoop(node);
      default:
        break;
    }
    if (!node.Has(ir::kPure)) Refuse(node);
    for (const auto write :
         {WriteElementwise, WriteMovement, WriteReduction, WriteProduct}) {
      if (std::optional<Tensor> tensor = write(values_, node)) {
        values_[node.result()] = *std::move(tensor);
        return;
      }
    }
    Refuse(node);
  }

  [[noreturn]] void Refuse(const ir::Node& node) const {
    const inspect::Model& model = functions_.model_;
    const std::string& place = model.PlaceOf(node.origin);
    throw UserError(
        Cat(place, place.empty() ? "" : ": ", "ONNX cannot express ",
            node.op == Op::kExternal ? format::OperatorName(node.text)
                                     : std::string(ir::Info(node.op).name),
            ", in ", model.Title(model.ModuleOf(node.origin)),
            "; write it with other operators, or export another entry"));
  }

  void WriteExtent(const ir::Node& node) {
    const Id count = values_.Whole(node.operands[0]);
    const auto [low, high] = ir::RangeOf(node.binds[0]);
    const Id at_least =
        b_.Op("LessOrEqual", {b_.Integer(DType::kI64, low), count});
    const Id at_most =
        b_.Op("LessOrEqual", {count, b_.Integer(DType::kI64, high)});
    b_.Check(b_.Op("And", {at_least, at_most}),
             Cat(ir::kLateSize, " is outside ", low, "..", high));
    b_.Bind(node.binds[0], b_.Reshape(count, {}, {1}));
    values_[node.result()] = {b_.Scalar(DType::kBool, 0), {}, 0};
  }

  // `values` are the node's results, or its body's parameters.
  void BindFromShapes(const ir::Node& node, const std::vector<Value>& values) {
    for (const Size& symbol : node.binds) {
      if (const auto at = ir::FindBinding(function_, node, symbol)) {
        b_.Bind(symbol,
                b_.SizeOfAxis(values_[values[at->result]].id, at->axis));
      }
    }
  }

  void WriteCall(const ir::Node& node) {
    const Callee& callee = functions_.CalleeOf(node.Literal(0));
    Node call{.op = callee.name,
              .inputs = Wholes(node.operands),
              .name = node.text,
              .calls_module = true,
              .may_fail = callee.may_fail};
    for (const size_t symbol : callee.symbols) {
      call.inputs.push_back(b_.Evaluate(node.sizes[symbol + 1]));
    }
    Define(node.results, b_.Append(std::move(call), node.results.size()));
  }

  Ids AppendControl(const char* op, Ids inputs, std::vector<Graph> graphs,
                    size_t outputs) {
    const bool may_fail = std::ranges::any_of(graphs, MayFail);
    return b_.Append({.op = op,
                      .inputs = std::move(inputs),
                      .graphs = std::move(graphs),
                      .may_fail = may_fail},
                     outputs);
  }

  // A loop or a branch that only checks still needs some output.
  Port Placeholder() { return {b_.Scalar(DType::kBool, 0), DType::kBool}; }

  void WriteBranch(const ir::Node& node) {
    const Id condition =
        node.sizes.empty()
            ? values_.Whole(node.operands[0])
            : b_.Cast(b_.EvaluateScalar(node.sizes[0]), DType::kBool);
    const auto side = [&](const char* name, const ir::Region& region) {
      return b_.Build(name, {}, [&] {
        WriteNodes(region);
        std::vector<Port> outputs;
        for (const Value value : region.results) {
          outputs.push_back(PortFor(value));
        }
        return outputs.empty() ? std::vector{Placeholder()} : outputs;
      });
    };
    Define(node.results,
           AppendControl("If", {condition},
                         {side("then_branch", node.regions[0]),
                          side("else_branch", node.regions[1])},
                         std::max<size_t>(node.results.size(), 1)));
    BindFromShapes(node, node.results);
  }

  // A buffer that the loop fills slice by slice becomes a scan output, since
  // carrying it would copy all of it in each step.
  struct LoopParts {
    std::vector<size_t> carried;
    std::map<size_t, const ir::Node*> fillers;
  };

  void WriteLoop(const ir::Node& node) {
    const ir::Region& body = node.regions[0];
    const bool is_while = !body.index;
    LoopParts parts;
    Ids inputs = {is_while ? kOmitted : b_.EvaluateScalar(node.sizes[0]),
                  is_while ? values_.Whole(node.operands[0])
                           : b_.Scalar(DType::kBool, 1)};
    for (size_t slot = 0; slot < node.results.size(); ++slot) {
      const ir::Node* filler =
          is_while ? nullptr : passes::FindFillingUpdate(function_, node, slot);
      if (filler != nullptr) {
        parts.fillers[slot] = filler;
      } else {
        parts.carried.push_back(slot);
        inputs.push_back(
            values_.Whole(node.operands[slot + (is_while ? 1 : 0)]));
      }
    }
    // ONNX Runtime wants at least one carried value.
    if (parts.carried.empty()) inputs.push_back(Placeholder().id);
    const size_t carried = inputs.size() - 2;
    const Ids outputs = AppendControl("Loop", inputs, {LoopBody(node, parts)},
                                      carried + parts.fillers.size());
    for (size_t i = 0; i < parts.carried.size(); ++i) {
      values_.SetWhole(node.results[parts.carried[i]], outputs[i]);
    }
    BindFromShapes(node, node.results);
    size_t next = carried;
    for (const auto& [slot, filler] : parts.fillers) {
      values_.SetWhole(node.results[slot],
                       Assemble(outputs[next++], node, *filler));
    }
  }

  Graph LoopBody(const ir::Node& loop, const LoopParts& parts) {
    const ir::Region& body = loop.regions[0];
    std::vector<Port> inputs = {{b_.NewId(), DType::kI64},
                                {b_.NewId(), DType::kBool}};
    for (const size_t slot : parts.carried) {
      const Value parameter = body.parameters[slot];
      values_.SetWhole(parameter, b_.NewId());
      inputs.push_back(
          PortOf(values_[parameter].id, values_.TypeOf(parameter)));
    }
    if (parts.carried.empty()) inputs.push_back({b_.NewId(), DType::kBool});
    return b_.Build("body", inputs, [&] {
      if (body.index) b_.Bind(*body.index, b_.Reshape(inputs[0].id, {}, {1}));
      BindFromShapes(loop, body.parameters);
      for (const ir::Node& node : body.nodes) {
        const auto is_node = [&](const auto& e) { return e.second == &node; };
        if (std::ranges::none_of(parts.fillers, is_node)) Write(node);
      }
      std::vector outputs = {body.index ? inputs[1] : PortFor(body.results[0])};
      for (const size_t slot : parts.carried) {
        outputs.push_back(PortFor(body.results[slot + (body.index ? 0 : 1)]));
      }
      if (parts.carried.empty()) outputs.push_back(inputs.back());
      for (const auto& [slot, filler] : parts.fillers) {
        outputs.push_back(SliceWrittenBy(*filler));
      }
      return outputs;
    });
  }

  Port SliceWrittenBy(const ir::Node& update) {
    const ir::Type& type = values_.TypeOf(update.operands[1]);
    ir::Type flat = type;
    flat.shape.erase(flat.shape.begin() + update.Literal(0));
    return PortOf(
        b_.Reshape(values_.Whole(update.operands[1]), type.shape, flat.shape),
        flat);
  }

  // From the steps' slices, stacked along the first axis.
  Id Assemble(Id stack, const ir::Node& loop, const ir::Node& update) {
    const ir::Shape& shape = values_.TypeOf(update.result()).shape;
    const Size& count = loop.sizes[0];
    if (update.sizes[1] != loop.regions[0].index) {
      stack = b_.Op("Gather", {stack, b_.Positions(count - 1, count, -1)});
    }
    Integers axes(shape.size() - 1);
    std::iota(axes.begin(), axes.end(), 1);
    axes.insert(axes.begin() + update.Literal(0), 0);
    const Id whole = b_.Transpose(stack, axes);
    if (ir::RangeOf(count).low > 0) return whole;
    // After no steps, a runtime does not know the other sizes.
    return b_.Op("Reshape", {whole, b_.EvaluateAll(shape)},
                 {IntAttribute("allowzero", 1)});
  }

  Functions& functions_;
  const ir::Function& function_;
  Builder& b_;
  Stored& stored_;
  Values values_;
};

Ids Functions::Write(const ir::Function& function, const Ids& arguments,
                     Builder& builder, Stored& stored) {
  return Writer(*this, function, builder, stored).Run(arguments);
}

const Functions::Callee& Functions::CalleeOf(int number) {
  if (callees_.contains(number)) return callees_[number];
  const ir::Function& function = outline_.module.functions[number];
  Builder builder;
  Ids parameters(function.body.parameters.size());
  for (Id& id : parameters) id = builder.NewId();
  std::map<size_t, Id> passed_symbols;
  Graph body = builder.Build("", {}, [&] {
    for (size_t i = 0; i < function.symbols.size(); ++i) {
      Id size =
          FindInShapes(function.symbols[i], function, parameters, builder);
      if (size == kOmitted) size = passed_symbols[i] = builder.NewId();
      builder.Bind(function.symbols[i], size);
    }
    Stored none;
    std::vector<Port> outputs;
    for (const Id id : Write(function, parameters, builder, none)) {
      outputs.push_back({id});
    }
    return outputs;
  });
  const std::set<Id> live = RemoveDeadNodes(body);
  Callee callee{.may_fail = MayFail(body)};
  for (const Id id : parameters) body.inputs.push_back({id});
  for (const auto& [position, id] : passed_symbols) {
    if (!live.contains(id)) continue;
    callee.symbols.push_back(position);
    body.inputs.push_back({id});
  }
  const int module = *outline_.users[number].begin();
  callee.name =
      NameFor(EncodeFunctionBody(body), model_.modules[module].class_name);
  return callees_[number] = std::move(callee);
}

// ONNX's functions have no types, so modules of different sizes may share one.
std::string Functions::NameFor(std::string body,
                               const std::string& class_name) {
  const auto [known, is_new] =
      names_.try_emplace({class_name, std::move(body)});
  if (is_new) {
    known->second = taken_.ForNode(AsIdentifier(class_name));
    encoded_.push_back(EncodeFunctionName(known->second) + known->first.second);
  }
  return known->second;
}

}  // namespace ingot::onnx
