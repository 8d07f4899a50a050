#include "runtime/weights/advice.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "runtime/weights/json.h"

namespace ingot::internal {
namespace {

constexpr size_t kMaxPatterns = 50;

std::string QuoteForShell(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string SpellUnused(Syntax syntax, const std::vector<std::string>& list) {
  std::string flags;
  std::string items;
  for (const std::string& item : list) {
    flags += " --unused-weights " + QuoteForShell(item);
    items += (items.empty() ? "" : ", ") + QuoteJson(item);
  }
  if (syntax == Syntax::kCommandLine) return flags.substr(1);
  if (syntax == Syntax::kBazel) return "unused_weights = [" + items + "]";
  if (syntax == Syntax::kPython) return "unused=[" + items + "]";
  return "unused = {" + items + "}";
}

std::string LastPart(const std::string& name) {
  return name.substr(name.rfind('.') + 1);
}

// The widest pattern for `name` that matches none of `known`.
std::string PatternFor(const std::string& name,
                       const std::set<std::string>& known,
                       const std::set<std::string>& known_last_parts) {
  if (name.find_first_of("*?[\\") != std::string::npos) return name;
  size_t dot = name.find('.');
  for (; dot != std::string::npos; dot = name.find('.', dot + 1)) {
    const std::string prefix = name.substr(0, dot + 1);
    const auto next = known.lower_bound(prefix);
    if (next == known.end() || next->rfind(prefix, 0) != 0) return prefix + "*";
  }
  const std::string last = LastPart(name);
  return last != name && known_last_parts.count(last) == 0 ? "*." + last : name;
}

using Renaming = std::pair<std::string, std::string>;

// The one stretch in which the names differ, with a whole part on each side.
Renaming Difference(const std::string& from, const std::string& to) {
  const size_t most = std::min(from.size(), to.size());
  size_t head = 0;
  while (head < most && from[head] == to[head]) ++head;
  head = head == 0 ? 0 : from.rfind('.', head - 1) + 1;
  size_t tail = 0;
  while (tail < most - head &&
         from[from.size() - 1 - tail] == to[to.size() - 1 - tail]) {
    ++tail;
  }
  while (tail > 0 && from[from.size() - tail] != '.') --tail;
  if (tail > 0) --tail;
  return {from.substr(head, from.size() - tail - head),
          to.substr(head, to.size() - tail - head)};
}

// As Python's str.replace.
std::string Renamed(std::string name, const Renaming& renaming) {
  const auto& [from, to] = renaming;
  for (size_t at = name.find(from); at != std::string::npos;
       at = name.find(from, at + to.size())) {
    name.replace(at, from.size(), to);
  }
  return name;
}

// One that gives the first missing name, keeps the names that are right, and
// gives as many of the others as it can.
std::optional<Renaming> FindRenaming(const Fit& fit,
                                     const std::set<std::string>& missing,
                                     const std::vector<std::string>& spare) {
  constexpr size_t kMaxTries = 2000;
  std::optional<Renaming> best;
  std::pair<size_t, int64_t> best_score;
  for (size_t i = 0; i < std::min(spare.size(), kMaxTries); ++i) {
    const Renaming renaming = Difference(spare[i], *missing.begin());
    if (renaming.first.empty()) continue;
    const auto gains = [&](const std::string& name) {
      return missing.count(Renamed(name, renaming)) > 0;
    };
    const auto loses = [&](const std::string& name) {
      return name.find(renaming.first) != std::string::npos &&
             std::find(fit.missing.begin(), fit.missing.end(), name) ==
                 fit.missing.end();
    };
    const std::pair<size_t, int64_t> score = {
        std::count_if(spare.begin(), spare.end(), gains),
        -static_cast<int64_t>(renaming.first.size())};
    if (score.first == 0 || (best && score <= best_score)) continue;
    if (std::any_of(fit.known.begin(), fit.known.end(), loses)) continue;
    best = renaming;
    best_score = score;
  }
  return best;
}

// Python's calls of str.replace that give every missing name, or "".
std::string RenamingCalls(const Fit& fit) {
  constexpr int kMaxCalls = 4;
  std::set<std::string> missing(fit.missing.begin(), fit.missing.end());
  std::vector<std::string> spare = fit.unexpected;
  std::string calls;
  for (int count = 0; count < kMaxCalls && !missing.empty(); ++count) {
    const std::optional<Renaming> renaming = FindRenaming(fit, missing, spare);
    if (!renaming) break;
    calls += ".replace(" + QuoteJson(renaming->first) + ", " +
             QuoteJson(renaming->second) + ")";
    std::vector<std::string> rest;
    for (const std::string& name : spare) {
      std::string renamed = Renamed(name, *renaming);
      if (missing.erase(renamed) == 0) rest.push_back(std::move(renamed));
    }
    spare = std::move(rest);
  }
  return missing.empty() ? calls : "";
}

std::string FirstOf(const std::vector<std::string>& names) {
  const std::string first = "'" + names.front() + "'";
  if (names.size() == 1) return first;
  return first + " and " + std::to_string(names.size() - 1) + " more";
}

}  // namespace

std::string SpellKey(Syntax syntax, const std::string& key) {
  if (syntax == Syntax::kCommandLine) {
    return "--weights-key " + QuoteForShell(key);
  }
  if (syntax == Syntax::kBazel) return "weights_key = " + QuoteJson(key);
  return (syntax == Syntax::kPython ? "key=" : "key = ") + QuoteJson(key);
}

std::string ExplainUnexpected(const Fit& fit, Syntax syntax,
                              std::vector<std::string> unused) {
  std::set<std::string> last_parts;
  for (const std::string& name : fit.known) last_parts.insert(LastPart(name));
  std::set<std::string> patterns;
  for (const std::string& name : fit.unexpected) {
    patterns.insert(PatternFor(name, fit.known, last_parts));
    if (patterns.size() == kMaxPatterns) break;
  }
  unused.insert(unused.end(), patterns.begin(), patterns.end());
  return "the model lacks " + FirstOf(fit.unexpected) +
         "; use the model that these weights are from, or leave them out "
         "with " +
         SpellUnused(syntax, unused);
}

std::string ExplainMissing(const Fit& fit, const std::string& reader) {
  const std::string cause = "there is no tensor named " + FirstOf(fit.missing);
  if (fit.unexpected.empty()) {
    return cause + "; supply all of the model's state_dict()";
  }
  const std::string both =
      cause + ", and the model lacks " + FirstOf(fit.unexpected);
  const std::string calls = reader.empty() ? "" : RenamingCalls(fit);
  if (calls.empty()) {
    return both +
           "; load the file into the model in PyTorch, and supply what "
           "torch.save(model.state_dict(), 'weights.pt') writes";
  }
  return both + "; if these are the same tensors, rename them with " +
         "torch.save({k" + calls + ": v for k, v in " + reader +
         ".items()}, 'weights.pt')";
}

}  // namespace ingot::internal
