// Base64, for HTTP's Basic credentials.
#ifndef INGOT_CACHE_BASE64_H_
#define INGOT_CACHE_BASE64_H_

#include <openssl/evp.h>

#include <string>
#include <string_view>

namespace ingot::cache {

// With the standard alphabet, and padding.
inline std::string ToBase64(std::string_view bytes) {
  std::string text(4 * ((bytes.size() + 2) / 3) + 1, '\0');
  text.resize(
      EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                      reinterpret_cast<const unsigned char*>(bytes.data()),
                      static_cast<int>(bytes.size())));
  return text;
}

}  // namespace ingot::cache

#endif  // INGOT_CACHE_BASE64_H_
