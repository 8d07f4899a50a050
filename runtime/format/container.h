// The outer layer of an .ingot file: a header and the sections that it lists.
// docs/file-format.md gives the bytes.

#ifndef INGOT_RUNTIME_FORMAT_CONTAINER_H_
#define INGOT_RUNTIME_FORMAT_CONTAINER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/status.h"

namespace ingot::format {

inline constexpr std::string_view kMagic = "\x89INGOT\r\n";
inline constexpr uint32_t kFormatVersion = 1;

inline constexpr std::string_view kMetadataTag = "META";
inline constexpr std::string_view kCpuCodeTag = "CODE";
inline constexpr std::string_view kCudaCodeTag = "CUDA";
inline constexpr std::string_view kWeightsTag = "DATA";
inline constexpr std::string_view kZerosTag = "ZERO";

struct Section {
  std::string tag;  // Four bytes.
  // A reader that does not know a required section refuses the file.
  bool required = true;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
  const char* data = nullptr;  // Where a reader finds it.

  std::string_view bytes() const { return {data, size}; }
};

// What the symbol in a program's object file points at. The sections lie apart,
// since the linker puts code and data in different segments.
struct LinkedProgram {
  const char* header;
  uint64_t header_size;
  const char* const* sections;  // In the header's order.
};

// Gives the sections their offsets, in order, and returns the header.
std::string EncodeHeader(std::vector<Section>& sections);

// These check the header, but not the sections' checksums.
Result<std::vector<Section>> ReadSections(std::string_view file);
Result<std::vector<Section>> ReadSections(const LinkedProgram& linked);

// Null if there is none.
const Section* FindSection(const std::vector<Section>& sections,
                           std::string_view tag);

Status VerifySection(const Section& section);
// Checks every byte that ReadSections did not.
Status VerifyFile(std::string_view file, const std::vector<Section>& sections);

// The two ways that a file can be unreadable, worded with their remedies.
Status Damaged(const std::string& detail);
Status NeedsNewerIngot(const std::string& detail);

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_CONTAINER_H_
