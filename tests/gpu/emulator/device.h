// The emulated GPUs' state, and what every driver call goes through.
// docs/cuda-internals.md lists the settings.

#ifndef TESTS_GPU_EMULATOR_DEVICE_H_
#define TESTS_GPU_EMULATOR_DEVICE_H_

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tests/gpu/emulator/fault.h"
#include "tests/gpu/emulator/memory.h"

namespace ingot::emulator {

// The least that any card since sm_80 gives a block that asks.
inline constexpr int kMostSharedBytes = 99 * 1024;

// $INGOT_EMULATOR_<name>.
int64_t Setting(const std::string& name, int64_t otherwise);
int Architecture();

using Work = std::function<void()>;

// Work waits until something needs it, as a missing wait then shows.
struct Stream {
  // To the capture, if there is one.
  void Submit(Work work);
  void RunUntil(uint64_t count);
  void RunAll() { RunUntil(submitted()); }
  uint64_t submitted() const { return started + pending.size(); }

  int device = 0;
  std::optional<std::vector<Work>> captured;
  bool forbids_unsafe_calls = false;  // While it is being captured.
  uint64_t started = 0;
  std::deque<Work> pending;
};

// Objects by handle, so that a stale or wrong handle is an error.
template <typename T, typename Handle>
class Table {
 public:
  Handle Add(std::shared_ptr<T> object) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a handle is opaque.
    const auto handle = reinterpret_cast<Handle>(last_ += 16);
    objects_[handle] = std::move(object);
    return handle;
  }
  const std::shared_ptr<T>& operator[](Handle handle) const {
    Require(objects_.contains(handle), CUDA_ERROR_INVALID_HANDLE,
            "the handle is not live");
    return objects_.at(handle);
  }
  void Remove(Handle handle) {
    (*this)[handle];
    objects_.erase(handle);
  }

 private:
  uintptr_t last_ = 0;
  std::map<Handle, std::shared_ptr<T>> objects_;
};

struct State {
  static State& Get();

  // Throws unless this thread has a current context.
  static int CurrentDevice();
  // Throws unless it is the current device's. Null is the default stream.
  const std::shared_ptr<Stream>& StreamOf(CUstream handle);

  // For a call that allocates or waits, which ruins a capture unless this
  // thread has relaxed its mode.
  void RequireNoCapture() const;

  Memory memory{static_cast<uint64_t>(Setting("MEMORY", int64_t{16} << 30))};
  std::map<uint64_t, int> owners;  // Each allocation's device.
  std::mt19937_64 random{static_cast<uint64_t>(Setting("SEED", 0))};
  Table<Stream, CUstream> streams;
  std::map<int, std::shared_ptr<Stream>> default_streams;
  std::vector<std::shared_ptr<Stream>> all_streams;
  bool is_initialised = false;
  // After a kernel's fault, every call fails.
  std::optional<CUresult> sticky_error;
};

// Runs a driver call under the lock, logs it, and reports what it throws.
CUresult Call(const std::string& name, const std::function<void(State&)>& body);

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_DEVICE_H_
