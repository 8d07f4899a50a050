#include "cache/remote/upload_queue.h"

#include <algorithm>

#include "cache/protocol.h"

namespace ingot::cache {

void UploadQueue::Add(const std::vector<Key>& keys, Sharing sharing) {
  const std::scoped_lock lock(mutex_);
  for (const Key& key : keys) waiting_[key] = std::max(waiting_[key], sharing);
  if (working_) return;
  worker_ = std::jthread([this] { Work(); });
  working_ = true;
}

bool UploadQueue::Await(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return finished_.wait_until(lock, deadline, [this] { return !working_; });
}

void UploadQueue::Work() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    Batch batch;
    while (!waiting_.empty() && batch.size() < kMaxBatchKeys) {
      batch.insert(waiting_.extract(waiting_.begin()));
    }
    lock.unlock();
    const bool goes_on = send_(std::move(batch));
    lock.lock();
    if (!goes_on) waiting_.clear();
  }
  working_ = false;
  finished_.notify_all();
}

}  // namespace ingot::cache
