#include "cache/server/metrics.h"

#include <algorithm>
#include <sstream>

#include "cache/ledger.h"

namespace ingot::cache {

void Metrics::CountRequest(std::string_view method, std::string_view area,
                           int status) {
  const std::scoped_lock lock(mutex_);
  ++requests_[{method, area, status}];
}

std::string Metrics::Format(const Figures& store) {
  std::ostringstream text;
  const auto add = [&](const std::string& name, bool counter, uint64_t value) {
    const std::string series =
        "ingot_cache_" + name + (counter ? "_total" : "");
    text << "# TYPE " << series << (counter ? " counter\n" : " gauge\n")
         << series << ' ' << value << '\n';
  };
  for (const auto& [name, value] : store) {
    add(name, std::ranges::count(kCounterNames, name) > 0, value);
  }
  add("received_bytes", /*counter=*/true, received_bytes_);
  add("sent_bytes", /*counter=*/true, sent_bytes_);

  text << "# TYPE ingot_cache_requests_total counter\n";
  const std::scoped_lock lock(mutex_);
  for (const auto& [labels, count] : requests_) {
    const auto& [method, area, status] = labels;
    text << "ingot_cache_requests_total{method=\"" << method << "\",area=\""
         << area << "\",code=\"" << status << "\"} " << count << '\n';
  }
  return text.str();
}

}  // namespace ingot::cache
