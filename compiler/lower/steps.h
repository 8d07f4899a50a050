// A function as launches over buffers, before buffers have addresses.

#ifndef COMPILER_LOWER_STEPS_H_
#define COMPILER_LOWER_STEPS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/codegen/kernel.h"

namespace ingot::lower {

enum class BufferKind : uint8_t {
  kInput,
  kWeight,
  kDerived,
  kState,
  kOutput,
  kScratch,
  // Scratch for a value whose size a loop or a branch changes. See Grow.
  kGrowable,
};

struct Buffer {
  BufferKind kind = BufferKind::kScratch;
  int number = 0;  // Among those of its kind; unused for scratch.
  ir::Size bytes;
  ir::Size offset;  // In bytes, where buffers share a tensor.
  // The stage at which its size is known, or 0 for the start of the call. A
  // growable buffer is a stage by itself.
  int stage = 0;
};

struct Step;
using Steps = std::vector<Step>;

struct Launch {
  int kernel = 0;
  std::vector<codegen::Argument> arguments;
};

struct BlasProduct {
  DType dtype = DType::kF32;  // Of the operands.
  bool in_tf32 = false;
  std::vector<codegen::Argument> arguments;  // As format::BlasProduct.
};

struct Copy {
  int target = 0;
  int source = 0;
  ir::Size bytes;
};

struct Check {
  int flags = 0;  // A buffer with a bool for each message.
  std::vector<std::string> messages;
  std::optional<int>
      assertion;  // A kernel that can test them on a GPU instead.
};

// A call of a LibTorch operator.
struct External {
  struct Tensor {
    int buffer = 0;
    ir::Type type;
  };
  std::string text;
  std::vector<ir::Size> sizes;
  std::vector<Tensor> operands;
  std::vector<Tensor> results;
  // The late symbols that the results give, each with the stage that it starts.
  std::vector<std::pair<ir::Size, int>> binds;
};

// Gives variables their values, all at once. Fails outside a variable's range.
struct SetSizes {
  std::vector<ir::Size> variables;
  std::vector<ir::Size> values;
};

// As SetSizes, from a buffer that holds an `i64` or a `bool`.
struct LoadSize {
  ir::Size variable;
  int buffer = 0;
  DType dtype = DType::kI64;
};

// Follows the binding of late symbols, and gives memory to the buffers that
// were waiting for it. What they held is lost.
struct StartStage {
  int stage = 0;
};

// Makes room in a growable buffer, which may move. Its first bytes are kept.
struct Grow {
  int buffer = 0;
  ir::Size bytes;
  ir::Size kept_bytes;
};

// Comes before each write of the state that a cancelled call must undo.
struct SaveState {
  int state = 0;
  std::vector<codegen::Argument> part;  // As format::StatePart.
};

// What follows cannot be cancelled, and writes the state without saving it.
struct CommitState {};

struct Loop {
  ir::Size index;
  ir::Size count;
  Steps body;
  // These live through the whole loop, even if nothing wrote them before it.
  std::vector<int> carried;
};

struct While {
  int flag = codegen::kNoBuffer;
  Steps body;
  ir::Size condition;  // A variable, which decides if there is no flag.
};

struct Branch {
  int flag = codegen::kNoBuffer;  // If there is none, `condition` decides.
  ir::Size condition;
  Steps taken;
  Steps otherwise;
};

inline constexpr ir::Value kNoSubject = -1;

struct Step {
  std::variant<Launch, BlasProduct, Copy, Check, External, SetSizes, LoadSize,
               StartStage, Grow, SaveState, CommitState, Loop, While, Branch>
      action;
  std::vector<ir::Value> subjects;  // The values that it helps to compute.
};

struct Procedure {
  std::vector<Buffer> buffers;
  std::vector<ir::Shape> output_shapes;
  // Outputs that are the final values of inputs, and lie in those.
  std::set<int> outputs_in_inputs;
  std::map<int, int> late_outputs;  // The stage of each.
  int stages = 1;
  Steps steps;
};

// A program's distinct kernels for one device.
class KernelTable {
 public:
  // Kernels of equal `identity` are one.
  int Add(const std::string& identity, const codegen::KernelSource& kernel) {
    const auto [entry, is_new] =
        numbers_.emplace(identity, static_cast<int>(kernels_.size()));
    if (is_new) kernels_.push_back(kernel);
    return entry->second;
  }
  int Add(const codegen::KernelSource& kernel) {
    return Add(kernel.source, kernel);
  }

  const std::vector<codegen::KernelSource>& kernels() const { return kernels_; }

 private:
  std::map<std::string, int> numbers_;
  std::vector<codegen::KernelSource> kernels_;
};

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_STEPS_H_
