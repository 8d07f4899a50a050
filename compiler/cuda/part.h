// Generated CUDA statements, and the kernels that are made of them.

#ifndef COMPILER_CUDA_PART_H_
#define COMPILER_CUDA_PART_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/codegen/loop_tree.h"

namespace ingot::cuda {

inline constexpr int64_t kThreads = 256;  // In a block, as in threads.inc.
inline constexpr int64_t kWarp = 32;

// Statements that see their parameters, `thread`, and `block` out of `blocks`.
struct Part {
  std::string name;
  std::vector<codegen::Parameter> parameters;
  std::vector<codegen::Argument> arguments;
  std::string text;
  bool needs_wide_indices = false;  // Whether `idx` must be i64.
  bool reads_what_it_writes = false;

  // The rest matters only to a launch.
  ir::Size blocks = 1;
  int64_t threads = kThreads;
  std::string library;  // Source that the text uses.
  // The assembler leaves registers for so many blocks on an SM.
  std::string blocks_per_sm = "1";
  std::string tile_row;      // As in KernelSource.
  int64_t shared_bytes = 0;  // Likewise.
  bool can_use_tf32 = false;
  // A map's one target. Only maps share their launch with unrelated work.
  std::optional<codegen::View> map_target;
};

// Buffers of which a block holds only its own row, and each row's elements.
using RowBuffers = std::map<int, ir::Size>;

struct Kernel {
  codegen::KernelSource code;
  // The source without its function's name, so that kernels compare by what
  // they compute.
  std::string identity;
  // The launch's dimensions, then the kernel's parameters.
  std::vector<codegen::Argument> arguments;
};

// The function's symbol is the part's name and a hash, which tells apart the
// many kernels of one name.
Kernel KernelOf(const Part& part);

// As many blocks as `items` need, up to a limit: a part loops over the rest.
ir::Size BlocksFor(const ir::Size& items, int64_t items_per_block);

// What goes before each source.
const std::string& Prelude();

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_PART_H_
