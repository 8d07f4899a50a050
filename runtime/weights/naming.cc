#include "runtime/weights/naming.h"

#include <set>
#include <utility>

namespace ingot::internal {
namespace {

constexpr size_t kMaxPrefixes = 64;

// "a.b." for "a.b.c" and "c". Empty unless `name` ends in a dot and `suffix`.
std::string_view PrefixBefore(std::string_view name, std::string_view suffix) {
  if (name.size() <= suffix.size()) return {};
  const std::string_view prefix = name.substr(0, name.size() - suffix.size());
  const bool ends =
      prefix.back() == '.' && name.substr(prefix.size()) == suffix;
  return ends ? prefix : std::string_view();
}

}  // namespace

Naming::Naming(const SavedNames* saved, std::string extra, std::string absent)
    : saved_(saved), extra_(std::move(extra)), absent_(std::move(absent)) {}

std::optional<std::string> Naming::InFile(std::string_view name) const {
  if (saved_ != nullptr) {
    const auto found = saved_->find(name);
    if (found != saved_->end()) name = found->second;
  }
  if (name.substr(0, absent_.size()) != absent_) return std::nullopt;
  return extra_ + std::string(name.substr(absent_.size()));
}

Naming::SavedNames SavedNamesOf(const format::Loading& loading) {
  Naming::SavedNames saved;
  for (size_t i = 1; i < loading.saved_names.size(); i += 2) {
    saved[loading.saved_names[i]] = loading.saved_names[i - 1];
  }
  return saved;
}

std::vector<Naming> PossibleNamings(const std::vector<std::string>& samples,
                                    const Naming::SavedNames& saved,
                                    const Members& members) {
  std::vector<const Naming::SavedNames*> schemes = {nullptr};
  if (!saved.empty()) schemes.push_back(&saved);
  std::vector<Naming> namings;
  for (const Naming::SavedNames* scheme : schemes) {
    std::set<std::pair<std::string, std::string>> prefixes = {{}};
    for (const std::string& sample : samples) {
      const std::string own =
          Naming(scheme, "", "").InFile(sample).value_or("");
      for (const auto& [name, member] : members) {
        if (prefixes.size() > kMaxPrefixes) break;
        prefixes.emplace(PrefixBefore(name, own), PrefixBefore(own, name));
      }
    }
    for (const auto& [extra, absent] : prefixes) {
      namings.emplace_back(scheme, extra, absent);
    }
  }
  return namings;
}

}  // namespace ingot::internal
