// The compiler: a graph file in, a program without its weights out.

#ifndef COMPILER_COMPILE_H_
#define COMPILER_COMPILE_H_

#include <string>
#include <string_view>
#include <vector>

#include "cache/client.h"
#include "compiler/quantize.h"
#include "runtime/format/cpu_levels.h"
#include "runtime/format/description.h"

namespace ingot {

// Whatever changes the result must enter the key in program_key.cc.
struct CompileOptions {
  std::string architecture{format::kX86};
  std::vector<std::string> cpu_variants;  // All of them, if empty.
  std::vector<std::string> cuda_archs;
  // Lets f32 products round their operands to TF32, for tensor cores.
  bool cuda_tf32 = false;
  // Leaves large products to cuBLASLt, which the program then needs.
  bool cuda_blas = false;
  // If not empty, a file that stands in for compiler/cuda/tile_table.inc.
  std::string cuda_tiles;
  QuantizeOptions quantize;
  // If not empty, receives the optimised IR and each kernel's source. The
  // passes then always run.
  std::string dump_folder;
  // Builds no kernel: the result serves only for a report.
  bool keys_only = false;
};

// One entry of the kernel cache.
struct KernelKey {
  std::string name;
  std::string target;  // "avx2", "sm_90", or "compute_90" for PTX.
  std::string key;     // In hexadecimal.
};

struct Compiled {
  format::Description description;
  std::vector<KernelKey> kernels;
  cache::Counts counts;
  bool program_hit = false;  // All of it came from the cache, and no pass ran.
};

// The result depends on the graph, the options and the pinned compilers alone.
Compiled Compile(std::string_view graph_file, const CompileOptions& options,
                 cache::Client& cache);

}  // namespace ingot

#endif  // COMPILER_COMPILE_H_
