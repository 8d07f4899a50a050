// Reads the META section. docs/file-format.md gives the bytes, and
// compiler/pack/code_file.cc writes them.

#ifndef RUNTIME_FORMAT_METADATA_H_
#define RUNTIME_FORMAT_METADATA_H_

#include <cstdint>
#include <vector>

#include "runtime/format/container.h"
#include "runtime/format/description.h"
#include "runtime/status.h"

namespace ingot::format {

// A part of a section.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct Metadata {
  Description description;  // The kernels' code is left where it lies:
  std::vector<std::vector<Extent>> cpu_code;  // In CODE, by kernel and target.
  std::vector<std::vector<Extent>> cuda_images;  // In CUDA.
};

// Checks the section's checksum, and everything that Validate does. Extents lie
// inside their sections, which exist.
Result<Metadata> ReadMetadata(const std::vector<Section>& sections);

}  // namespace ingot::format

#endif  // RUNTIME_FORMAT_METADATA_H_
