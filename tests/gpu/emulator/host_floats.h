// What the emulator needs of the processor that it runs on.

#ifndef TESTS_GPU_EMULATOR_HOST_FLOATS_H_
#define TESTS_GPU_EMULATOR_HOST_FLOATS_H_

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cstdint>

namespace ingot::emulator::host {

// Each has bits of its control register that round to nearest, down, up and
// towards zero, and that flush subnormal inputs and results.
#ifdef __x86_64__

inline constexpr uint64_t kDefaultMode = 0x1F80;
inline constexpr std::array<uint64_t, 4> kRounding = {0, 1 << 13, 2 << 13,
                                                      3 << 13};
inline constexpr uint64_t kFlush = 0x8040;

inline uint64_t Mode() { return _mm_getcsr(); }
inline void SetMode(uint64_t mode) { _mm_setcsr(mode); }

inline float FromHalf(uint16_t x) { return _cvtsh_ss(x); }
inline uint16_t ToHalf(float x) {
  return _cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT);
}

#else

inline constexpr uint64_t kDefaultMode = 0;
inline constexpr std::array<uint64_t, 4> kRounding = {0, 2 << 22, 1 << 22,
                                                      3 << 22};
inline constexpr uint64_t kFlush = 1 << 24;

inline uint64_t Mode() { return __builtin_arm_rsr64("fpcr"); }
inline void SetMode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }

inline float FromHalf(uint16_t x) { return std::bit_cast<_Float16>(x); }
inline uint16_t ToHalf(float x) {
  return std::bit_cast<uint16_t>(static_cast<_Float16>(x));
}

#endif

}  // namespace ingot::emulator::host

#endif  // TESTS_GPU_EMULATOR_HOST_FLOATS_H_
