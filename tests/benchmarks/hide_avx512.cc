// Makes CPUID deny AVX-512 in one process, for libraries that have no setting
// for that. Linux turns the instruction into a fault, which this file answers.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace {

constexpr std::string_view kCpuid = "\x0F\xA2";
constexpr uint32_t kExtendedFeatures = 7;

bool AllowCpuid(bool is_allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed ? 1 : 0) == 0;
}

void AnswerCpuid(int /*signal*/, siginfo_t* info, void* context) {
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const char* instruction = nullptr;
  std::memcpy(static_cast<void*>(&instruction), &registers[REG_RIP],
              sizeof(instruction));
  if (info->si_code != SI_KERNEL ||
      !std::string_view(instruction, kCpuid.size()).starts_with(kCpuid)) {
    (void)std::signal(SIGSEGV, SIG_DFL);
    return;
  }
  const auto leaf = static_cast<uint32_t>(registers[REG_RAX]);
  const auto subleaf = static_cast<uint32_t>(registers[REG_RCX]);
  uint32_t a = 0, b = 0, c = 0, d = 0;
  AllowCpuid(true);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  AllowCpuid(false);
  if (leaf == kExtendedFeatures && subleaf == 0) {
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW |
           bit_AVX512VL);
    c &= ~bit_AVX512VNNI;
  } else if (leaf == kExtendedFeatures && subleaf == 1) {
    a = d = 0;  // AVX-VNNI, bf16 and AVX10.
  }
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += kCpuid.size();
}

}  // namespace

// Holds for this thread, and those that it starts. False if Linux or the CPU
// cannot do it.
extern "C" bool HideAvx512() {
  struct sigaction action = {};
  action.sa_sigaction = AnswerCpuid;
  action.sa_flags = SA_SIGINFO;
  return sigaction(SIGSEGV, &action, nullptr) == 0 && AllowCpuid(false);
}
