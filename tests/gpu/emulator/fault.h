// What the emulator throws when a program breaks one of CUDA's rules.

#ifndef TESTS_GPU_EMULATOR_FAULT_H_
#define TESTS_GPU_EMULATOR_FAULT_H_

#include <cuda.h>

#include <string>

namespace ingot::emulator {

struct Fault {
  CUresult code;
  std::string message;
};

inline void Require(bool holds, CUresult code, const char* message) {
  if (!holds) throw Fault{code, message};
}

[[noreturn]] inline void BadPtx(const std::string& message) {
  throw Fault{CUDA_ERROR_INVALID_PTX, message};
}

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_FAULT_H_
