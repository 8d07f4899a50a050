// Kernels that wait to be sent to one remote cache.
#ifndef INGOT_CACHE_REMOTE_UPLOAD_QUEUE_H_
#define INGOT_CACHE_REMOTE_UPLOAD_QUEUE_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "cache/clock.h"
#include "cache/key.h"

namespace ingot::cache {

enum class Sharing : uint8_t { kIfAbsent, kAlways };

// Calls may overlap. It holds only keys, and loses them with the process: the
// next build that wants a kernel offers it again.
class UploadQueue {
 public:
  using Batch = std::map<Key, Sharing>;

  // `send` gets one batch at a time, on a thread of the queue's. It returns
  // false if the server takes nothing, and what still waits is then dropped.
  explicit UploadQueue(std::function<bool(Batch)> send)
      : send_(std::move(send)) {}

  void Add(const std::vector<Key>& keys, Sharing sharing);

  // Returns whether everything had been dealt with by `deadline`.
  bool Await(Clock::time_point deadline);

 private:
  void Work();

  const std::function<bool(Batch)> send_;
  std::mutex mutex_;  // Guards what follows.
  std::condition_variable finished_;
  Batch waiting_;
  bool working_ = false;
  std::jthread worker_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_UPLOAD_QUEUE_H_
