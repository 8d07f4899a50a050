// The instructions that threads need, on each architecture.

#ifndef INGOT_RUNTIME_INTERNAL_PROCESSOR_H_
#define INGOT_RUNTIME_INTERNAL_PROCESSOR_H_

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#error "Ingot supports Linux on x86_64 and on aarch64"
#endif

namespace ingot::internal {

#ifdef __x86_64__

// Call it before running code that another thread may have loaded.
inline void DropFetchedInstructions() {}

// One turn of a spin.
inline void Pause() { _mm_pause(); }

// How this thread rounds and treats subnormal numbers, without sticky flags.
inline uint32_t FloatMode() { return _mm_getcsr() & 0xffc0; }
inline void SetFloatMode(uint32_t mode) { _mm_setcsr(mode); }

#else

inline void DropFetchedInstructions() { __asm__ volatile("isb" ::: "memory"); }

// `yield` takes no time on a core that has one thread.
inline void Pause() { __asm__ volatile("isb"); }

inline uint32_t FloatMode() {
  uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return static_cast<uint32_t>(mode);
}
inline void SetFloatMode(uint32_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(uint64_t{mode}) : "memory");
}

#endif

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_PROCESSOR_H_
