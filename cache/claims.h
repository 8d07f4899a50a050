// Who is making which kernel, so that one wanted by many is made once.
#ifndef INGOT_CACHE_CLAIMS_H_
#define INGOT_CACHE_CLAIMS_H_

#include <condition_variable>
#include <map>
#include <mutex>

#include "cache/clock.h"
#include "cache/key.h"

namespace ingot::cache {

// Calls may overlap. An owner is any address that identifies a client.
class Claims {
 public:
  // Returns whether `owner` now holds the key: no one else may.
  bool TryAcquire(const Key& key, const void* owner);

  // Waits for the holder to release the key, and takes it from one who keeps it
  // for longer than `patience`.
  void Acquire(const Key& key, const void* owner,
               std::chrono::milliseconds patience);

  // Does nothing unless `owner` holds the key.
  void Release(const Key& key, const void* owner);

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::map<Key, const void*> owners_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_CLAIMS_H_
