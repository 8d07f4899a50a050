// Picks the variant of an entry whose guards hold.

#ifndef INGOT_RUNTIME_INTERNAL_DISPATCHER_H_
#define INGOT_RUNTIME_INTERNAL_DISPATCHER_H_

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/entry_choice.h"
#include "runtime/format/description.h"
#include "runtime/internal/interpreter.h"
#include "runtime/status.h"
#include "runtime/view.h"

namespace ingot::internal {

class Dispatcher {
 public:
  explicit Dispatcher(const format::Entry& entry);

  // The inputs are well formed. Allocates only to word an error, which leaves
  // out the entry's name.
  Status Choose(const EntryChoice& choice, const AnyView* inputs, size_t count,
                size_t* variant);

  // For messages about a call whose variant is not known yet.
  std::string InputName(size_t index, size_t count) const;

 private:
  Status Explain(const EntryChoice& choice, const AnyView* inputs,
                 size_t count);

  const format::Entry* entry_;
  std::vector<Interpreter> guards_;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_DISPATCHER_H_
