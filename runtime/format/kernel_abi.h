// What a CPU kernel sees of the runtime. Stored programs depend on this layout:
// append to it, and never reorder it.

#ifndef INGOT_RUNTIME_FORMAT_KERNEL_ABI_H_
#define INGOT_RUNTIME_FORMAT_KERNEL_ABI_H_

#include <cstdint>

namespace ingot::format {

// Kernels import no symbols, so the C library's functions come by table.
enum class UnaryMath : uint8_t {
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kErf,
  kErfc,
  kLgamma,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
};
enum class BinaryMath : uint8_t { kPow, kAtan2, kFmod };

// `thread` is below KernelContext::threads, and unique among running tasks.
using KernelTask = void (*)(const void* closure, int64_t task, int64_t thread);

struct KernelContext {
  // Runs tasks 0..count-1, in any order, and returns when all have finished.
  // Once the call is cancelled it skips tasks, so a kernel must be safe with
  // what they left unwritten. A long task learns of that by asking for another.
  void (*parallel)(const KernelContext* context, KernelTask task,
                   const void* closure, int64_t count);
  int64_t threads;
  double (*const* unary)(double);           // Indexed by UnaryMath.
  double (*const* binary)(double, double);  // Indexed by BinaryMath.
  void* runtime;                            // Opaque to kernels.
};

// `arguments` holds the values of the launch's registers.
using Kernel = void (*)(const int64_t* arguments, const KernelContext* context);

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_KERNEL_ABI_H_
