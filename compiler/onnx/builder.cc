#include "compiler/onnx/builder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/base/error.h"
#include "runtime/half.h"

namespace ingot::onnx {
namespace {

using ir::AtomKind;
using ir::Shape;
using ir::Size;

template <typename Number>
std::string BytesOf(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// The axes of size 1 that `longer` has beyond `shorter`, if that is all.
std::optional<Integers> ExtraAxes(const Shape& shorter, const Shape& longer) {
  Integers extra;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && shorter[matched] == longer[axis]) {
      ++matched;
    } else if (longer[axis] == 1) {
      extra.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  if (matched != shorter.size()) return std::nullopt;
  return extra;
}

// With Reshape's 0, which copies a size, and its -1, which infers one.
std::optional<Integers> ConstantShape(const Shape& from, const Shape& to) {
  Integers sizes;
  bool others_may_be_zero = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0) return std::nullopt;
    if (to[axis].is_constant()) {
      sizes.push_back(to[axis].constant());
    } else if (axis < from.size() && from[axis] == to[axis]) {
      sizes.push_back(0);
      others_may_be_zero |= ir::RangeOf(to[axis]).low <= 0;
    } else {
      sizes.push_back(-1);
    }
  }
  if (std::ranges::count(sizes, -1) > (others_may_be_zero ? 0 : 1)) {
    return std::nullopt;
  }
  return sizes;
}

}  // namespace

Port PortOf(Id id, const ir::Type& type) {
  Port port{id, type.dtype};
  for (const Size& size : type.shape) {
    port.shape.push_back({.size = size.is_constant() ? size.constant() : -1});
  }
  return port;
}

Graph Builder::Build(std::string name, std::vector<Port> inputs,
                     const std::function<std::vector<Port>()>& fill) {
  Graph graph{.name = std::move(name), .inputs = std::move(inputs)};
  std::vector<Node>* const outer_nodes = std::exchange(nodes_, &graph.nodes);
  const Id first = next_id_;
  graph.outputs = fill();
  // Each output must be a result of its own, of a node in this very graph.
  std::set<Id> unclaimed;
  for (const Node& node : graph.nodes) {
    if (node.op == "Constant") continue;
    unclaimed.insert(node.outputs.begin(), node.outputs.end());
  }
  for (Port& output : graph.outputs) {
    if (unclaimed.erase(output.id) == 0) {
      output.id = Append({.op = "Identity", .inputs = {output.id}}, 1)[0];
    }
  }
  std::erase_if(known_,
                [&](const auto& entry) { return entry.second >= first; });
  nodes_ = outer_nodes;
  return graph;
}

Id Builder::Op(std::string op, Ids inputs,
               std::vector<std::string> attributes) {
  const auto [known, is_new] = known_.try_emplace({op, inputs, attributes});
  if (is_new) {
    const bool is_constant = std::ranges::all_of(
        inputs, [&](Id input) { return constants_.contains(input); });
    known->second =
        Append({std::move(op), std::move(inputs), std::move(attributes)}, 1)[0];
    if (is_constant) constants_.insert(known->second);
  }
  return known->second;
}

Ids Builder::Append(Node node, size_t outputs) {
  while (node.outputs.size() < outputs) node.outputs.push_back(NewId());
  return nodes_->emplace_back(std::move(node)).outputs;
}

Id Builder::Constant(DType dtype, const Integers& shape,
                     std::string_view bytes) {
  return Op("Constant", {}, {TensorAttribute("value", dtype, shape, bytes)});
}

Id Builder::Ints(const Integers& values) {
  std::string bytes;
  for (const int64_t value : values) bytes += BytesOf(value);
  return Constant(DType::kI64, {std::ssize(values)}, bytes);
}

Id Builder::Scalar(DType dtype, double value) {
  const auto single = static_cast<float>(value);
  switch (dtype) {
    case DType::kF64:
      return Constant(dtype, {}, BytesOf(value));
    case DType::kF32:
      return Constant(dtype, {}, BytesOf(single));
    case DType::kF16:
      return Constant(dtype, {}, BytesOf(Half::FromFloat(single)));
    case DType::kBF16:
      return Constant(dtype, {}, BytesOf(BFloat16::FromFloat(single)));
    case DType::kBool:
      return Constant(dtype, {}, BytesOf(value != 0));
    default:
      return Integer(dtype, static_cast<int64_t>(value));
  }
}

Id Builder::Integer(DType dtype, int64_t value) {
  return Constant(dtype, {}, BytesOf(value).substr(0, DTypeBytes(dtype)));
}

Id Builder::Cast(Id value, DType to) {
  return Op("Cast", {value}, {IntAttribute("to", TypeCode(to))});
}

