#include "runtime/format/weight_match.h"

#include <map>
#include <string_view>

#include "runtime/format/weight_layout.h"
#include "runtime/strided.h"

namespace ingot::format {
namespace {

Status Invalid(const std::string& message) {
  return {StatusCode::kInvalidArgument, message};
}

// Whether `longer` is "<something>.<shorter>".
bool AddsPrefix(std::string_view longer, std::string_view shorter) {
  return longer.size() > shorter.size() &&
         longer.substr(longer.size() - shorter.size()) == shorter &&
         longer[longer.size() - shorter.size() - 1] == '.';
}

Status Missing(const std::vector<std::string>& names,
               const std::vector<NamedView>& values) {
  const std::string& name = names.front();
  std::string message = "there is no tensor named '" + name + "'";
  if (names.size() > 1) {
    message += " (" + std::to_string(names.size()) + " are missing)";
  }
  for (const NamedView& value : values) {
    if (AddsPrefix(value.name, name) || AddsPrefix(name, value.name)) {
      return Invalid(
          message + ", though there is '" + value.name +
          "'; give the tensors the names in the model's state_dict()");
    }
  }
  return Invalid(message + "; supply all of the model's state_dict()");
}

}  // namespace

Status CheckWeightValue(const Weight& weight, const std::string& name,
                        const AnyView& value) {
  internal::Footprint footprint;
  if (const Status status = Measure(value, &footprint); !status.ok()) {
    return Invalid("'" + name + "'" + status.message());
  }
  const bool same_shape = value.shape == Shape(weight.shape);
  if (same_shape && IsConvertible(value.dtype, weight.dtype)) return {};
  return Invalid("'" + name + "' is " + TypeText(value.dtype, value.shape) +
                 ", but the model needs " +
                 TypeText(weight.dtype, weight.shape) +
                 (same_shape ? "; convert it to that type"
                             : "; use weights from a model of these sizes"));
}

Result<std::vector<const AnyView*>> MatchWeights(
    const Description& description, const std::vector<NamedView>& values,
    bool complete) {
  std::map<std::string_view, const AnyView*> unused;
  for (const NamedView& value : values) {
    if (!unused.emplace(value.name, &value.view).second) {
      return Invalid("'" + value.name + "' is given twice; keep one");
    }
  }
  const std::map<std::string_view, const AnyView*> by_name = unused;
  std::vector<const AnyView*> matches(StoredCount(description));
  std::vector<std::string> missing;
  for (size_t index = 0; index < matches.size(); ++index) {
    const Weight& weight = StoredTensor(description, index);
    if (weight.kind == WeightKind::kConstant) continue;
    for (const std::string& name : weight.names) {
      const auto found = by_name.find(name);
      if (found == by_name.end()) continue;
      INGOT_RETURN_IF_ERROR(CheckWeightValue(weight, name, *found->second));
      matches[index] = found->second;
      unused.erase(name);
    }
    if (matches[index] == nullptr) {
      missing.push_back(weight.names.empty() ? "" : weight.names.front());
    }
  }
  if (complete && !missing.empty()) return Missing(missing, values);
  if (!complete && !unused.empty()) {
    return Invalid("the program has no parameter or buffer named '" +
                   std::string(unused.begin()->first) + "'");
  }
  return matches;
}

}  // namespace ingot::format
