// How well one state dict, under one naming, suits a model.

#ifndef INGOT_RUNTIME_WEIGHTS_FIT_H_
#define INGOT_RUNTIME_WEIGHTS_FIT_H_

#include <set>
#include <string>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/status.h"
#include "runtime/view.h"
#include "runtime/weights/naming.h"

namespace ingot::internal {

struct Fit {
  std::vector<NamedView> values;  // Under the model's names.
  // These are as the files spell them.
  std::set<std::string> known;  // All of the model's names.
  std::vector<std::string> missing;
  std::vector<std::string> unexpected;

  Status bad_value;  // The first of a wrong type or shape.
  bool has_wrong_shape = false;
};

// Names that match one of `unused` are not unexpected.
Fit FitOf(const format::Description& description, const Members& members,
          const Naming& naming, const std::vector<std::string>& unused);

// Whether both would give the model the very same memory.
bool HaveSameValues(const Fit& a, const Fit& b);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_FIT_H_
