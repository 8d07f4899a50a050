// Which entry a call runs.

#ifndef INGOT_RUNTIME_ENTRY_CHOICE_H_
#define INGOT_RUNTIME_ENTRY_CHOICE_H_

#include <cstddef>

namespace ingot {

// Normally just a number from Program::FindEntry. Variants can also differ in
// what the tensors do not show, such as a dict's keys or a string argument; a
// caller that knows those lists the variants that it means.
struct EntryChoice {
  // NOLINTNEXTLINE(google-explicit-constructor)
  EntryChoice(size_t entry) : index(entry) {}
  EntryChoice(size_t entry, const size_t* allowed, size_t allowed_count)
      : index(entry), variants(allowed), variant_count(allowed_count) {}

  bool Allows(size_t variant) const {
    for (size_t i = 0; i < variant_count; ++i) {
      if (variants[i] == variant) return true;
    }
    return variant_count == 0;
  }

  size_t index;
  const size_t* variants = nullptr;
  size_t variant_count = 0;  // 0 allows all.
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_ENTRY_CHOICE_H_