Id Builder::Transpose(Id value, Integers axes) {
  if (const auto inner = transposes_.find(value); inner != transposes_.end()) {
    value = inner->second.first;
    for (int64_t& axis : axes) axis = inner->second.second[axis];
  }
  if (std::ranges::is_sorted(axes)) return value;
  const Id result = Op("Transpose", {value}, {IntsAttribute("perm", axes)});
  transposes_[result] = {value, axes};
  return result;
}

Id Builder::Reshape(Id value, const Shape& from, const Shape& to) {
  if (from == to) return value;
  if (const auto axes = ExtraAxes(from, to)) {
    return Op("Unsqueeze", {value, Ints(*axes)});
  }
  if (const auto axes = ExtraAxes(to, from)) {
    return Op("Squeeze", {value, Ints(*axes)});
  }
  if (const auto sizes = ConstantShape(from, to)) {
    return Op("Reshape", {value, Ints(*sizes)});
  }
  return Op("Reshape", {value, EvaluateAll(to)},
            {IntAttribute("allowzero", 1)});
}

void Builder::Bind(const Size& variable, Id size) {
  variables_[variable.AsAtom()->id] = size;
}

Id Builder::SizeOfAxis(Id tensor, int64_t axis) {
  return Op("Shape", {tensor},
            {IntAttribute("start", axis), IntAttribute("end", axis + 1)});
}

Id Builder::Evaluate(const Size& size) {
  Id total = kOmitted;
  const auto combine = [&](const char* op, Id& so_far, Id next) {
    so_far = so_far == kOmitted ? next : Op(op, {so_far, next});
  };
  for (const ir::Term& term : size.terms()) {
    Id product = kOmitted;
    for (const ir::AtomPtr& factor : term.factors) {
      combine("Mul", product, EvaluateAtom(*factor));
    }
    if (term.coefficient != 1) {
      combine("Mul", product, Ints({term.coefficient}));
    }
    combine("Add", total, product);
  }
  if (size.is_constant() || size.constant() != 0) {
    combine("Add", total, Ints({size.constant()}));
  }
  return total;
}

Id Builder::EvaluateAtom(const ir::Atom& atom) {
  if (atom.is_variable()) return variables_.at(atom.id);
  const Id left = Evaluate(atom.left);
  const Id right = Evaluate(atom.right);
  switch (atom.kind) {
    case AtomKind::kFloorDiv:  // Div truncates, and Mod is Python's.
      return Op("Div", {Op("Sub", {left, Op("Mod", {left, right})}), right});
    case AtomKind::kMod:
      return Op("Mod", {left, right});
    case AtomKind::kMin:
      return Op("Min", {left, right});
    case AtomKind::kMax:
      return Op("Max", {left, right});
    case AtomKind::kEq:
      return Cast(Op("Equal", {left, right}), DType::kI64);
    case AtomKind::kLt:
      return Cast(Op("Less", {left, right}), DType::kI64);
    case AtomKind::kLe:
      return Cast(Op("LessOrEqual", {left, right}), DType::kI64);
    default:
      throw InternalError("an unknown kind of size");
  }
}

Id Builder::EvaluateAll(const std::vector<Size>& sizes) {
  Ids parts;
  Integers constants;
  for (const Size& size : sizes) {
    if (size.is_constant()) {
      constants.push_back(size.constant());
      continue;
    }
    if (!constants.empty()) parts.push_back(Ints(std::exchange(constants, {})));
    parts.push_back(Evaluate(size));
  }
  if (!constants.empty() || parts.empty()) parts.push_back(Ints(constants));
  if (parts.size() == 1) return parts[0];
  return Op("Concat", parts, {IntAttribute("axis", 0)});
}

Id Builder::EvaluateScalar(const Size& size) {
  if (size.is_constant()) return Integer(DType::kI64, size.constant());
  return Reshape(Evaluate(size), {1}, {});
}

Id Builder::Positions(const Size& start, const Size& count, const Size& step) {
  Id positions = Op(
      "Range", {EvaluateScalar(0), EvaluateScalar(count), EvaluateScalar(1)});
  if (step != 1) positions = Op("Mul", {positions, Evaluate(step)});
  return start == 0 ? positions : Op("Add", {positions, Evaluate(start)});
}

// ONNX has no assertion, but an index out of range is an error.
void Builder::Check(Id ok, const std::string& message) {
  // A `raise` in a branch must fail only when that runs, but runtimes compute
  // constants as they load. They leave a random table alone.
  const Id table = constants_.contains(ok)
                       ? Op("RandomUniform", {}, {IntsAttribute("shape", {1})})
                       : Ints({0});
  Append({.op = "Gather",
          .inputs = {table, Cast(Op("Not", {ok}), DType::kI64)},
          .name = "check: " + message,
          .may_fail = true},
         1);
}

}  // namespace ingot::onnx
