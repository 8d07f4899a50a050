#include "runtime/format/checksum.h"

#include <xxhash.h>

namespace ingot::format {

struct Checksummer::State {
  XXH64_state_t hash;
};

Checksummer::Checksummer() : state_(std::make_unique<State>()) {
  XXH64_reset(&state_->hash, 0);
}

Checksummer::~Checksummer() = default;

void Checksummer::Add(std::string_view bytes) {
  XXH64_update(&state_->hash, bytes.data(), bytes.size());
}

uint64_t Checksummer::Finish() const { return XXH64_digest(&state_->hash); }

uint64_t Checksum(std::string_view bytes) {
  return XXH64(bytes.data(), bytes.size(), 0);
}

}  // namespace ingot::format
