#include "runtime/weights/choose.h"

#include <string>
#include <utility>

#include "runtime/format/weight_layout.h"
#include "runtime/format/weight_match.h"
#include "runtime/weights/fit.h"
#include "runtime/weights/naming.h"
#include "runtime/weights/state_dicts.h"

namespace ingot::internal {
namespace {

Status Invalid(const std::string& message) {
  return {StatusCode::kInvalidArgument, message};
}

// The names of the first and the last required tensor.
std::vector<std::string> SampleNames(const format::Description& description) {
  std::vector<const format::Weight*> required;
  for (size_t index = 0; index < StoredCount(description); ++index) {
    const format::Weight& weight = StoredTensor(description, index);
    if (IsRequired(weight)) required.push_back(&weight);
  }
  if (required.empty()) return {};
  std::vector<std::string> names = required.front()->names;
  const std::vector<std::string>& last = required.back()->names;
  names.insert(names.end(), last.begin(), last.end());
  return names;
}

// The dict of this key, or else the part of a dict whose names start so.
Result<StateDict> FindByKey(const std::vector<StateDict>& dicts,
                            const std::string& key) {
  std::string keys;
  for (const StateDict& dict : dicts) {
    if (dict.key == key) return dict;
    if (!dict.members.empty()) {
      keys += (keys.empty() ? "; it has '" : ", '") + dict.key + "'";
    }
  }
  for (const StateDict& dict : dicts) {
    const std::string outer = JoinKeys(dict.key, "");
    if (key.rfind(outer, 0) != 0) continue;
    StateDict part = PartOf(dict, key.substr(outer.size()));
    if (!part.members.empty()) return part;
  }
  return Invalid("there is no state dict '" + key + "'" + keys);
}

struct Candidate {
  const StateDict* dict;
  std::string prefix;  // That the dict's names have, and the model's lack.
  Fit fit;

  // The key that leaves no other choice.
  std::string Key() const {
    if (prefix.empty()) return dict->key;
    return JoinKeys(dict->key, prefix.substr(0, prefix.size() - 1));
  }
};

class Chooser {
 public:
  Chooser(const format::Description& description, const WeightChoice& choice,
          Syntax syntax)
      : description_(description),
        choice_(choice),
        syntax_(syntax),
        needs_all_(choice.match == WeightMatch::kAll),
        saved_names_(SavedNamesOf(description.loading)) {
    // Only a whole state dict can show that it has a prefix.
    if (needs_all_) samples_ = SampleNames(description);
  }

  Result<std::vector<NamedView>> Choose(const std::vector<StateDict>& dicts) {
    for (const StateDict& dict : dicts) Consider(dict);
    if (fitting_.size() > 1) return Ambiguous();
    const Candidate& best = fitting_.empty() ? nearest_.front() : fitting_[0];
    INGOT_RETURN_IF_ERROR(Check(best));
    return best.fit.values;
  }

 private:
  bool Fits(const Fit& fit) const {
    return !fit.has_wrong_shape &&
           (needs_all_ ? fit.missing.empty() : !fit.values.empty());
  }

  // As in PyTorch, a dict that has the model's own names means those.
  void Consider(const StateDict& dict) {
    bool is_own = true;
    for (const Naming& naming :
         PossibleNamings(samples_, saved_names_, dict.members)) {
      Candidate next{&dict, naming.extra(),
                     FitOf(description_, dict.members, naming, choice_.unused)};
      const bool fits = Fits(next.fit);
      if (fits) {
        AddFitting(std::move(next));
      } else {
        AddMisfit(std::move(next));
      }
      if (std::exchange(is_own, false) && fits) return;
    }
  }

  void AddFitting(Candidate next) {
    for (Candidate& earlier : fitting_) {
      if (!HaveSameValues(earlier.fit, next.fit)) continue;
      if (next.fit.unexpected.size() < earlier.fit.unexpected.size()) {
        earlier = std::move(next);
      }
      return;
    }
    if (fitting_.size() < kMaxNamed) fitting_.push_back(std::move(next));
  }

  void AddMisfit(Candidate next) {
    const auto nearness = [](const Fit& fit) {
      return std::pair(fit.values.size(), fit.unexpected.size());
    };
    if (!nearest_.empty() && nearness(next.fit) <= nearness(nearest_[0].fit)) {
      return;
    }
    nearest_.clear();
    nearest_.push_back(std::move(next));
  }

  Status Ambiguous() const {
    std::string names;
    std::string lines;
    for (const Candidate& each : fitting_) {
      const std::string key = each.Key();
      names += names.empty() ? "" : " and ";
      names += key == kTopKey ? "the top level" : "'" + key + "'";
      lines += (lines.empty() ? "" : " or ") + SpellKey(syntax_, key);
    }
    return Invalid("several state dicts fit the model: " + names +
                   "; choose one with " + lines);
  }

  Status Check(const Candidate& candidate) const {
    const auto& [dict, prefix, fit] = candidate;
    if (!dict->repeated.empty()) {
      return Invalid("'" + dict->repeated + "' is given twice; keep one");
    }
    if (needs_all_ && !fit.missing.empty()) return Missing(candidate);
    INGOT_RETURN_IF_ERROR(fit.bad_value);
    if (fit.unexpected.empty()) return {};
    return Invalid(ExplainUnexpected(fit, syntax_, choice_.unused));
  }

  Status Missing(const Candidate& candidate) const {
    const auto& [dict, prefix, fit] = candidate;
    if (fit.values.empty() && fit.unexpected.empty()) {
      std::string objects;
      for (const auto& [name, member] : dict->members) {
        if (member.view != nullptr) continue;
        objects +=
            ", and '" + std::string(name) + "' is " + member.unreadable->type;
      }
      return Invalid("there is no state dict of the model's" + objects +
                     "; supply what torch.save(model.state_dict(), "
                     "'weights.pt') writes");
    }
    const std::string& hook = description_.loading.hook;
    if (hook.empty() || fit.unexpected.empty()) {
      return Invalid(ExplainMissing(fit, dict->reader));
    }
    return Invalid(hook + " may rename tensors, but only in a build: " +
                   ExplainMissing(fit, ""));
  }

  static constexpr size_t kMaxNamed = 8;

  const format::Description& description_;
  const WeightChoice& choice_;
  const Syntax syntax_;
  const bool needs_all_;
  const Naming::SavedNames saved_names_;
  std::vector<std::string> samples_;
  std::vector<Candidate> fitting_;
  std::vector<Candidate> nearest_;  // At most one, of those that do not fit.
};

}  // namespace

Result<std::vector<NamedView>> ChooseWeights(
    const format::Description& description, const WeightsFile& files,
    const WeightChoice& choice, Syntax syntax) {
  std::vector<StateDict> dicts = StateDictsOf(files);
  if (!choice.key.empty()) {
    Result<StateDict> dict = FindByKey(dicts, choice.key);
    if (!dict.ok()) return dict.status();
    dicts = {std::move(*dict)};
  }
  return Chooser(description, choice, syntax).Choose(dicts);
}

}  // namespace ingot::internal
