// How the names in a state dict correspond to a model's.

#ifndef INGOT_RUNTIME_WEIGHTS_NAMING_H_
#define INGOT_RUNTIME_WEIGHTS_NAMING_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/view.h"
#include "runtime/weights/tensor_list.h"

namespace ingot::internal {

// One of the two is set.
struct Member {
  const AnyView* view = nullptr;
  const UnreadableTensor* unreadable = nullptr;
};
using Members = std::map<std::string_view, Member>;

// One way to spell all of a model's names.
class Naming {
 public:
  using SavedNames = std::map<std::string_view, std::string_view>;

  Naming() = default;
  // The files have `extra` before every name, or lack `absent`. Names among the
  // keys of `saved` are first replaced by what save_pretrained writes.
  Naming(const SavedNames* saved, std::string extra, std::string absent);

  // What the files call the model's `name`, if they can have it.
  std::optional<std::string> InFile(std::string_view name) const;

  const std::string& extra() const { return extra_; }

 private:
  const SavedNames* saved_ = nullptr;
  std::string extra_;
  std::string absent_;
};

// By the names of the state dict. It points into `loading`.
Naming::SavedNames SavedNamesOf(const format::Loading& loading);

// The spellings that `members` may use for a model that has the names
// `samples`, starting with the model's own.
std::vector<Naming> PossibleNamings(const std::vector<std::string>& samples,
                                    const Naming::SavedNames& saved,
                                    const Members& members);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_NAMING_H_
