// The server's figures, in Prometheus's text format.
#ifndef INGOT_CACHE_SERVER_METRICS_H_
#define INGOT_CACHE_SERVER_METRICS_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>

#include "cache/json.h"

namespace ingot::cache {

// Calls may overlap.
class Metrics {
 public:
  // Both labels must be string literals, so that clients cannot add series.
  void CountRequest(std::string_view method, std::string_view area, int status);
  void CountReceived(uint64_t bytes) { received_bytes_ += bytes; }
  void CountSent(uint64_t bytes) { sent_bytes_ += bytes; }

  // `store` is from Store::Stats().
  std::string Format(const Figures& store);

 private:
  std::atomic<uint64_t> received_bytes_ = 0;
  std::atomic<uint64_t> sent_bytes_ = 0;
  std::mutex mutex_;
  std::map<std::tuple<std::string_view, std::string_view, int>, uint64_t>
      requests_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SERVER_METRICS_H_
