// What the CPU and CUDA each supply to run a plan. An address is in the memory
// of the device, and is held as a plan's registers hold it.

#ifndef INGOT_RUNTIME_INTERNAL_BACKEND_H_
#define INGOT_RUNTIME_INTERNAL_BACKEND_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/dtype.h"
#include "runtime/format/blas_product.h"
#include "runtime/status.h"

namespace ingot::internal {

class Cancellation;

inline int64_t AddressOf(const void* pointer) {
  return reinterpret_cast<int64_t>(pointer);
}

inline std::byte* PointerTo(int64_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): registers hold addresses.
  return reinterpret_cast<std::byte*>(address);
}

// One instance's memory and work on a device. The caller keeps tensors in host
// memory: the CPU uses them in place, and CUDA mirrors them.
class Executor {
 public:
  virtual ~Executor() = default;

  // Lets a launch end early, with its results unwritten, once Poll is true.
  virtual void Obey(Cancellation& /*cancellation*/) {}

  // Every other method is called between these two. End follows only a Begin
  // that succeeded, and waits for the device.
  virtual Status Begin() = 0;
  virtual Status End() = 0;
  // Waits for the work and the copies asked for so far.
  virtual Status Wait() = 0;

  // As Begin, but work goes to the caller's stream, and End does not wait.
  virtual Status BeginOn(void* /*stream*/) {
    return {StatusCode::kGuard,
            "GPU tensors need a program that was loaded with the device cuda"};
  }
  // Whether the stream of BeginOn is being captured in a graph of the caller's.
  virtual bool IsCapturing() const { return false; }
  // Waits for the calls that End did not wait for. It needs no Begin.
  virtual Status AwaitCalls() { return {}; }
  // Fails for another GPU's memory, in words that follow a tensor's name.
  virtual Status IsOnDevice(int64_t /*address*/, bool* on_device) {
    *on_device = false;
    return {};
  }

  // Sets `address` to where the device keeps its copy of the `bytes` at `host`.
  // Each `slot` has its own memory, which moves only to grow.
  virtual Status Mirror(size_t slot, const std::byte* host, int64_t bytes,
                        int64_t* address) = 0;
  // Copy between host memory and its mirror.
  virtual Status Upload(int64_t address, const std::byte* host,
                        int64_t bytes) = 0;
  virtual Status Download(std::byte* host, int64_t address, int64_t bytes) = 0;

  // Between calls. A device that may still be at work keeps its arena.
  virtual void ReleaseArena() {}

  // The plan's instructions of the same names.
  virtual Status Arena(int64_t bytes, int64_t* address) = 0;
  // This one is also for kGrowArena. 0 <= `kept_bytes` <= `bytes`.
  virtual Status LateArena(int32_t number, int64_t bytes, int64_t kept_bytes,
                           int64_t* address) = 0;
  virtual Status Launch(size_t kernel, int64_t* arguments, size_t count) = 0;
  virtual Status Copy(int64_t to, int64_t from, int64_t bytes) = 0;
  virtual Status LoadFlag(int64_t address, int64_t* value) = 0;
  virtual Status LoadSize(int64_t address, int64_t* value) = 0;
  virtual Status BlasProduct(const format::BlasProduct& /*product*/,
                             DType /*dtype*/, bool /*in_tf32*/) {
    return {StatusCode::kUnsupported, "this device has no cuBLASLt"};
  }
};

// Memory that kernels can use for as long as `owner` lives.
struct Placement {
  int64_t address = 0;
  std::shared_ptr<void> owner;
};

// One program's code on a device. Methods may run at once.
class Backend {
 public:
  virtual ~Backend() = default;

  // Executors must not outlive the backend.
  virtual Result<std::unique_ptr<Executor>> NewExecutor() const = 0;

  // The caller keeps `host` alive as long as the placement.
  virtual Result<Placement> Place(const std::byte* host,
                                  int64_t bytes) const = 0;

  // Memory for kernels to fill.
  virtual Result<Placement> Allocate(int64_t bytes) const = 0;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_BACKEND_H_
