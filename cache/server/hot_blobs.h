// Blobs that were sent lately, kept decompressed. A blob's name fixes its
// bytes, so a copy is never stale.
#ifndef INGOT_CACHE_SERVER_HOT_BLOBS_H_
#define INGOT_CACHE_SERVER_HOT_BLOBS_H_

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

namespace ingot::cache {

// Calls may overlap.
class HotBlobs {
 public:
  using Bytes = std::shared_ptr<const std::string>;

  explicit HotBlobs(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Null if it is not here.
  Bytes Find(const std::string& hash);

  // Drops the least recently used, down to the limit.
  void Keep(const std::string& hash, Bytes bytes);

 private:
  using Order = std::list<std::pair<std::string, Bytes>>;

  const size_t max_bytes_;
  std::mutex mutex_;
  size_t bytes_ = 0;
  Order newest_first_;
  std::unordered_map<std::string, Order::iterator> places_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SERVER_HOT_BLOBS_H_
