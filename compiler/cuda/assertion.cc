#include "compiler/cuda/assertion.h"

#include "compiler/base/text.h"

namespace ingot::cuda {

Kernel AssertionKernel(std::string_view message) {
  // What CUDA's `assert` expands to: the text, file, line, function and the
  // size of a character.
  return KernelOf(
      {.name = "assert",
       .parameters = {{"const u8", "holds", /*is_pointer=*/true}},
       .text = Cat("  if (!*holds) __assertfail(", StringLiteral(message),
                   ", \"ingot\", 0, \"check\", 1);\n")},
      1);
}

}  // namespace ingot::cuda
