#include "cache/key.h"

#include <xxhash.h>

#include <cstring>

#include "cache/wire.h"

namespace ingot::cache {

std::string Key::Hex() const { return ToHex(View()); }

KeyBuilder& KeyBuilder::Add(std::string_view tag, std::string_view value) {
  for (const std::string_view part : {tag, value}) {
    fields_ += ToBigEndian(part.size());
    fields_ += part;
  }
  return *this;
}

Key KeyBuilder::Finish() const {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical,
                           XXH3_128bits(fields_.data(), fields_.size()));
  Key key;
  std::memcpy(key.bytes.data(), canonical.digest, key.bytes.size());
  return key;
}

}  // namespace ingot::cache
