// Mixes calls, cancels, weight swaps and rewritten files across threads, and
// checks every result. Usage: soak [SECONDS [SEED]]
//
// In version v every weight of served.py is v, so a result names the version
// that it came from, and one from a mixture of two names none.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/format/container.h"
#include "runtime/format/weight_layout.h"
#include "runtime/program.h"
#include "runtime/weights/replace.h"
#include "runtime/weights/save.h"
#include "tests/runtime/handmade.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;
using Random = std::mt19937;
using std::chrono::microseconds;

constexpr int kVersions = 3;
constexpr int64_t kWidth = 64;
constexpr int64_t kPlaces = 512;
constexpr int64_t kCacheWidth = 16;

void Require(bool holds, const std::string& what) {
  if (holds) return;
  std::fprintf(stderr, "soak: %s\n", what.c_str());
  std::abort();
}

void Require(const Status& status) { Require(status.ok(), status.message()); }

int64_t Below(Random& random, int64_t limit) {
  return static_cast<int64_t>(random() % static_cast<uint64_t>(limit));
}

void Pause(Random& random, int64_t most) {
  std::this_thread::sleep_for(microseconds(Below(random, most)));
}

std::string Read(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// A file that is written over in place, as `cp` and `torch.save` do.
struct RewrittenFile {
  void Rewrite(Random& random) const {
    const std::string& bytes = versions[Below(random, kVersions)];
    const int64_t first = Below(random, std::ssize(bytes));
    std::ofstream file(path, std::ios::binary);
    file.write(bytes.data(), first).flush();
    Pause(random, 300);
    file.write(bytes.data() + first, std::ssize(bytes) - first);
  }

  std::array<std::string, kVersions> versions;
  std::string path;
};

bool IsTorn(const Status& status) {
  return status.code() == StatusCode::kIo ||
         status.code() == StatusCode::kCorrupt;
}

std::string WithWeights(const std::string& path, float value) {
  const Program program = Program::Load(path).value();
  const format::Description& description = program.description();
  const std::vector<int64_t> offsets = StoredOffsets(description).value();
  auto sections = testing::SectionsOf(Read(path));
  std::erase_if(sections,
                [](const auto& each) { return each.first == "GRPH"; });
  std::string& data = sections.back().second;
  for (size_t i = 0; i < description.weights.size(); ++i) {
    if (description.weights[i].kind != format::WeightKind::kParameter) continue;
    for (int64_t at = offsets[i]; at < offsets[i + 1]; at += sizeof(value)) {
      std::memcpy(&data[at], &value, sizeof(value));
    }
  }
  return testing::FileOf(sections);
}

// The version that gave the result, or 0 if the call was cancelled.
int Forward(Instance& instance, Random& random) {
  const int64_t rows = 1 + Below(random, 256);
  std::vector<float> x(rows * kWidth);
  for (int64_t i = 0; i < rows; ++i) x[i * kWidth + i % kWidth] = i % 5;
  const auto outputs =
      instance.Call("forward", {View<const float>(x, {rows, kWidth})});
  if (outputs.status().code() == StatusCode::kCancelled) return 0;
  Require(outputs.status());
  const float* y = outputs->at(0).data_as<float>();
  const auto version = static_cast<int>(std::lround(std::cbrt(y[0])));
  bool is_right = version >= 1 && version <= kVersions;
  for (int64_t i = 0; i < rows * 256; ++i) {
    is_right &= y[i] == version * version * version * (i / 256 % 5 + 1);
  }
  Require(is_right, "a result is of no version of the weights");
  return version;
}

// What the calls that succeeded have added to one instance's state.
struct Ledger {
  // Whether the call succeeded. One in eight can only be cancelled.
  bool Remember(Instance& instance, Random& random) {
    std::vector<int64_t> places(1 + Below(random, 8));
    for (int64_t& place : places) place = Below(random, kPlaces);
    const int64_t turns = Below(random, 1 << Below(random, 8));
    const bool is_endless = Below(random, 8) == 0;
    const float left = is_endless ? NAN : static_cast<float>(turns);
    const auto outputs =
        instance.Call("remember", {View<const int64_t>(places, {places.size()}),
                                   View<const float>(&left, {})});
    if (outputs.status().code() == StatusCode::kCancelled) return false;
    Require(outputs.status());
    Require(!is_endless, "an endless call ended");
    for (const int64_t place : places) cache[place] += 1 + turns;
    ++calls;
    return true;
  }

  void Check(Instance& instance) const {
    const auto state = [&](const char* name) {
      return static_cast<const float*>(instance.State(name)->data);
    };
    bool is_right = *state("calls") == static_cast<float>(calls);
    const float* found = state("cache");
    for (int64_t i = 0; i < 2 * kPlaces * kCacheWidth; i += kCacheWidth - 1) {
      is_right &= found[i] == cache[i / kCacheWidth % kPlaces].load();
    }
    Require(is_right, "the state is not what the successful calls made it");
  }

  std::array<std::atomic<int64_t>, kPlaces> cache{};
  std::atomic<int64_t> calls = 0;
};

class Soak {
 public:
  Soak()
      : program_file_(ProgramVersions()),
        program_(Load().value()),
        shared_(program_.NewInstance().value()) {
    for (int i = 0; i < kVersions; ++i) {
      Instance instance =
          Program::Load(testing::SaveFile(program_file_.versions[i]))
              ->NewInstance()
              .value();
      weights_file_.path = testing::SaveFile("");
      Require(SaveWeights(instance, weights_file_.path));
      weights_file_.versions[i] = Read(weights_file_.path);
    }
  }

  void Run(Clock::duration length, unsigned seed) {
    const auto repeat = [&](void (Soak::*step)(Random&)) {
      return std::jthread([this, step, random = Random(seed++)](
                              const std::stop_token& stop) mutable {
        while (!stop.stop_requested()) (this->*step)(random);
      });
    };
    {
      // It goes last, since the others' endless calls wait for it.
      const std::jthread canceller = repeat(&Soak::Cancel);
      const std::array others = {
          repeat(&Soak::CallShared), repeat(&Soak::CallShared),
          repeat(&Soak::CallOwn),    repeat(&Soak::Swap),
          repeat(&Soak::Swap),       repeat(&Soak::Reload),
          repeat(&Soak::Rewrite)};
      std::this_thread::sleep_for(length);
      // However slow the machine is, each kind of event must have happened.
      while (std::ranges::any_of(counts_, [](auto& n) { return n == 0; })) {
        std::this_thread::sleep_for(microseconds(10'000));
      }
    }
    shared_ledger_.Check(shared_);
    for (size_t i = 0; i < counts_.size(); ++i) {
      std::printf("%8d %s\n", counts_[i].load(), kEventNames[i]);
    }
  }

 private:
  enum Event : uint8_t { kCall, kCancelled, kSwap, kFileSwap, kLoad, kTorn };
  static constexpr std::array kEventNames = {"calls", "cancelled calls",
                                             "swaps", "swaps from files",
                                             "loads", "files refused"};

  static RewrittenFile ProgramVersions() {
    RewrittenFile file;
    for (int i = 0; i < kVersions; ++i) {
      file.versions[i] =
          WithWeights("tests/runtime/served.ingot", static_cast<float>(i + 1));
    }
    file.path = testing::SaveFile(file.versions[0]);
    return file;
  }

  Result<Program> Load() const {
    return Program::Load(program_file_.path, {.threads = 2});
  }

  void Count(bool succeeded) { ++counts_[succeeded ? kCall : kCancelled]; }

  void CallShared(Random& random) {
    Count(Forward(shared_, random) != 0);
    // The sums must stay exact as floats.
    if (shared_ledger_.calls < 1'000'000) {
      Count(shared_ledger_.Remember(shared_, random));
    }
  }

  void Cancel(Random& random) {
    Pause(random, 2000);
    shared_.Cancel();
  }

  void CallOwn(Random& random) {
    Instance instance = program_.NewInstance().value();
    Ledger ledger;
    for (int i = 0; i < 20; ++i) {
      instance.SetTimeout(microseconds(Below(random, 500)));
      Count(Forward(instance, random) != 0);
      Count(ledger.Remember(instance, random));
      ledger.Check(instance);
      if (Below(random, 8) == 0) instance.ReleaseScratch();
    }
  }

  void Swap(Random& random) {
    Pause(random, 4000);
    if (Below(random, 2) == 0) {
      const Status status =
          ReplaceWeightsFromFiles(program_, {weights_file_.path});
      if (!IsTorn(status)) Require(status);
      ++counts_[status.ok() ? kFileSwap : kTorn];
      return;
    }
    const auto value = static_cast<float>(1 + Below(random, kVersions));
    std::vector<NamedView> weights;
    for (const format::Weight& weight : program_.description().weights) {
      if (weight.kind != format::WeightKind::kParameter) continue;
      const std::vector<int64_t> strides(weight.shape.size(), 0);
      weights.push_back(
          {weight.names[0], View<const float>(&value, weight.shape, strides)});
    }
    Require(program_.ReplaceWeights(weights));
    ++counts_[kSwap];
  }

  // What was loaded must stay one version while its file changes.
  void Reload(Random& random) {
    Pause(random, 4000);
    const Result<Program> program = Load();
    if (!IsTorn(program.status())) Require(program.status());
    ++counts_[program.ok() ? kLoad : kTorn];
    if (!program.ok()) return;
    Instance instance = program->NewInstance().value();
    const int version = Forward(instance, random);
    Pause(random, 4000);
    Require(version != 0 && Forward(instance, random) == version,
            "a loaded program changed with its file");
  }

  void Rewrite(Random& random) {
    Pause(random, 4000);
    (Below(random, 2) == 0 ? program_file_ : weights_file_).Rewrite(random);
  }

  const RewrittenFile program_file_;
  RewrittenFile weights_file_;
  const Program program_;
  Instance shared_;
  Ledger shared_ledger_;
  std::array<std::atomic<int>, kEventNames.size()> counts_{};
};

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  const std::chrono::seconds length(argc > 1 ? std::stoi(argv[1]) : 1);
  ingot::Soak().Run(length, argc > 2 ? std::stoul(argv[2]) : 1);
}
