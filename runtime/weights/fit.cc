#include "runtime/weights/fit.h"

#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "runtime/format/weight_layout.h"
#include "runtime/format/weight_match.h"
#include "runtime/strided.h"

namespace ingot::internal {
namespace {

Status CheckMember(const format::Weight& weight, const std::string& name,
                   const Member& member) {
  if (member.view != nullptr) {
    return CheckWeightValue(weight, name, *member.view);
  }
  return {StatusCode::kInvalidArgument,
          "'" + name + "' is " + member.unreadable->type +
              ", which Ingot cannot read; save it as a plain tensor, with the "
              "type that the model uses"};
}

void Take(const format::Weight& weight, const Members& members,
          const Naming& naming, Fit* fit) {
  bool is_there = false;
  for (const std::string& own : weight.names) {
    const std::optional<std::string> name = naming.InFile(own);
    if (!name) continue;
    fit->known.insert(*name);
    const auto found = members.find(*name);
    if (found == members.end()) continue;
    is_there = true;
    const Member& member = found->second;
    if (fit->bad_value.ok())
      fit->bad_value = CheckMember(weight, *name, member);
    if (member.view == nullptr) continue;
    fit->has_wrong_shape |= member.view->shape != Shape(weight.shape);
    fit->values.push_back({own, *member.view});
  }
  if (is_there || !IsRequired(weight)) return;
  const std::string own = weight.names.empty() ? "" : weight.names.front();
  fit->missing.push_back(naming.InFile(own).value_or(own));
}

// A pattern may spell a name with the files' prefix, or without it.
bool IsUnused(const std::string& name, const std::string& prefix,
              const std::vector<std::string>& patterns) {
  const char* rest =
      name.c_str() + (name.rfind(prefix, 0) == 0 ? prefix.size() : 0);
  return std::any_of(patterns.begin(), patterns.end(), [&](const auto& each) {
    return each == name || fnmatch(each.c_str(), name.c_str(), 0) == 0 ||
           fnmatch(each.c_str(), rest, 0) == 0;
  });
}

}  // namespace

Fit FitOf(const format::Description& description, const Members& members,
          const Naming& naming, const std::vector<std::string>& unused) {
  Fit fit;
  for (size_t index = 0; index < StoredCount(description); ++index) {
    const format::Weight& weight = StoredTensor(description, index);
    if (weight.kind == format::WeightKind::kConstant) continue;
    Take(weight, members, naming, &fit);
  }
  for (const std::string& own : description.loading.ignored) {
    if (const auto name = naming.InFile(own)) fit.known.insert(*name);
  }
  for (const auto& [key, member] : members) {
    const std::string name(key);
    if ((member.view != nullptr || member.unreadable->is_tensor) &&
        fit.known.count(name) == 0 && !IsUnused(name, naming.extra(), unused)) {
      fit.unexpected.push_back(name);
    }
  }
  return fit;
}

bool HaveSameValues(const Fit& a, const Fit& b) {
  return std::equal(a.values.begin(), a.values.end(), b.values.begin(),
                    b.values.end(), [](const NamedView& x, const NamedView& y) {
                      return x.name == y.name && AreOneView(x.view, y.view);
                    });
}

}  // namespace ingot::internal
