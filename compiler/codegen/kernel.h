// What code generation reads and what it gives.

#ifndef COMPILER_CODEGEN_KERNEL_H_
#define COMPILER_CODEGEN_KERNEL_H_

#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/ir.h"
#include "compiler/schedule/schedule.h"

namespace ingot::codegen {

inline constexpr int kNoBuffer = -1;

// A function part way through lowering.
struct Graph {
  const ir::Function& function;
  const schedule::Schedule& schedule;
  // For each value, the buffer that holds it row-major, if one does yet.
  std::vector<int> buffer;

  const ir::Type& TypeOf(ir::Value value) const {
    return function.types[value];
  }
};

// A strided part of a buffer, in elements.
struct View {
  int buffer = kNoBuffer;
  ir::Size offset;
  std::vector<ir::Size> strides;
  // Whether it overlaps no other view of the buffer that says so.
  bool is_disjoint = false;
};

struct Address {
  int buffer = kNoBuffer;
  ir::Size bytes;

  friend auto operator<=>(const Address&, const Address&) = default;
};

struct KernelAddress {
  int kernel = 0;
};

using Argument = std::variant<ir::Size, Address, KernelAddress>;

// Statements that run iterations `begin` to `end` of the outermost loop, given
// `args` and `context`. They read the same on every device.
struct KernelBody {
  std::string name;
  std::string text;
  std::vector<Argument> arguments;
  ir::Size count;  // Of the outermost loop; 0 if there is nothing to write.
  ir::Size work;   // Roughly, operations in one of its iterations.
};

// A whole kernel, but for its device's prelude.
struct KernelSource {
  std::string name;
  std::string source;
  std::string symbol;  // Of its function, where a driver asks for that.
  bool can_use_tf32 = false;
  std::vector<std::string> extensions;  // Of a CPU's level, that it can use.
  // On a GPU, a product has its row of the tile table. Another kernel may ask
  // for shared memory beyond its own variables.
  std::string tile_row;
  int64_t shared_bytes = 0;
};

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_KERNEL_H_
