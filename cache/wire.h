// Byte encodings. Store records, the daemon's protocol and the Remote Execution
// API all use the protocol buffer wire format; they need so little of it that
// generated code would cost more to build than it saves.
#ifndef INGOT_CACHE_WIRE_H_
#define INGOT_CACHE_WIRE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot::cache {

std::string ToHex(std::string_view bytes);

// Eight bytes that sort as the number does.
std::string ToBigEndian(uint64_t value);
uint64_t FromBigEndian(std::string_view bytes);

// Writes fields in call order.
class MessageWriter {
 public:
  // Omits a zero, as the canonical encoding does.
  MessageWriter& Int(int field, uint64_t value);
  // A string or a nested message.
  MessageWriter& Bytes(int field, std::string_view value);

  // Leaves the writer empty.
  std::string Take() { return std::exchange(encoded_, {}); }

 private:
  std::string encoded_;
};

// A view of an encoded message, which must outlive it. Unknown fields are
// ignored, and absent ones read as zero or empty. Malformed input, or a field
// of the wrong type, throws Damaged.
class MessageReader {
 public:
  explicit MessageReader(std::string_view encoded);

  uint64_t Int(int field) const;
  std::string_view Bytes(int field) const;
  MessageReader Message(int field) const { return MessageReader(Bytes(field)); }
  std::vector<std::string_view> Repeated(int field) const;

 private:
  std::string_view encoded_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_WIRE_H_
