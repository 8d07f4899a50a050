#include "compiler/pack/safetensors.h"

#include "compiler/base/output_file.h"
#include "runtime/weights/safetensors.h"

namespace ingot::pack {

void WriteSafetensors(const std::string& path,
                      const std::vector<NamedView>& tensors) {
  OutputFile file(path);
  internal::WriteSafetensors(
      tensors, [&](std::string_view bytes) { file.Append(bytes); });
  file.Commit();
}

}  // namespace ingot::pack
