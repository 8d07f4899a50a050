#include "runtime/format/checksum.h"

#include "runtime/format/little_endian.h"

namespace ingot::format {
namespace {

constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87;
constexpr uint64_t kPrime2 = 0xC2B2AE3D27D4EB4F;
constexpr uint64_t kPrime3 = 0x165667B19E3779F9;
constexpr uint64_t kPrime4 = 0x85EBCA77C2B2AE63;
constexpr uint64_t kPrime5 = 0x27D4EB2F165667C5;

uint64_t Rotate(uint64_t value, int bits) {
  return (value << bits) | (value >> (64 - bits));
}

uint64_t Round(uint64_t lane, uint64_t word) {
  return Rotate(lane + word * kPrime2, 31) * kPrime1;
}

}  // namespace

Checksummer::Checksummer() : lanes_{kPrime1 + kPrime2, kPrime2, 0, -kPrime1} {}

std::string_view Checksummer::AddStripes(std::string_view bytes) {
  auto [a, b, c, d] = lanes_;
  for (; bytes.size() >= kStripe; bytes.remove_prefix(kStripe)) {
    a = Round(a, LoadLittle<uint64_t>(bytes.data()));
    b = Round(b, LoadLittle<uint64_t>(bytes.data() + 8));
    c = Round(c, LoadLittle<uint64_t>(bytes.data() + 16));
    d = Round(d, LoadLittle<uint64_t>(bytes.data() + 24));
  }
  lanes_ = {a, b, c, d};
  return bytes;
}

void Checksummer::Add(std::string_view bytes) {
  if (bytes.empty()) return;
  const size_t held = length_ % kStripe;
  length_ += bytes.size();
  if (held > 0) {
    const size_t taken = bytes.copy(partial_.data() + held, kStripe - held);
    if (held + taken < kStripe) return;
    AddStripes({partial_.data(), kStripe});
    bytes.remove_prefix(taken);
  }
  AddStripes(bytes).copy(partial_.data(), kStripe);
}

uint64_t Checksummer::Finish() const {
  uint64_t hash = kPrime5;
  if (length_ >= kStripe) {
    hash = Rotate(lanes_[0], 1) + Rotate(lanes_[1], 7) + Rotate(lanes_[2], 12) +
           Rotate(lanes_[3], 18);
    for (const uint64_t lane : lanes_) {
      hash = (hash ^ Round(0, lane)) * kPrime1 + kPrime4;
    }
  }
  hash += length_;
  std::string_view tail(partial_.data(), length_ % kStripe);
  for (; tail.size() >= 8; tail.remove_prefix(8)) {
    hash ^= Round(0, LoadLittle<uint64_t>(tail.data()));
    hash = Rotate(hash, 27) * kPrime1 + kPrime4;
  }
  if (tail.size() >= 4) {
    hash ^= LoadLittle<uint32_t>(tail.data()) * kPrime1;
    hash = Rotate(hash, 23) * kPrime2 + kPrime3;
    tail.remove_prefix(4);
  }
  for (const char byte : tail) {
    hash = Rotate(hash ^ (static_cast<uint8_t>(byte) * kPrime5), 11) * kPrime1;
  }
  hash = (hash ^ (hash >> 33)) * kPrime2;
  hash = (hash ^ (hash >> 29)) * kPrime3;
  return hash ^ (hash >> 32);
}

uint64_t Checksum(std::string_view bytes) {
  Checksummer checksummer;
  checksummer.Add(bytes);
  return checksummer.Finish();
}

}  // namespace ingot::format
