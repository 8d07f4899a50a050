// A program as the cache holds it: in place of each kernel's code it has a
// reference to that kernel's own entry.

#ifndef COMPILER_UNLINKED_PROGRAM_H_
#define COMPILER_UNLINKED_PROGRAM_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/key.h"
#include "compiler/compile.h"
#include "compiler/target/target.h"
#include "runtime/format/description.h"

namespace ingot {

// What stands in a description for a kernel's code.
std::string KernelReference(const cache::Key& key, const Target& target);

class UnlinkedProgram {
 public:
  explicit UnlinkedProgram(format::Description with_references);

  // Empty if the bytes are not what Serialize() gives.
  static std::optional<UnlinkedProgram> Parse(std::string_view bytes);
  std::string Serialize() const;

  // These two are parallel, and list each distinct kernel once.
  const std::vector<cache::Key>& keys() const { return keys_; }
  const std::vector<KernelKey>& kernels() const { return kernels_; }

  const format::Description& description() const { return description_; }

  // `code` is parallel to keys().
  format::Description Link(const std::vector<std::string>& code) &&;

 private:
  format::Description description_;
  std::vector<cache::Key> keys_;
  std::vector<KernelKey> kernels_;
  std::vector<size_t> referenced_;  // For each reference, its place in `keys_`.
};

}  // namespace ingot

#endif  // COMPILER_UNLINKED_PROGRAM_H_
