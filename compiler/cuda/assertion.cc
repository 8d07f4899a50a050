#include "compiler/cuda/assertion.h"

#include "compiler/base/text.h"

namespace ingot::cuda {

Kernel AssertionKernel(const std::vector<std::string>& messages) {
  Part part{.name = "assert",
            .parameters = {{"const u8", "holds", /*is_pointer=*/true}}};
  for (size_t i = 0; i < messages.size(); ++i) {
    // What CUDA's `assert` expands to: the text, file, line, function and the
    // size of a character.
    part.text +=
        Cat("  if (!holds[", i, "]) __assertfail(", StringLiteral(messages[i]),
            ", \"ingot\", 0, \"check\", 1);\n");
  }
  return KernelOf(part);
}

}  // namespace ingot::cuda
