// Writes a safetensors file.

#ifndef COMPILER_PACK_SAFETENSORS_H_
#define COMPILER_PACK_SAFETENSORS_H_

#include <string>
#include <vector>

#include "runtime/view.h"

namespace ingot::pack {

// The views are row-major. Writes the whole file, or throws UserError.
void WriteSafetensors(const std::string& path,
                      const std::vector<NamedView>& tensors);

}  // namespace ingot::pack

#endif  // COMPILER_PACK_SAFETENSORS_H_
