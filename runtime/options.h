// Where and how a program runs.

#ifndef INGOT_RUNTIME_OPTIONS_H_
#define INGOT_RUNTIME_OPTIONS_H_

#include "device.h"
#include "status.h"
#include "vocabulary.h"

namespace ingot {

struct Options {
  Device device = Device::kCpu;
  // Threads in a call, the caller included. 0 means as many as the process may
  // use, by its affinity and its cgroup's quota.
  int threads = 0;
  // $INGOT_CPU and the CPU itself may lower it further.
  CpuLevel max_cpu_level = CpuLevel::kAvx512;
  int cuda_device = 0;
  // Lets Instance::Enqueue check values, such as indices, without waiting. As
  // in eager PyTorch, a bad one then ends the process's use of the GPU.
  bool device_asserts = false;
  // Maps a file, where the default reads it whole and checks every byte. Then
  // processes share its weights, which are read on first use and checked only
  // by VerifyWeights. Nothing may write over the file while it is loaded.
  bool map_file = false;
};

// Sets `device` and `cuda_device` from "cpu", "cuda" or "cuda:1".
Status ParseDevice(StringRef device, Options* options);

}  // namespace ingot

#endif  // INGOT_RUNTIME_OPTIONS_H_
