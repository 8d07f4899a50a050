#include "cache/claims.h"

namespace ingot::cache {

bool Claims::TryAcquire(const Key& key, const void* owner) {
  const std::scoped_lock lock(mutex_);
  return owners_.emplace(key, owner).second;
}

void Claims::Acquire(const Key& key, const void* owner,
                     std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  released_.wait_for(lock, patience, [&] { return !owners_.contains(key); });
  owners_[key] = owner;
}

void Claims::Release(const Key& key, const void* owner) {
  const std::scoped_lock lock(mutex_);
  const auto found = owners_.find(key);
  if (found == owners_.end() || found->second != owner) return;
  owners_.erase(found);
  released_.notify_all();
}

}  // namespace ingot::cache
