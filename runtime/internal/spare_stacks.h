// Stacks for kernels whose caller has too little of its own.

#ifndef INGOT_RUNTIME_INTERNAL_SPARE_STACKS_H_
#define INGOT_RUNTIME_INTERNAL_SPARE_STACKS_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "runtime/format/kernel_abi.h"
#include "runtime/status.h"

namespace ingot::internal {

// False too on a stack that is not the thread's own, such as a fiber's.
bool HasRoomForKernels();

// Calls `kernel` on the stack that ends at `top`.
void RunOnStack(const int64_t* arguments, const format::KernelContext* context,
                format::Kernel kernel,
                std::byte* top) __asm__("ingot_run_on_stack");

// As many as were ever needed at once. Threads may use it at once.
class SpareStacks {
 public:
  SpareStacks() = default;
  SpareStacks(const SpareStacks&) = delete;
  SpareStacks& operator=(const SpareStacks&) = delete;
  // All must have been given back.
  ~SpareStacks();

  Status Borrow(std::byte** top);
  void GiveBack(std::byte* top);

 private:
  std::mutex mutex_;
  size_t count_ = 0;
  std::vector<std::byte*> free_;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_SPARE_STACKS_H_
