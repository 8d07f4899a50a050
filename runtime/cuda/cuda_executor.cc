#include "runtime/cuda/cuda_executor.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cuda/blas_multiplier.h"

namespace ingot::cuda {
namespace {

constexpr const char* kMustWait =
    "the host must wait for a value from the GPU; for a check of indices, load "
    "the program with device_asserts";

Status CannotCapture(const std::string& why) {
  return {StatusCode::kUnsupported,
          "this call cannot be captured in a CUDA graph, since " + why};
}

class CudaExecutor final : public internal::Executor {
 public:
  CudaExecutor(const std::shared_ptr<const Gpu>& gpu,
               const std::vector<LoadedKernel>& kernels)
      : gpu_(gpu),
        driver_(gpu->driver()),
        kernels_(kernels),
        queue_(driver_),
        arena_(gpu) {}

  ~CudaExecutor() override {
    static_cast<void>(AwaitCalls());
    gpu_->Discard([&] {
      if (spare_stream_ != nullptr) driver_.stream_destroy(spare_stream_);
      queue_.DestroyGraphs();
      if (finished_ != nullptr) driver_.event_destroy(finished_);
      if (own_stream_ != nullptr) driver_.stream_destroy(own_stream_);
    });
  }

  Status Start(const blas::Library* blas) {
    return gpu_->Inside([&]() -> Status {
      Handle made = nullptr;
      INGOT_RETURN_IF_ERROR(
          driver_.Check(driver_.stream_create(&made, kStreamNonBlocking),
                        "to create a stream"));
      own_stream_ = made;
      INGOT_RETURN_IF_ERROR(
          driver_.Check(driver_.event_create(&made, kEventDisableTiming),
                        "to make an event"));
      finished_ = made;
      if (blas == nullptr) return {};
      INGOT_RETURN_IF_ERROR(
          driver_.Check(driver_.stream_create(&made, kStreamNonBlocking),
                        "to create a stream"));
      spare_stream_ = made;
      queue_.UseBlas(blas_.emplace(gpu_, *blas), spare_stream_);
      return blas_->Start();
    });
  }

  Status Begin() override { return BeginOn(own_stream_); }

  Status BeginOn(void* stream) override {
    INGOT_RETURN_IF_ERROR(gpu_->Enter());
    Status status = UseStream(stream);
    if (!status.ok()) static_cast<void>(Leave());
    return status;
  }

  bool IsCapturing() const override { return is_capturing_; }

  Status AwaitCalls() override {
    // Nothing tells where a caller's graph runs.
    const bool awaits_all = was_captured_ && !is_capturing_;
    if (!is_running_ && !awaits_all) return {};
    return gpu_->Inside([&] {
      return driver_.Check(awaits_all ? driver_.context_synchronize()
                                      : driver_.event_synchronize(finished_),
                           "while running earlier work");
    });
  }

  Status End() override {
    const Status flushed = queue_.Flush();
    const Status marked = stream_ == own_stream_ ? Wait() : MarkFinish();
    const Status left = Leave();
    if (!flushed.ok()) return flushed;
    return marked.ok() ? left : marked;
  }

  Status Wait() override {
    if (is_capturing_) return CannotCapture(kMustWait);
    INGOT_RETURN_IF_ERROR(queue_.Flush());
    INGOT_RETURN_IF_ERROR(driver_.Check(driver_.stream_synchronize(stream_),
                                        "while running the program"));
    is_running_ = false;
    return {};
  }

  Status IsOnDevice(int64_t address, bool* on_device) override {
    std::array attributes = {kPointerMemoryType, kPointerDeviceOrdinal};
    int type = 0;
    int ordinal = 0;
    std::array<void*, 2> values = {&type, &ordinal};
    INGOT_RETURN_IF_ERROR(
        driver_.Check(driver_.pointer_attributes(2, attributes.data(),
                                                 values.data(), address),
                      "to tell where a tensor is"));
    *on_device = type == kMemoryTypeDevice && ordinal == gpu_->ordinal();
    if (*on_device || type != kMemoryTypeDevice) return {};
    return {
        StatusCode::kInvalidArgument,
        " is on cuda:" + std::to_string(ordinal) +
            ", but the program is on cuda:" + std::to_string(gpu_->ordinal())};
  }

  Status Mirror(size_t slot, const std::byte* /*host*/, int64_t bytes,
                int64_t* address) override {
    while (slots_.size() <= slot) slots_.emplace_back(gpu_);
    return Reserve(slots_[slot], bytes, address);
  }

  Status Upload(int64_t address, const std::byte* host,
                int64_t bytes) override {
    if (is_capturing_ && bytes > 0) {
      return CannotCapture(
          "a kernel reads an input that is in host memory; pass it as a tensor "
          "on the GPU");
    }
    return Transfer(driver_.upload, address, host, bytes, "to copy to the GPU");
  }

  Status Download(std::byte* host, int64_t address, int64_t bytes) override {
    if (is_capturing_) return CannotCapture(kMustWait);
    return Transfer(driver_.download, host, address, bytes,
                    "to copy from the GPU");
  }

  Status Arena(int64_t bytes, int64_t* address) override {
    return Reserve(arena_, bytes, address);
  }

  Status LateArena(int32_t number, int64_t bytes, int64_t kept_bytes,
                   int64_t* address) override {
    GpuBuffer& arena = late_arenas_.try_emplace(number, gpu_).first->second;
    if (!arena.Holds(bytes))
      INGOT_RETURN_IF_ERROR(Grow(arena, bytes, kept_bytes));
    *address = arena.address();
    return {};
  }

