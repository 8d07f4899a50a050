// Keys: 128-bit hashes of tagged fields.
#ifndef INGOT_CACHE_KEY_H_
#define INGOT_CACHE_KEY_H_

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::cache {

// An XXH3-128 hash in its canonical, big-endian byte order.
struct Key {
  std::array<uint8_t, 16> bytes{};

  // 32 lowercase hexadecimal digits.
  std::string Hex() const;

  // The 16 bytes; valid for as long as this key is.
  std::string_view View() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  friend bool operator==(const Key&, const Key&) = default;
  friend std::strong_ordering operator<=>(const Key&, const Key&) = default;
};

// Hashes a sequence of fields. Each tag and value is preceded by its length,
// so two different sequences never present the same bytes to the hash.
//
//   Key key = KeyBuilder().Add("source", source).Add("target",
//   "avx2").Finish();
class KeyBuilder {
 public:
  KeyBuilder& Add(std::string_view tag, std::string_view value);

  // The hash of the fields so far; more may be added afterwards.
  Key Finish() const;

 private:
  std::string fields_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_KEY_H_
