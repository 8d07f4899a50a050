#include "runtime/weights/advice.h"

#include <algorithm>
#include <iterator>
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

struct Renaming {
  std::string from;
  std::string to;
  size_t kept_parts = 0;
};

// ".a" and ".b" for "a.b".
std::vector<std::string> PartsOf(const std::string& name) {
  std::vector<std::string> parts = {"."};
  for (const char c : name) {
    if (c == '.') parts.emplace_back();
    parts.back() += c;
  }
  return parts;
}

// The one stretch of whole parts in which the names differ.
Renaming Difference(const std::string& from, const std::string& to) {
  const std::vector<std::string> a = PartsOf(from);
  const std::vector<std::string> b = PartsOf(to);
  const size_t most = std::min(a.size(), b.size());
  size_t head = 0;
  size_t tail = 0;
  while (head < most && a[head] == b[head]) ++head;
  while (head + tail < most &&
         a[a.size() - 1 - tail] == b[b.size() - 1 - tail]) {
    ++tail;
  }
  const size_t kept = head + tail;
  // An insertion needs something to replace.
  if (kept == a.size()) --(head > 0 ? head : tail);
  const auto stretch = [&](const std::vector<std::string>& parts) {
    std::string text;
    for (size_t i = head; i < parts.size() - tail; ++i) text += parts[i];
    if (tail > 0) text += '.';
    return text.substr(head == 0 && !text.empty() ? 1 : 0);
  };
  return {stretch(a), stretch(b), kept};
}

// As Python's str.replace.
std::string Renamed(std::string name, const Renaming& renaming) {
  const auto& [from, to, kept_parts] = renaming;
  for (size_t at = name.find(from); at != std::string::npos;
       at = name.find(from, at + to.size())) {
    name.replace(at, from.size(), to);
  }
  return name;
}

// From the one spare name that is most like `wanted`. Where two are as like it,
// a guess might swap two tensors of one shape, so there is none.
std::optional<Renaming> FindRenaming(const std::string& wanted,
                                     const std::vector<std::string>& spare) {
  Renaming best;
  bool is_alone = false;
  for (const std::string& name : spare) {
    Renaming next = Difference(name, wanted);
    if (next.kept_parts < best.kept_parts) continue;
    is_alone = next.kept_parts > best.kept_parts;
    best = std::move(next);
  }
  if (!is_alone || best.from.empty()) return std::nullopt;
  return best;
}

// Python's calls of str.replace that give every missing name, or "".
std::string RenamingCalls(const Fit& fit) {
  constexpr int kMaxCalls = 4;
  std::set<std::string> missing(fit.missing.begin(), fit.missing.end());
  std::vector<std::string> spare = fit.unexpected;
  std::vector<std::string> given;
  std::set_difference(fit.known.begin(), fit.known.end(), missing.begin(),
                      missing.end(), std::back_inserter(given));
  std::string calls;
  for (int count = 0; count < kMaxCalls && !missing.empty(); ++count) {
    const std::optional<Renaming> renaming =
        FindRenaming(*missing.begin(), spare);
    if (!renaming) break;
    for (const std::string& name : given) {
      if (Renamed(name, *renaming) != name) return "";
    }
    calls += ".replace(" + QuoteJson(renaming->from) + ", " +
             QuoteJson(renaming->to) + ")";
    std::vector<std::string> rest;
    for (const std::string& name : spare) {
      std::string renamed = Renamed(name, *renaming);
      (missing.erase(renamed) > 0 ? given : rest).push_back(std::move(renamed));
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