  Status Launch(size_t index, int64_t* arguments, size_t count) override {
    return queue_.Add(kernels_[index], arguments, count);
  }

  Status Copy(int64_t to, int64_t from, int64_t bytes) override {
    return Transfer(driver_.copy, to, from, bytes, "to copy within the GPU");
  }

  Status LoadFlag(int64_t address, int64_t* value) override {
    INGOT_RETURN_IF_ERROR(Download(&flag_, address, 1));
    INGOT_RETURN_IF_ERROR(Wait());
    *value = std::to_integer<int64_t>(flag_);
    return {};
  }

  Status LoadSize(int64_t address, int64_t* value) override {
    INGOT_RETURN_IF_ERROR(
        Download(reinterpret_cast<std::byte*>(&size_), address, sizeof(size_)));
    INGOT_RETURN_IF_ERROR(Wait());
    *value = size_;
    return {};
  }

  Status BlasProduct(const format::BlasProduct& product, DType dtype,
                     bool in_tf32) override {
    if (!blas_) return Executor::BlasProduct(product, dtype, in_tf32);
    return queue_.Add(product, dtype, in_tf32);
  }

 private:
  Status UseStream(Handle stream) {
    constexpr std::string_view kDoing = "to use the stream";
    int capture = 0;
    if (stream != own_stream_) {
      INGOT_RETURN_IF_ERROR(
          driver_.Check(driver_.stream_is_capturing(stream, &capture), kDoing));
    }
    is_capturing_ = capture != 0;
    was_captured_ |= is_capturing_;
    if (is_capturing_) beside_capture_.emplace(driver_);
    stream_ = stream;
    queue_.StartCall(stream, is_capturing_);
    // The call before may still be using the scratch memory and the state. A
    // capture cannot depend on work outside it.
    if (is_capturing_ || (was_captured_ && stream == own_stream_))
      return AwaitCalls();
    if (!is_running_) return {};
    return driver_.Check(driver_.stream_wait_event(stream, finished_, 0),
                         kDoing);
  }

  Status Leave() {
    is_capturing_ = false;
    beside_capture_.reset();
    return gpu_->Leave();
  }

  Status MarkFinish() {
    if (is_capturing_) return {};
    is_running_ = true;
    return driver_.Check(driver_.event_record(finished_, stream_),
                         "to record an event");
  }

  Status Reserve(GpuBuffer& buffer, int64_t bytes, int64_t* address) {
    if (!buffer.Holds(bytes)) {
      INGOT_RETURN_IF_ERROR(Retire(buffer));
      INGOT_RETURN_IF_ERROR(buffer.Reserve(bytes));
    }
    *address = buffer.address();
    return {};
  }

  // Makes it safe to free what `buffer` then holds.
  Status Retire(GpuBuffer& buffer) {
    if (was_captured_)
      outgrown_.push_back(std::exchange(buffer, GpuBuffer(gpu_)));
    return buffer.address() != 0 ? Wait() : Status();
  }

  // Each move costs a wait, so sizes that creep up get room to spare.
  Status Grow(GpuBuffer& buffer, int64_t bytes, int64_t kept_bytes) {
    const int64_t ample = std::max(bytes, 2 * buffer.capacity());
    kept_bytes = std::min(kept_bytes, buffer.capacity());
    if (kept_bytes == 0) {
      INGOT_RETURN_IF_ERROR(Retire(buffer));
      buffer = GpuBuffer(gpu_);
    }
    GpuBuffer larger(gpu_);
    if (!larger.Reserve(ample).ok())
      INGOT_RETURN_IF_ERROR(larger.Reserve(bytes));
    INGOT_RETURN_IF_ERROR(Copy(larger.address(), buffer.address(), kept_bytes));
    INGOT_RETURN_IF_ERROR(Retire(buffer));
    buffer = std::move(larger);
    return {};
  }

  template <typename Function, typename To, typename From>
  Status Transfer(Function copy, To to, From from, int64_t bytes,
                  std::string_view doing) {
    if (bytes == 0) return {};
    INGOT_RETURN_IF_ERROR(queue_.Flush());
    return driver_.Check(copy(to, from, static_cast<size_t>(bytes), stream_),
                         doing);
  }

  std::shared_ptr<const Gpu> gpu_;
  const Driver& driver_;
  const std::vector<LoadedKernel>& kernels_;
  LaunchQueue queue_;
  Handle own_stream_ = nullptr;
  Handle spare_stream_ = nullptr;  // Only ever captured.
  Handle stream_ = nullptr;
  Handle finished_ = nullptr;  // Follows the latest call on a caller's stream.
  bool is_running_ = false;    // Whether that call may not have finished.
  bool is_capturing_ = false;
  bool was_captured_ = false;
  std::optional<BesideCapture> beside_capture_;
  std::optional<BlasMultiplier> blas_;
  GpuBuffer arena_;
  std::map<int32_t, GpuBuffer> late_arenas_;
  std::vector<GpuBuffer> slots_;
  std::vector<GpuBuffer> outgrown_;  // Callers' graphs may still use them.
  // Members, since a copy to them may outlive a failure.
  std::byte flag_{};
  int64_t size_ = 0;
};

}  // namespace

Result<std::unique_ptr<internal::Executor>> NewCudaExecutor(
    const std::shared_ptr<const Gpu>& gpu,
    const std::vector<LoadedKernel>& kernels, const blas::Library* blas) {
  auto executor = std::make_unique<CudaExecutor>(gpu, kernels);
  INGOT_RETURN_IF_ERROR(executor->Start(blas));
  return {std::move(executor)};
}

}  // namespace ingot::cuda
