#include "runtime/cuda/gpu.h"

#include <algorithm>
#include <string>

namespace ingot::cuda {

Result<std::shared_ptr<const Gpu>> Gpu::Open(int ordinal) {
  const Result<const Driver*> loaded = Driver::Get();
  if (!loaded.ok()) return loaded.status();
  const Driver& driver = **loaded;
  const auto check = [&](Code code) {
    return driver.Check(code, "to open the GPU");
  };
  int count = 0;
  INGOT_RETURN_IF_ERROR(check(driver.device_get_count(&count)));
  if (ordinal < 0 || ordinal >= count) {
    return Status(StatusCode::kDevice,
                  "there is no GPU number " + std::to_string(ordinal) +
                      ": CUDA sees " + std::to_string(count));
  }
  auto gpu = std::make_shared<Gpu>(driver);
  int major = 0;
  int minor = 0;
  Handle context = nullptr;
  INGOT_RETURN_IF_ERROR(check(driver.device_get(&gpu->device_, ordinal)));
  INGOT_RETURN_IF_ERROR(check(driver.device_get_attribute(
      &major, kComputeCapabilityMajor, gpu->device_)));
  INGOT_RETURN_IF_ERROR(check(driver.device_get_attribute(
      &minor, kComputeCapabilityMinor, gpu->device_)));
  INGOT_RETURN_IF_ERROR(check(driver.context_retain(&context, gpu->device_)));
  gpu->ordinal_ = ordinal;
  gpu->arch_ = major * 10 + minor;
  gpu->context_ = context;
  return {std::move(gpu)};
}

Gpu::~Gpu() {
  if (context_ != nullptr) driver_.context_release(device_);
}

Status Gpu::Enter() const {
  return driver_.Check(driver_.context_push(context_), "to enter its context");
}

Status Gpu::Leave() const {
  Handle left = nullptr;
  return driver_.Check(driver_.context_pop(&left), "to leave its context");
}

GpuBuffer::~GpuBuffer() {
  if (address_ != 0) gpu_->Discard([&] { gpu_->driver().free(address_); });
}

Status GpuBuffer::Reserve(int64_t bytes) {
  if (Holds(bytes)) return {};
  const Driver& driver = gpu_->driver();
  // The old memory goes first, since a GPU may not have room for both.
  if (address_ != 0) {
    INGOT_RETURN_IF_ERROR(
        driver.Check(driver.free(address_), "to free GPU memory"));
    address_ = 0;
  }
  const int64_t size = std::max<int64_t>(bytes, 1);  // The driver refuses 0.
  Address address = 0;
  INGOT_RETURN_IF_ERROR(driver.Check(
      driver.allocate(&address, static_cast<size_t>(size)),
      "to allocate " + std::to_string(size) + " bytes of GPU memory"));
  address_ = address;
  capacity_ = size;
  return {};
}

}  // namespace ingot::cuda
