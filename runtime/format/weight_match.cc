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

}  // namespace

bool IsRequired(const Weight& weight) {
  if (weight.kind == WeightKind::kConstant) return false;
  if (weight.kind != WeightKind::kBuffer || weight.names.empty()) return true;
  const std::string& name = weight.names.front();
  return name.substr(name.rfind('.') + 1) != "num_batches_tracked";
}

Status CheckReplaceable(const Description& description, WeightMatch match) {
  if (!description.loading.hook_computes || match == WeightMatch::kAssign) {
    return {};
  }
  return Invalid("the model loads weights through " + description.loading.hook +
                 ", which a compiled program cannot run; build it again with "
                 "the new weights");
}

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
    WeightMatch match) {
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
    if (matches[index] == nullptr && IsRequired(weight)) {
      missing.push_back(weight.names.empty() ? "" : weight.names.front());
    }
  }
  if (match == WeightMatch::kAll && !missing.empty()) {
    return Invalid("there is no tensor named '" + missing.front() + "' (" +
                   std::to_string(missing.size()) +
                   " missing); supply all of the model's state_dict()");
  }
  for (const std::string& name : description.loading.ignored) {
    unused.erase(name);
  }
  if (!unused.empty()) {
    return Invalid("the program has no parameter or buffer named '" +
                   std::string(unused.begin()->first) + "'");
  }
  return matches;
}

}  // namespace ingot::format
