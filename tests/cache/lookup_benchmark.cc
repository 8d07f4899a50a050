// Times local hits through the daemon, and how they grow with the store.
// Needs about 1.5 GB in $TMPDIR.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "cache/client.h"
#include "cache/clock.h"
#include "cache/connection.h"
#include "cache/error.h"
#include "cache/process.h"
#include "cache/test_bytes.h"

namespace ingot::cache {
namespace {

constexpr int kSamples = 20000;

Key KeyOf(size_t index) {
  return KeyBuilder().Add("index", std::to_string(index)).Finish();
}

// A filled cache in a temporary folder, with a daemon that has just started.
class Cache {
 public:
  Cache(size_t entries, size_t entry_bytes) {
    const std::string temporary = GetEnvironment("TMPDIR");
    directory_ = (temporary.empty() ? "/tmp" : temporary) + "/ingot-XXXXXX";
    if (mkdtemp(directory_.data()) == nullptr) ThrowErrno(directory_);
    Connection daemon = Connect();
    for (size_t i = 0; i < entries; ++i) {
      daemon.Call({.operation = Operation::kPut,
                   .keys = {KeyOf(i)},
                   .value = RandomBytes(entry_bytes, std::to_string(i))});
    }
    daemon.Call({.operation = Operation::kStop});
  }
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache() {
    RunProcess({.arguments = {"rm", "-r", directory_}},
               Clock::now() + std::chrono::minutes(1));
  }

  const std::string& directory() const { return directory_; }

  Connection Connect() const {
    return Connection::Open(directory_, GetEnvironment("INGOT_CACHE_TOOL"));
  }

 private:
  std::string directory_;
};

// Alternates between the cases, so that other load affects them all alike.
void Compare(
    const std::vector<std::pair<const char*, std::function<void()>>>& cases,
    int samples) {
  std::vector<std::vector<double>> times(cases.size());
  for (int sample = 0; sample < samples; ++sample) {
    for (size_t i = 0; i < cases.size(); ++i) {
      const Clock::time_point start = Clock::now();
      cases[i].second();
      times[i].push_back(
          std::chrono::duration<double, std::micro>(Clock::now() - start)
              .count());
    }
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    std::ranges::sort(times[i]);
    std::printf("%-44s median %7.1f us   p99 %7.1f us\n", cases[i].first,
                times[i][samples / 2], times[i][samples * 99 / 100]);
  }
}

void TimeWholeCalls() {
  const Cache cache(100, 16 << 10);
  cache.Connect();
  const auto get = [&](size_t count) {
    std::vector<Job> jobs;
    for (size_t i = 0; i < count; ++i) jobs.push_back({.key = KeyOf(i)});
    Client({.directory = cache.directory(), .remote_url = "none"})
        .GetOrMake(jobs, 1,
                   nullptr);  // A miss would throw: there is no `make`.
  };
  Compare({{"GetOrMake, 1 hit of 16 KiB", [&] { get(1); }}}, 2000);
  Compare({{"GetOrMake, 100 hits of 16 KiB", [&] { get(100); }}}, 200);
}

void TimeGrowth() {
  const Cache small(100'000, 1024);
  const Cache large(1'000'000, 1024);
  Connection to_small = small.Connect();
  Connection to_large = large.Connect();
  std::minstd_rand random(1);
  const auto look_up = [&](Connection& daemon, size_t entries, bool hit) {
    const size_t index = random() % entries + (hit ? 0 : entries);
    const Reply reply =
        daemon.Call({.operation = Operation::kLookUp, .keys = {KeyOf(index)}});
    if ((reply.outcome == Outcome::kLocalHit) != hit) throw Error("bad answer");
  };
  Compare({{"hit of 1 KiB among 100,000",
            [&] { look_up(to_small, 100'000, true); }},
           {"hit of 1 KiB among 1,000,000",
            [&] { look_up(to_large, 1'000'000, true); }}},
          kSamples);
  Compare(
      {{"miss among 100,000", [&] { look_up(to_small, 100'000, false); }},
       {"miss among 1,000,000", [&] { look_up(to_large, 1'000'000, false); }}},
      kSamples);
}

}  // namespace
}  // namespace ingot::cache

int main() {
  ingot::cache::TimeWholeCalls();
  ingot::cache::TimeGrowth();
}
