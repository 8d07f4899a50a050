// Everything in a program except the values of its weights.

#ifndef INGOT_RUNTIME_FORMAT_DESCRIPTION_H_
#define INGOT_RUNTIME_FORMAT_DESCRIPTION_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "runtime/dtype.h"
#include "runtime/format/plan.h"

namespace ingot::format {

inline constexpr int kMaxRank = 16;
// Of weights, state, outputs, the arena and CPU kernels.
inline constexpr int64_t kAlignment = 64;
inline constexpr int64_t kPanelWidth = 16;

// Panels serve matrix products: element (n, k) of a matrix lies at
// (n / 16) * K * 16 + k * 16 + n % 16, and the last panel is padded with zeros.
enum class Layout : uint8_t {
  kRowMajor,
  kPanelsOfRows,     // The tensor is [N, K].
  kPanelsOfColumns,  // The tensor is [K, N].
};

// A quantised weight is stored as panels of codes, then panels of scales. See
// quantization.h.
enum class Quantization : uint8_t {
  kNone,
  kInt8,
  kInt4,
  kInt8Dynamic,  // Stored as kInt8. Its products round their other operand too.
};

enum class WeightKind : uint8_t { kParameter, kBuffer, kConstant };

struct Weight {
  std::vector<std::string> names;  // Eager's; several if it is tied.
  WeightKind kind = WeightKind::kParameter;
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  Layout layout = Layout::kRowMajor;
  bool trainable = false;  // A parameter that is not frozen, with `backward`.
  Quantization quantization = Quantization::kNone;
};

struct Port {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<std::string> shape;  // For people: "T", "2 * B", "140".
};

struct Variant {
  std::string signature;
  std::vector<Port> inputs;
  // The outputs, then the final value of each of `written_inputs`.
  std::vector<Port> outputs;
  std::vector<int32_t> written_inputs;
  std::vector<std::string> guard_texts;  // For people.
  std::string structure;                 // JSON; see docs/ir.md.
  // The runtime checks the inputs' count, types and ranks, then runs `guards`.
  Plan guards;
  Plan cpu;
  Plan cuda;
};

struct Entry {
  std::string name;
  std::vector<Variant> variants;  // The first whose guards hold runs.
};

// What code needs of a CPU, or what a CPU offers. Names are text, so that a
// reader can pass over code for a CPU that it has not heard of.
struct CpuTarget {
  std::string architecture;        // As "x86_64".
  std::set<std::string> features;  // As LLVM names them: "avx2", "fma".

  friend bool operator==(const CpuTarget& a, const CpuTarget& b) {
    return a.architecture == b.architecture && a.features == b.features;
  }
};

// Position-independent code and constants that import nothing and write none
// of their own bytes. Each starts with its entry point.
struct CpuKernel {
  std::string name;
  std::vector<std::string> code;  // For each of the `cpu_targets`.
};

inline constexpr int32_t kCudaOfFirstRelease = 13000;

struct CudaImage {
  int32_t arch = 0;     // 90 for sm_90.
  bool is_ptx = false;  // Else a cubin.
  std::string bytes;
  int64_t shared_bytes = 0;  // Each launch gets these besides its own.
  // The driver that it needs, as 1000 * major + 10 * minor.
  int32_t least_cuda = kCudaOfFirstRelease;
};

struct CudaKernel {
  std::string name;
  std::vector<CudaImage> images;
  // Of the one function in each image. If empty, that is `ingot_kernel`.
  std::string symbol;
};

// Computes buffers from the weights alone, before the first call that uses
// those weights. In its plan, which has no inputs or state, kOutputAddress
// allocates buffer b, and list(c) holds one register: the count of bytes.
struct Preparation {
  int32_t buffers = 0;
  Plan plan;
};

// What the model's load_state_dict does, beyond copying tensors by name.
struct Loading {
  // Python of the model's own that it runs, as in "Net.set_extra_state". If
  // there is any, capture has loaded the weights.
  std::string hook;
  // Whether that Python does more than rename tensors, so that no weights file
  // can be loaded without it.
  bool hook_computes = false;
  // Names in its state dict that are views of another tensor, or that no entry
  // can read.
  std::vector<std::string> ignored;
  // Pairs: the name that save_pretrained writes, then the state dict's.
  std::vector<std::string> saved_names;
};

struct Description {
  std::string graph_hash;
  std::string guard_hash;
  std::vector<Weight> weights;
  std::vector<Weight> states;  // Row-major; the file holds their first values.
  std::vector<Entry> entries;
  std::vector<CpuKernel> cpu_kernels;
  std::vector<CudaKernel> cuda_kernels;
  Preparation prepare_cpu;
  Preparation prepare_cuda;
  Loading loading;
  // Kernels call one another, so each is built for all of these.
  std::vector<CpuTarget> cpu_targets;
};

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_DESCRIPTION_H_
