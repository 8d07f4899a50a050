#include "compiler/header/overloads.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "compiler/base/text.h"
#include "runtime/weights/json.h"

namespace ingot::header {
namespace {

using internal::Json;

std::string ElementType(DType dtype) {
  constexpr std::array<std::string_view, kDTypeCount> kTypes = {
      "float",   "double",  "ingot::Half", "ingot::BFloat16", "int64_t",
      "int32_t", "int16_t", "int8_t",      "uint8_t",         "bool"};
  return std::string(kTypes[static_cast<size_t>(dtype)]);
}

Json StructurePart(const format::Variant& variant, std::string_view part) {
  const std::optional<Json> structure = Json::Parse(variant.structure);
  const Json* tree = structure ? structure->Find(part) : nullptr;
  return tree == nullptr ? Json{} : *tree;
}

struct Leaf {
  std::string path;  // Of keys and positions; empty if it has no key.
  bool scalar = false;
};

// The leaves of the arguments or of the result in a variant's structure (see
// docs/ir.md), by their numbers.
class Leaves {
 public:
  Leaves(const format::Variant& variant, std::string_view part) {
    const Json tree = StructurePart(variant, part);
    if (tree.kind == Json::Kind::kArray) {
      VisitPairs(tree, "");
    } else {
      Visit(tree, "");
    }
  }

  Leaf operator[](size_t index) const {
    const auto found = leaves_.find(static_cast<int64_t>(index));
    return found == leaves_.end() ? Leaf{} : found->second;
  }

 private:
  // NOLINTBEGIN(misc-no-recursion): the JSON reader bounds the depth.
  void Visit(const Json& tree, const std::string& path) {
    for (const Json& member : tree.items) {
      if (member.key == "tensor" || member.key == "scalar") {
        leaves_.emplace(member.AsInteger().value_or(-1),
                        Leaf{path, member.key == "scalar"});
      } else if (member.key == "dict" || member.key == "record") {
        VisitPairs(member, path);
      } else if (member.key == "tuple" || member.key == "list") {
        for (size_t i = 0; i < member.items.size(); ++i) {
          Visit(member.items[i], path.empty() ? path : Cat(path, "_", i));
        }
      }
    }
  }

  void VisitPairs(const Json& pairs, const std::string& path) {
    for (const Json& pair : pairs.items) {
      if (pair.items.size() < 2) continue;
      Visit(pair.items[1],
            Cat(path, path.empty() ? "" : "_", pair.items[0].text));
    }
  }
  // NOLINTEND(misc-no-recursion)

  std::map<int64_t, Leaf> leaves_;
};

std::vector<Parameter> Parameters(const format::Variant& variant) {
  const Leaves leaves(variant, "arguments");
  std::vector<Parameter> parameters;
  for (const format::Port& port : variant.inputs) {
    parameters.push_back(
        {port.name, ElementType(port.dtype), leaves[parameters.size()].scalar});
  }
  for (const int32_t index : variant.written_inputs) {
    parameters[index].written = true;
  }
  return parameters;
}

bool AreAlike(const Parameter& a, const Parameter& b) {
  return a.element == b.element && a.scalar == b.scalar;
}

}  // namespace

std::string Parameter::Type() const {
  if (scalar) return element;
  return Cat("const ingot::View<", written ? "" : "const ", element, ">&");
}

std::vector<Output> Outputs(const format::Variant& variant) {
  const Leaves leaves(variant, "result");
  std::vector<Output> outputs;
  const size_t count = variant.outputs.size() - variant.written_inputs.size();
  const int64_t first_of_weights =
      StructurePart(variant, "input_gradients").AsInteger().value_or(INT64_MAX);
  for (size_t i = 0; i < count; ++i) {
    const std::string path = leaves[i].path;
    outputs.push_back({path.empty() ? Cat("output_", i) : path,
                       ElementType(variant.outputs[i].dtype),
                       std::cmp_greater_equal(i, first_of_weights)});
  }
  if (count > 0 && !StructurePart(variant, "backward").items.empty()) {
    outputs.back().name = "saved";
    outputs.back().is_saved = true;
  }
  return outputs;
}

bool Overload::HasTypesOf(const Overload& other) const {
  return std::ranges::equal(parameters, other.parameters, AreAlike);
}

std::vector<std::string> Statistics(const format::Description& description) {
  for (const format::Entry& entry : description.entries) {
    std::vector<std::string> names;
    const Json noted = StructurePart(entry.variants.front(), "statistics");
    names.reserve(noted.items.size());
    for (const Json& name : noted.items) names.push_back(name.text);
    if (!names.empty()) return names;
  }
  return {};
}

bool TakeSameArguments(const format::Variant& a, const format::Variant& b) {
  return std::ranges::equal(a.inputs, b.inputs, {}, &format::Port::name,
                            &format::Port::name) &&
         StructurePart(a, "arguments") == StructurePart(b, "arguments");
}

std::vector<Overload> Overloads(const format::Entry& entry) {
  std::vector<Overload> overloads;
  for (size_t index = 0; index < entry.variants.size(); ++index) {
    const format::Variant& variant = entry.variants[index];
    Overload own{{index}, Parameters(variant), Outputs(variant)};
    const auto same =
        std::ranges::find_if(overloads, [&](const Overload& each) {
          return each.HasTypesOf(own) &&
                 TakeSameArguments(entry.variants[each.variants[0]], variant);
        });
    if (same == overloads.end()) {
      overloads.push_back(std::move(own));
      continue;
    }
    same->variants.push_back(index);
    same->outputs_agree &= same->outputs == own.outputs;
    for (size_t i = 0; i < own.parameters.size(); ++i) {
      same->parameters[i].written |= own.parameters[i].written;
    }
  }
  return overloads;
}

}  // namespace ingot::header
