#include "runtime/internal/cpu_backend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "runtime/buffer.h"
#include "runtime/format/kernel_abi.h"
#include "runtime/internal/processor.h"
#include "runtime/internal/spare_stacks.h"
#include "runtime/internal/workers.h"

namespace ingot::internal {
namespace {

// Plain lgamma writes a global, which threads would race on.
double LogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

// In the order of format::UnaryMath and format::BinaryMath.
constexpr std::array<double (*)(double), 19> kUnaryMath = {
    ::exp,    ::expm1, ::log,   ::log1p, ::tanh, ::erf,  ::erfc,
    LogGamma, ::sin,   ::cos,   ::tan,   ::asin, ::acos, ::atan,
    ::sinh,   ::cosh,  ::asinh, ::acosh, ::atanh};
constexpr std::array<double (*)(double, double), 3> kBinaryMath = {
    ::pow, ::atan2, ::fmod};

void Parallel(const format::KernelContext* context, format::KernelTask task,
              const void* closure, int64_t count) {
  static_cast<Workers*>(context->runtime)->Run(task, closure, count);
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const std::vector<int64_t>& kernels, SpareStacks& stacks,
              int threads, int cpus)
      : kernels_(kernels),
        stacks_(stacks),
        workers_(threads, cpus),
        context_{&Parallel, threads, kUnaryMath.data(), kBinaryMath.data(),
                 &workers_} {}

  void Obey(Cancellation& cancellation) override {
    workers_.Obey(&cancellation);
  }

  Status Begin() override {
    DropFetchedInstructions();
    has_room_ = HasRoomForKernels();
    return {};
  }
  Status Wait() override { return {}; }
  Status End() override {
    workers_.Release();
    if (stack_ != nullptr) stacks_.GiveBack(std::exchange(stack_, nullptr));
    return {};
  }

  Status Mirror(size_t /*slot*/, const std::byte* host, int64_t bytes,
                int64_t* address) override {
    workers_.NoteBytes(bytes);
    *address = AddressOf(host);
    return {};
  }
  Status Upload(int64_t /*address*/, const std::byte* /*host*/,
                int64_t /*bytes*/) override {
    return {};
  }
  Status Download(std::byte* /*host*/, int64_t /*address*/,
                  int64_t /*bytes*/) override {
    return {};
  }

  void ReleaseArena() override {
    arena_.Discard();
    for (auto& [number, arena] : late_arenas_) arena.Discard();
  }

  Status Arena(int64_t bytes, int64_t* address) override {
    INGOT_RETURN_IF_ERROR(arena_.Reserve(bytes));
    workers_.NoteBytes(bytes);
    *address = AddressOf(arena_.data());
    return {};
  }

  Status LateArena(int32_t number, int64_t bytes, int64_t kept_bytes,
                   int64_t* address) override {
    Buffer& arena = late_arenas_[number];
    if (kept_bytes > 0 && bytes > arena.capacity()) {
      Buffer larger;
      if (!larger.Reserve(std::max(bytes, 2 * arena.capacity())).ok())
        INGOT_RETURN_IF_ERROR(larger.Reserve(bytes));
      std::copy_n(arena.data(), std::min(kept_bytes, arena.capacity()),
                  larger.data());
      arena.swap(larger);
    }
    INGOT_RETURN_IF_ERROR(arena.Reserve(bytes));
    *address = AddressOf(arena.data());
    return {};
  }

  // Kernels lack the type signature that this sanitizer reads before a call.
#ifdef __clang__
  __attribute__((no_sanitize("function")))
#endif
  Status Launch(size_t kernel, int64_t* arguments, size_t /*count*/) override {
    const auto run =
        reinterpret_cast<format::Kernel>(PointerTo(kernels_[kernel]));
    if (has_room_) {
      run(arguments, &context_);
      return {};
    }
    if (stack_ == nullptr) INGOT_RETURN_IF_ERROR(stacks_.Borrow(&stack_));
    RunOnStack(arguments, &context_, run, stack_);
    return {};
  }

  Status Copy(int64_t to, int64_t from, int64_t bytes) override {
    std::memmove(PointerTo(to), PointerTo(from), static_cast<size_t>(bytes));
    return {};
  }

  Status LoadFlag(int64_t address, int64_t* value) override {
    *value = std::to_integer<int64_t>(*PointerTo(address));
    return {};
  }

  Status LoadSize(int64_t address, int64_t* value) override {
    std::memcpy(value, PointerTo(address), sizeof(*value));
    return {};
  }

 private:
  const std::vector<int64_t>& kernels_;
  SpareStacks& stacks_;
  bool has_room_ = false;
  std::byte* stack_ = nullptr;
  Workers workers_;
  format::KernelContext context_;
  Buffer arena_;
  std::map<int32_t, Buffer> late_arenas_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::vector<int64_t> kernels, int threads, int cpus)
      : kernels_(std::move(kernels)), threads_(threads), cpus_(cpus) {}

  Result<std::unique_ptr<Executor>> NewExecutor() const override {
    return {std::make_unique<CpuExecutor>(kernels_, stacks_, threads_, cpus_)};
  }

  Result<Placement> Place(const std::byte* host,
                          int64_t /*bytes*/) const override {
    return Placement{AddressOf(host), nullptr};
  }

  Result<Placement> Allocate(int64_t bytes) const override {
    auto buffer = std::make_shared<Buffer>();
    INGOT_RETURN_IF_ERROR(buffer->Reserve(bytes));
    return Placement{AddressOf(buffer->data()), buffer};
  }

 private:
  std::vector<int64_t> kernels_;
  int threads_;
  int cpus_;
  mutable SpareStacks stacks_;
  WorkerLease lease_;
};

}  // namespace

std::unique_ptr<Backend> NewCpuBackend(std::vector<int64_t> kernels,
                                       int threads, int cpus) {
  return std::make_unique<CpuBackend>(std::move(kernels), threads, cpus);
}

}  // namespace ingot::internal
