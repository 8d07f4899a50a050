#include "runtime/internal/host_cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include <cstdint>
#include <string>

#include "runtime/format/cpu_levels.h"

namespace ingot::internal {

#ifdef __x86_64__

namespace {

struct CpuidLeaf {
  explicit CpuidLeaf(unsigned leaf, unsigned subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

// The registers that the kernel saves when it switches threads.
uint32_t SavedRegisters() {
  uint32_t low = 0;
  uint32_t high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

}  // namespace

format::CpuTarget HostCpu() {
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xe0;
  // Older compilers' headers lack these.
  constexpr unsigned kAvxVnniBit = 1U << 4;
  constexpr unsigned kAvx512VnniBit = 1U << 11;
  // In a virtual machine, each leaf takes a trip to the hypervisor.
  static const CpuidLeaf kBasic(1);
  static const CpuidLeaf kStructured(7);
  static const CpuidLeaf kMoreStructured(7, 1);
  static const CpuidLeaf kExtended(0x80000001);

  format::CpuTarget cpu{std::string(format::kX86), {}};
  const auto note = [&](const char* feature, unsigned bit) {
    if (bit != 0) cpu.features.emplace(feature);
  };
  note("bmi", kStructured.ebx & bit_BMI);
  note("bmi2", kStructured.ebx & bit_BMI2);
  note("cx16", kBasic.ecx & bit_CMPXCHG16B);
  note("lzcnt", kExtended.ecx & bit_LZCNT);
  note("movbe", kBasic.ecx & bit_MOVBE);
  note("popcnt", kBasic.ecx & bit_POPCNT);
  note("sse3", kBasic.ecx & bit_SSE3);
  note("sse4.1", kBasic.ecx & bit_SSE4_1);
  note("sse4.2", kBasic.ecx & bit_SSE4_2);
  note("ssse3", kBasic.ecx & bit_SSSE3);
  const uint32_t saved = (kBasic.ecx & bit_OSXSAVE) != 0 ? SavedRegisters() : 0;
  if ((saved & kYmmState) != kYmmState) return cpu;
  note("avx", kBasic.ecx & bit_AVX);
  note("avx2", kStructured.ebx & bit_AVX2);
  note("avxvnni", kMoreStructured.eax & kAvxVnniBit);
  note("f16c", kBasic.ecx & bit_F16C);
  note("fma", kBasic.ecx & bit_FMA);
  if ((saved & kZmmState) != kZmmState) return cpu;
  note("avx512bw", kStructured.ebx & bit_AVX512BW);
  note("avx512cd", kStructured.ebx & bit_AVX512CD);
  note("avx512dq", kStructured.ebx & bit_AVX512DQ);
  note("avx512f", kStructured.ebx & bit_AVX512F);
  note("avx512vl", kStructured.ebx & bit_AVX512VL);
  note("avx512vnni", kStructured.ecx & kAvx512VnniBit);
  return cpu;
}

#else

format::CpuTarget HostCpu() {
  format::CpuTarget cpu{std::string(format::kArm), {}};
  const auto note = [&](const char* feature, uint64_t word, int bit) {
    if ((getauxval(word) >> bit & 1) != 0) cpu.features.emplace(feature);
  };
  // The bits of Linux's asm/hwcap.h, which older sysroots lack.
  note("neon", AT_HWCAP, 1);
  note("dotprod", AT_HWCAP, 20);
  note("i8mm", AT_HWCAP2, 13);
  note("bf16", AT_HWCAP2, 14);
  return cpu;
}

#endif

}  // namespace ingot::internal
