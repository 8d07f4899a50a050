#include "runtime/internal/spare_stacks.h"

#include <pthread.h>
#include <sys/mman.h>

namespace ingot::internal {
namespace {

constexpr size_t kKernelBytes = size_t{2} << 20;
constexpr size_t kStackBytes = size_t{8} << 20;
// Larger than any kernel's frame, so that none can step over it.
constexpr size_t kGuardBytes = size_t{1} << 20;

struct Bounds {
  bool is_known = false;
  uintptr_t low = 0;
  uintptr_t high = 0;
};

// Empty if the system does not say.
Bounds FindBounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {true};
  void* low = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  const auto address = reinterpret_cast<uintptr_t>(low);
  return {true, address, address + bytes};
}

}  // namespace

bool HasRoomForKernels() {
  thread_local Bounds bounds;
  if (!bounds.is_known) bounds = FindBounds();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return here < bounds.high && here > bounds.low + kKernelBytes;
}

// Lets debuggers and profilers find their way back to the caller's stack.
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define INGOT_CFI(directive) ".cfi_" directive "\n"
#else
#define INGOT_CFI(directive)
#endif

// The kernel's own two arguments are already in their registers.
#ifdef __x86_64__
__attribute__((naked, noinline, no_instrument_function)) void RunOnStack(
    const int64_t* /*arguments*/, const format::KernelContext* /*context*/,
    format::Kernel /*kernel*/, std::byte* /*top*/) {
  // clang-format off
  __asm__("push %rbp\n"
          INGOT_CFI("def_cfa_offset 16")
          INGOT_CFI("offset %rbp, -16")
          "mov %rsp, %rbp\n"
          INGOT_CFI("def_cfa_register %rbp")
          "mov %rcx, %rsp\n"
          "call *%rdx\n"
          "leave\n"
          INGOT_CFI("def_cfa %rsp, 8")
          "ret\n");
  // clang-format on
}
#else
// GCC has no naked functions on Arm.
// clang-format off
__asm__(".pushsection .text.ingot_run_on_stack, \"ax\", %progbits\n"
        ".balign 4\n"
        ".globl ingot_run_on_stack\n"
        ".hidden ingot_run_on_stack\n"
        ".type ingot_run_on_stack, %function\n"
        "ingot_run_on_stack:\n"
        INGOT_CFI("startproc")
        "hint 34\n"  // bti c
        "stp x29, x30, [sp, -16]!\n"
        INGOT_CFI("def_cfa_offset 16")
        INGOT_CFI("offset x29, -16")
        INGOT_CFI("offset x30, -8")
        "mov x29, sp\n"
        INGOT_CFI("def_cfa_register x29")
        "mov sp, x3\n"
        "blr x2\n"
        "mov sp, x29\n"
        "ldp x29, x30, [sp], 16\n"
        INGOT_CFI("def_cfa sp, 0")
        INGOT_CFI("restore x29")
        INGOT_CFI("restore x30")
        "ret\n"
        INGOT_CFI("endproc")
        ".size ingot_run_on_stack, . - ingot_run_on_stack\n"
        ".popsection\n");
// clang-format on
#endif

SpareStacks::~SpareStacks() {
  for (std::byte* top : free_) {
    munmap(top - kStackBytes - kGuardBytes, kGuardBytes + kStackBytes);
  }
}

Status SpareStacks::Borrow(std::byte** top) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!free_.empty()) {
    *top = free_.back();
    free_.pop_back();
    return {};
  }
  free_.reserve(count_ + 1);  // So that giving it back cannot fail.
  void* memory =
      mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) {
    return {StatusCode::kOutOfMemory, "cannot allocate a stack for kernels"};
  }
  mprotect(memory, kGuardBytes, PROT_NONE);
  ++count_;
  *top = static_cast<std::byte*>(memory) + kGuardBytes + kStackBytes;
  return {};
}

void SpareStacks::GiveBack(std::byte* top) {
  const std::lock_guard<std::mutex> lock(mutex_);
  free_.push_back(top);
}

}  // namespace ingot::internal
