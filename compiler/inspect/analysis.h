// What a program's calls do, found by translating its graph again.

#ifndef COMPILER_INSPECT_ANALYSIS_H_
#define COMPILER_INSPECT_ANALYSIS_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/inspect/model.h"
#include "compiler/inspect/named_sizes.h"
#include "compiler/inspect/program_file.h"
#include "compiler/inspect/steps.h"
#include "compiler/translate.h"

namespace ingot::inspect {

// One variant of an entry, on one device.
struct Call {
  std::vector<Step> steps;
  std::vector<size_t> instructions;  // Of the plan, by step.
  std::vector<std::string> dims;
  std::vector<ir::Size> symbols;
  // Each part of the arena is as large as the largest of its sizes.
  std::vector<std::set<ir::Size>> scratch;
  bool has_late_sizes = false;

  // `given`, and for the other sizes the ends of their ranges.
  Dims Smallest(const Dims& given) const;
  Dims Largest(const Dims& given) const;
  // Leaves out memory whose size depends on data. Nothing if it overflows.
  std::optional<int64_t> ScratchBytes(const Dims& sizes, int threads) const;
};

struct DeviceAnalysis {
  std::vector<codegen::KernelSource> kernels;
  std::vector<std::vector<Call>> calls;  // By entry, then by variant.
};

struct Analysis {
  DeviceAnalysis cpu;
  DeviceAnalysis cuda;        // Empty if the program has no CUDA code.
  int64_t derived_bytes = 0;  // On the CPU.

  const DeviceAnalysis& on(Device device) const {
    return device == Device::kCpu ? cpu : cuda;
  }
};

bool HasCuda(const format::Description& description);

// What to translate its graph for, to get its plans again. Throws UserError.
TargetSet TargetsOf(const format::Description& description);

// Throws UserError unless the translation gives the file's plans.
Analysis Analyse(const ProgramFile& file, const Model& model);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_ANALYSIS_H_
