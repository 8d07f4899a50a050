// A function as launches over buffers, before buffers have addresses.

#ifndef COMPILER_LOWER_STEPS_H_
#define COMPILER_LOWER_STEPS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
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
  kScratch
};

struct Buffer {
  BufferKind kind = BufferKind::kScratch;
  int number = 0;  // Among those of its kind; unused for scratch.
  ir::Size bytes;
  ir::Size offset;  // In bytes, where buffers share a tensor.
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
  int flag = 0;
  Steps body;
};

struct Branch {
  int flag = codegen::kNoBuffer;  // If there is none, `condition` decides.
  ir::Size condition;
  Steps taken;
  Steps otherwise;
};

inline constexpr ir::Value kNoSubject = -1;

struct Step {
  std::variant<Launch, BlasProduct, Copy, Check, External, SaveState,
               CommitState, Loop, While, Branch>
      action;
  std::vector<ir::Value> subjects;  // The values that it helps to compute.
};

struct Procedure {
  std::vector<Buffer> buffers;
  std::vector<ir::Shape> output_shapes;
  // Outputs that are the final values of inputs, and lie in those.
  std::set<int> outputs_in_inputs;
  std::vector<ir::Size> late_symbols;
  Steps steps;

  // How many of the late symbols must be bound before the sizes are known.
  int StageOf(const std::vector<ir::Size>& sizes) const {
    for (int stage = static_cast<int>(late_symbols.size()); stage > 0;
         --stage) {
      const int id = late_symbols[stage - 1].AsAtom()->id;
      for (const ir::Size& size : sizes) {
        if (ir::ContainsVariable(size, id)) return stage;
      }
    }
    return 0;
  }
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
