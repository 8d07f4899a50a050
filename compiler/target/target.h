// The machine that code is built for, as a value that answers questions.

#ifndef COMPILER_TARGET_TARGET_H_
#define COMPILER_TARGET_TARGET_H_

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/device.h"
#include "runtime/format/description.h"

namespace ingot {

struct CudaCard {
  int32_t arch = 0;     // 90 for sm_90.
  bool is_ptx = false;  // The driver finishes the code, for any later card too.

  friend bool operator==(const CudaCard&, const CudaCard&) = default;
};

class Target {
 public:
  explicit Target(CudaCard card) : machine_(card) {}
  // This and the parsers throw UserError for a machine that we do not know.
  explicit Target(const format::CpuTarget& cpu);
  // "x86_64-avx2", "aarch64-baseline+dotprod", "sm_90" or "compute_90".
  static Target Parse(std::string_view text);
  // Only the last two forms.
  static Target ParseCard(std::string_view text);

  std::string ToString() const;
  // Without a CPU's architecture, as the flags and reports have it.
  std::string Name() const;

  Device device() const { return is_cpu() ? Device::kCpu : Device::kCuda; }
  // Each only for its own device.
  const format::CpuTarget& cpu() const {
    return std::get<format::CpuTarget>(machine_);
  }
  const CudaCard& card() const { return std::get<CudaCard>(machine_); }

  // A CPU with no features beyond its level but those among `extensions`.
  Target Keeping(const std::vector<std::string>& extensions) const;
  // This CPU, and then the same with one more after another of those
  // `extensions` that belong to its level.
  std::vector<Target> Extended(const std::set<std::string>& extensions) const;

  // Of the widest load.
  int VectorBytes() const;
  // That one thread has for numbers: on a CPU, each holds a vector.
  int Registers() const;
  // The most that a block gets, on every card that can run this code.
  int64_t SharedBytes() const;
  // Whether the code may use wgmma, which no later card has.
  bool HasWarpgroups() const { return card() == CudaCard{.arch = 90}; }

  // Products read their right operand as panels, not through any view.
  bool MultipliesPanels() const { return is_cpu(); }
  // Products take f16 and bf16 operands as they are.
  bool MultipliesHalves() const { return !is_cpu(); }
  // Products of 8-bit integers have a kernel.
  bool MultipliesBytes() const { return is_cpu(); }
  // Products of f64, i64 and i32 have a kernel.
  bool MultipliesWideTypes() const { return is_cpu(); }
  // Whether the position of an extreme is quicker to find in a second pass.
  bool SearchesInTwoPasses() const { return is_cpu(); }
  // Else a convolution is a product of windows.
  bool HasConvolutionKernels() const { return is_cpu(); }
  // Else a Fourier transform is a few stages of matrix products.
  bool HasFftKernel() const { return is_cpu(); }
  // That the attention kernel holds, on its stack or in shared memory.
  int64_t WidestHead() const { return is_cpu() ? 256 : 128; }
  // Whether attention stops at each query's own last key, or at one for all.
  bool EndsEachQuery() const { return is_cpu(); }
  // Whether attention has the forms that stand for a model's own softmax.
  bool FusesSoftmax() const { return is_cpu(); }
  // Whether a kernel widens halves for less than reading them widened costs.
  bool WidensFreely() const { return !is_cpu(); }
  // Whether products of one left operand gain by sharing a launch.
  bool GroupsProducts() const { return !is_cpu(); }
  // Whether large products gain by being cut into parts that stay in a cache.
  bool ChunksProducts() const { return is_cpu(); }
  // Whether a reduction with few results leaves most of the machine idle.
  bool NeedsManyResults() const { return !is_cpu(); }
  // Whether the host can read a kernel's memory without waiting for a device.
  bool SharesHostMemory() const { return is_cpu(); }

  friend bool operator==(const Target&, const Target&) = default;

 private:
  bool is_cpu() const {
    return std::holds_alternative<format::CpuTarget>(machine_);
  }

  std::variant<format::CpuTarget, CudaCard> machine_;
};

// The oldest card that the pinned NVRTC builds for.
inline constexpr CudaCard kOldestCard{.arch = 75, .is_ptx = true};

}  // namespace ingot

#endif  // COMPILER_TARGET_TARGET_H_
