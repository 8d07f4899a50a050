// Finds the members of a zip archive, such as torch.save writes.

#ifndef INGOT_RUNTIME_WEIGHTS_ZIP_H_
#define INGOT_RUNTIME_WEIGHTS_ZIP_H_

#include <cstdint>
#include <map>
#include <string_view>

#include "runtime/status.h"

namespace ingot::internal {

struct ZipMember {
  std::string_view bytes;
  bool compressed = false;
  uint32_t crc = 0;
};

using ZipDirectory = std::map<std::string_view, ZipMember>;

bool LooksLikeZip(std::string_view file);

// Reads zip64 too. Names and contents point into `file`.
Result<ZipDirectory> ReadZipDirectory(std::string_view file);

// Compares the members that are not compressed with their checksums.
Status VerifyZip(std::string_view file);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_ZIP_H_
