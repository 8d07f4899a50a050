// A GPU's primary context, and memory in it.

#ifndef INGOT_RUNTIME_CUDA_GPU_H_
#define INGOT_RUNTIME_CUDA_GPU_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "runtime/cuda/driver.h"
#include "runtime/status.h"

namespace ingot::cuda {

// Shares its context with the CUDA runtime, and so with PyTorch.
class Gpu {
 public:
  static Result<std::shared_ptr<const Gpu>> Open(int ordinal);

  explicit Gpu(const Driver& driver) : driver_(driver) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  const Driver& driver() const { return driver_; }
  int ordinal() const { return ordinal_; }
  int arch() const { return arch_; }  // 90 for sm_90.

  // Make the context current on this thread, and put back the one before.
  Status Enter() const;
  Status Leave() const;

  // Runs `work`, which returns a Status, between those two.
  template <typename Work>
  Status Inside(Work work) const {
    INGOT_RETURN_IF_ERROR(Enter());
    Status status;
    {
      const BesideCapture beside(driver_);
      status = work();
    }
    const Status left = Leave();
    return status.ok() ? left : status;
  }

  // For destructors, which can do nothing about a failure. No work may
  // still be using what it releases.
  template <typename Release>
  void Discard(Release release) const {
    if (!Enter().ok()) return;
    {
      const BesideCapture beside(driver_);
      release();
    }
    static_cast<void>(Leave());
  }

 private:
  const Driver& driver_;
  int ordinal_ = 0;
  int device_ = 0;
  int arch_ = 0;
  Handle context_ = nullptr;
};

class GpuBuffer {
 public:
  explicit GpuBuffer(std::shared_ptr<const Gpu> gpu) : gpu_(std::move(gpu)) {}
  GpuBuffer(GpuBuffer&& other) noexcept
      : gpu_(std::move(other.gpu_)),
        address_(std::exchange(other.address_, 0)),
        capacity_(std::exchange(other.capacity_, 0)) {}
  GpuBuffer& operator=(GpuBuffer&& other) noexcept {
    std::swap(gpu_, other.gpu_);
    std::swap(address_, other.address_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~GpuBuffer();

  bool Holds(int64_t bytes) const {
    return address_ != 0 && bytes <= capacity_;
  }
  // Needs the context to be current. Growing frees the old memory, which no
  // work may still be using.
  Status Reserve(int64_t bytes);

  Address address() const { return address_; }
  int64_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<const Gpu> gpu_;
  Address address_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_GPU_H_
