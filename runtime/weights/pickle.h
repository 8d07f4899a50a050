// Reads a pickle as plain data. Nothing that it names is imported or called.

#ifndef INGOT_RUNTIME_WEIGHTS_PICKLE_H_
#define INGOT_RUNTIME_WEIGHTS_PICKLE_H_

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "runtime/status.h"

namespace ingot::internal {

struct PickleObject {
  enum class Kind : uint8_t {
    kOther,  // None, a float, bytes or a big integer.
    kInteger,
    kString,
    kSequence,    // A tuple, a list or a set: `items`.
    kDict,        // `items` alternate between keys and values.
    kGlobal,      // `module` and `text`.
    kCall,        // `items` are the callee and a tuple of arguments.
    kPersistent,  // `items` holds the id.
  };

  bool IsGlobal(std::string_view in_module, std::string_view name) const {
    return kind == Kind::kGlobal && module == in_module && text == name;
  }

  Kind kind = Kind::kOther;
  int64_t integer = 0;
  std::string_view module;
  std::string_view text;
  std::vector<const PickleObject*> items;  // There may be cycles.
};

// Returns the top object, and keeps it and all others in `objects`. Strings
// point into `bytes`. A subclass of dict that has items becomes a dict.
Result<const PickleObject*> ReadPickle(std::string_view bytes,
                                       std::deque<PickleObject>* objects);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_PICKLE_H_
