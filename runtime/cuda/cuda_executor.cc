#include "runtime/cuda/cuda_executor.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "runtime/format/validate.h"

namespace ingot::cuda {
namespace {

constexpr auto kSettings = static_cast<size_t>(format::kCudaLaunchSettings);
constexpr size_t kSharedBytesSetting = 6;

class CudaExecutor final : public internal::Executor {
 public:
  CudaExecutor(const std::shared_ptr<const Gpu>& gpu,
               const std::deque<LoadedKernel>& kernels)
      : gpu_(gpu), driver_(gpu->driver()), kernels_(kernels), arena_(gpu) {}

  ~CudaExecutor() override {
    if (stream_ != nullptr) {
      gpu_->Discard([&] { driver_.stream_destroy(stream_); });
    }
  }

  Status CreateStream() {
    return gpu_->Inside([&] {
      Handle stream = nullptr;
      const Code code = driver_.stream_create(&stream, kStreamNonBlocking);
      if (code == kSuccess) stream_ = stream;
      return driver_.Check(code, "to create a stream");
    });
  }

  Status Begin() override { return gpu_->Enter(); }

  Status Wait() override { return Synchronize(); }

  Status End() override {
    const Status finished = Synchronize();
    const Status left = gpu_->Leave();
    return finished.ok() ? left : finished;
  }

  Status Mirror(size_t slot, const std::byte* /*host*/, int64_t bytes,
                int64_t* address) override {
    while (slots_.size() <= slot) slots_.emplace_back(gpu_);
    INGOT_RETURN_IF_ERROR(slots_[slot].Reserve(bytes));
    *address = slots_[slot].address();
    return {};
  }

  Status Upload(int64_t address, const std::byte* host,
                int64_t bytes) override {
    if (bytes == 0) return {};
    return driver_.Check(
        driver_.upload(address, host, static_cast<size_t>(bytes), stream_),
        "to copy to the GPU");
  }

  Status Download(std::byte* host, int64_t address, int64_t bytes) override {
    if (bytes == 0) return {};
    return driver_.Check(
        driver_.download(host, address, static_cast<size_t>(bytes), stream_),
        "to copy from the GPU");
  }

  Status Arena(int64_t bytes, int64_t* address) override {
    INGOT_RETURN_IF_ERROR(arena_.Reserve(bytes));
    *address = arena_.address();
    return {};
  }

  Status Launch(size_t index, int64_t* arguments, size_t count) override {
    const LoadedKernel& kernel = kernels_[index];
    if (std::find(arguments, arguments + 3, 0) != arguments + 3) return {};
    std::array<unsigned, kSettings> settings{};
    for (size_t i = 0; i < kSettings; ++i) {
      if (arguments[i] < 0 || arguments[i] > INT32_MAX) {
        return {StatusCode::kDevice, "these sizes are too large to launch " +
                                         kernel.name + " on a GPU"};
      }
      settings[i] = static_cast<unsigned>(arguments[i]);
    }
    INGOT_RETURN_IF_ERROR(AllowShared(kernel, arguments[kSharedBytesSetting]));
    parameters_.clear();
    for (size_t i = kSettings; i < count; ++i) {
      parameters_.push_back(&arguments[i]);
    }
    const auto [x, y, z, block_x, block_y, block_z, shared] = settings;
    const Code code =
        driver_.launch(kernel.function, x, y, z, block_x, block_y, block_z,
                       shared, stream_, parameters_.data(), nullptr);
    if (code == kSuccess) return {};
    return driver_.Failure(code, "to launch " + kernel.name);
  }

  Status Copy(int64_t to, int64_t from, int64_t bytes) override {
    return driver_.Check(
        driver_.copy(to, from, static_cast<size_t>(bytes), stream_),
        "to copy within the GPU");
  }

  Status LoadFlag(int64_t address, int64_t* value) override {
    INGOT_RETURN_IF_ERROR(Download(&flag_, address, 1));
    INGOT_RETURN_IF_ERROR(Synchronize());
    *value = std::to_integer<int64_t>(flag_);
    return {};
  }

 private:
  Status Synchronize() {
    return driver_.Check(driver_.stream_synchronize(stream_),
                         "while running the program");
  }

  // The limit only grows, since other instances launch the same function.
  Status AllowShared(const LoadedKernel& kernel, int64_t bytes) {
    if (bytes == 0) return {};
    const std::lock_guard<std::mutex> lock(kernel.shared_limit_mutex);
    if (bytes <= kernel.shared_limit) return {};
    const Code code = driver_.function_set_attribute(
        kernel.function, kMaxDynamicSharedBytes, static_cast<int>(bytes));
    if (code != kSuccess) {
      return driver_.Failure(code, "to give " + kernel.name + " " +
                                       std::to_string(bytes) +
                                       " bytes of shared memory");
    }
    kernel.shared_limit = bytes;
    return {};
  }

  std::shared_ptr<const Gpu> gpu_;
  const Driver& driver_;
  const std::deque<LoadedKernel>& kernels_;
  Handle stream_ = nullptr;
  GpuBuffer arena_;
  std::vector<GpuBuffer> slots_;
  std::vector<void*> parameters_;
  std::byte flag_{};  // A member, since a copy to it may outlive a failure.
};

}  // namespace

Result<std::unique_ptr<internal::Executor>> NewCudaExecutor(
    const std::shared_ptr<const Gpu>& gpu,
    const std::deque<LoadedKernel>& kernels) {
  auto executor = std::make_unique<CudaExecutor>(gpu, kernels);
  INGOT_RETURN_IF_ERROR(executor->CreateStream());
  return {std::move(executor)};
}

}  // namespace ingot::cuda
