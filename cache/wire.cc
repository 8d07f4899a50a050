#include "cache/wire.h"

#include "cache/error.h"

namespace ingot::cache {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct Field {
  uint64_t number = 0;
  uint64_t type = 0;
  uint64_t integer = 0;
  std::string_view bytes;
};

[[noreturn]] void ThrowMalformed() { throw Damaged("malformed message"); }

void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

std::string_view TakeBytes(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) ThrowMalformed();
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

uint64_t TakeVarint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(TakeBytes(rest, 1)[0]);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  ThrowMalformed();
}

Field TakeField(std::string_view& rest) {
  const uint64_t tag = TakeVarint(rest);
  Field field;
  field.number = tag >> 3;
  field.type = tag & 7;
  if (field.number == 0) ThrowMalformed();
  switch (field.type) {
    case kVarint:
      field.integer = TakeVarint(rest);
      break;
    case kBytes:
      field.bytes = TakeBytes(rest, TakeVarint(rest));
      break;
    case kFixed64:
      TakeBytes(rest, 8);
      break;
    case kFixed32:
      TakeBytes(rest, 4);
      break;
    default:
      ThrowMalformed();
  }
  return field;
}

template <typename Visit>
void ForEachField(std::string_view rest, int number, WireType type,
                  Visit visit) {
  while (!rest.empty()) {
    const Field field = TakeField(rest);
    if (std::cmp_not_equal(field.number, number)) continue;
    if (field.type != type) ThrowMalformed();
    visit(field);
  }
}

}  // namespace

std::string ToHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const char byte : bytes) {
    hex += kDigits[static_cast<uint8_t>(byte) >> 4];
    hex += kDigits[static_cast<uint8_t>(byte) & 15];
  }
  return hex;
}

std::string ToBigEndian(uint64_t value) {
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) {
    bytes += static_cast<char>(value >> shift);
  }
  return bytes;
}

uint64_t FromBigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : TakeBytes(bytes, 8)) {
    value = value << 8 | static_cast<uint8_t>(byte);
  }
  return value;
}

MessageWriter& MessageWriter::Int(int field, uint64_t value) {
  if (value != 0) {
    AppendVarint(field << 3 | kVarint, encoded_);
    AppendVarint(value, encoded_);
  }
  return *this;
}

MessageWriter& MessageWriter::Bytes(int field, std::string_view value) {
  AppendVarint(field << 3 | kBytes, encoded_);
  AppendVarint(value.size(), encoded_);
  encoded_ += value;
  return *this;
}

MessageReader::MessageReader(std::string_view encoded) : encoded_(encoded) {
  while (!encoded.empty()) TakeField(encoded);
}

uint64_t MessageReader::Int(int field) const {
  uint64_t last = 0;
  ForEachField(encoded_, field, kVarint,
               [&](const Field& found) { last = found.integer; });
  return last;
}

std::string_view MessageReader::Bytes(int field) const {
  std::string_view last;
  ForEachField(encoded_, field, kBytes,
               [&](const Field& found) { last = found.bytes; });
  return last;
}

std::vector<std::string_view> MessageReader::Repeated(int field) const {
  std::vector<std::string_view> all;
  ForEachField(encoded_, field, kBytes,
               [&](const Field& found) { all.push_back(found.bytes); });
  return all;
}

}  // namespace ingot::cache
