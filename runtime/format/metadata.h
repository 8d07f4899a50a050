// Reads the META section. docs/file-format.md gives the bytes, and
// compiler/pack/code_file.cc writes them.

#ifndef INGOT_RUNTIME_FORMAT_METADATA_H_
#define INGOT_RUNTIME_FORMAT_METADATA_H_

#include <cstdint>
#include <vector>

#include "runtime/format/container.h"
#include "runtime/format/description.h"
#include "runtime/status.h"

namespace ingot::format {

// A weight's layout and quantisation are one enumerator in a file, so that a
// reader that does not know the quantisation says to upgrade.
enum class Storage : uint8_t {};
constexpr Storage StorageOf(Layout layout, Quantization quantization) {
  return Storage(static_cast<int>(layout) + 3 * static_cast<int>(quantization));
}
constexpr Layout LayoutOf(Storage storage) {
  return static_cast<Layout>(static_cast<int>(storage) % 3);
}
constexpr Quantization QuantizationOf(Storage storage) {
  return static_cast<Quantization>(static_cast<int>(storage) / 3);
}
inline constexpr Storage kLastStorage =
    StorageOf(Layout::kPanelsOfColumns, Quantization::kInt8Dynamic);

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

#endif  // INGOT_RUNTIME_FORMAT_METADATA_H_
