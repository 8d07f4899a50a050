#include "cache/server/hot_blobs.h"

namespace ingot::cache {
namespace {

// Roughly what a blob's two names and its nodes take.
constexpr size_t kOverheadBytes = 400;

}  // namespace

HotBlobs::Bytes HotBlobs::Find(const std::string& hash) {
  const std::scoped_lock lock(mutex_);
  const auto place = places_.find(hash);
  if (place == places_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, place->second);
  return place->second->second;
}

void HotBlobs::Keep(const std::string& hash, Bytes bytes) {
  const std::scoped_lock lock(mutex_);
  if (places_.contains(hash)) return;
  bytes_ += bytes->capacity() + kOverheadBytes;
  newest_first_.emplace_front(hash, std::move(bytes));
  places_.emplace(hash, newest_first_.begin());
  while (bytes_ > max_bytes_) {
    const auto& [oldest, its_bytes] = newest_first_.back();
    bytes_ -= its_bytes->capacity() + kOverheadBytes;
    places_.erase(oldest);
    newest_first_.pop_back();
  }
}

}  // namespace ingot::cache
