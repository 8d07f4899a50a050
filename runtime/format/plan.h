// A plan is the host side of a call: a small machine whose 64-bit registers
// hold sizes and addresses, and which checks guards and launches kernels.

#ifndef INGOT_RUNTIME_FORMAT_PLAN_H_
#define INGOT_RUNTIME_FORMAT_PLAN_H_

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::format {

// r[x] is a register. list(x) is the registers that follow the count stored at
// Plan::lists[x]. Addresses are in the memory of the device that runs the plan.
// Stored programs depend on these numbers: append, and never reorder.
enum class Opcode : uint8_t {
  kReturn,
  // r[a] = r[b] op r[c]. Overflow and division by zero fail the call.
  kAdd,
  kSub,
  kMul,
  kFloorDiv,
  kMod,
  kMin,
  kMax,
  kEq,
  kLt,
  kLe,
  kMove,        // r[a] = r[b]
  kJump,        // Go to instruction a.
  kJumpIfZero,  // Go to instruction a if r[b] is 0.
  // Fail unless r[a] is not 0, with messages[b], in which each "{}" stands for
  // the next register of list(c).
  kGuard,          // The inputs are outside the program's guards.
  kCheck,          // A tensor's values are invalid, such as an index.
  kInputSize,      // r[a] = size of axis c of input b
  kInputValue,     // r[a] = value of input b, an i64[] or a bool[]
  kInputAddress,   // r[a] = address of input b, made contiguous
  kWeightAddress,  // r[a] = address of weight b
  kStateAddress,   // r[a] = address of state b
  kOutputAddress,  // Give output b the shape list(c); r[a] = its address.
  kArena,          // r[a] = address of r[b] bytes of scratch. Once in a plan.
  kThreadCount,    // r[a] = KernelContext::threads
  kKernelAddress,  // r[a] = address of CPU kernel b
  // Run kernel a on list(b). For CUDA the list starts with the grid's x, y and
  // z, the block's x, y and z, and the bytes of shared memory; each register
  // after those is one 64-bit parameter. An empty grid launches nothing.
  kLaunch,
  kCopy,      // Copy r[c] bytes to address r[a] from r[b]; they may be equal.
  kLoadFlag,  // r[a] = the byte at address r[b]
  kDerivedAddress,  // r[a] = address of buffer b of the device's Preparation
  // Run the LibTorch operator that messages[a] describes. list(c) holds a count
  // of tensors; each one's address, DType, rank and sizes; then further sizes.
  kCallOperator,
  kResultSize,  // r[a] = size of axis c of that operator's result b
  // Copy its result b to address r[a]. Fail unless list(c) is its DType and
  // sizes.
  kTakeResult,
  // As kArena, for r[c] bytes of further scratch, number b. It may run again.
  kLateArena,
  // On CUDA, run the BlasProduct list(b), whose operands have the DType a. If c
  // is 1 they are f32, and may be rounded to TF32.
  kBlasProduct,
  // On CUDA, as kLoadFlag; or, so as not to wait, set r[a] to 1 and run one
  // thread of kernel c on r[b], which aborts the GPU's work if the byte is 0.
  kLoadOrAssertFlag,
  kInputIsRowMajor,  // r[a] = 1 if the caller's view of input b is, else 0
  kInputsAreOne,     // r[a] = 1 if inputs b and c are the same view, else 0
  // On the CPU, keep the StatePart list(b) of state a, to put it back if the
  // call fails. A plan with a kCommitState does so before each earlier write.
  kSaveState,
  kCommitState,  // From here on, the call cannot be cancelled.
  // On CUDA, list(b) is the address and the count of some bytes. r[a] = the
  // position of the first that is 0, else the count. Or, so as not to wait, set
  // r[a] to the count and run kernel c as kLoadOrAssertFlag does.
  kFindOrAssertFlags,
  // On CUDA, output b is a written input that the plan changes in place, at
  // r[a].
  kOutputIsInput,
  kLoadSize,  // r[a] = the i64 at address r[b]
  // As kLateArena. list(c) is the bytes, then how many of them keep their
  // value.
  kGrowArena,
};

// Places in the list of a kSaveState. It names runs of bytes, one for each
// position along the axes that follow it in the list. Strides are in bytes.
struct StatePart {
  enum : uint8_t {
    kOffset,
    kRunBytes,
    // Unless this address is 0, each run has an i64 index there. Clamped to
    // 0..limit-1, it moves the run by that many steps.
    kIndices,
    kIndexLimit,
    kIndexStep,
    kFields,
  };
};
struct StateAxis {
  enum : uint8_t { kCount, kStride, kIndexStride, kFields };
};
inline constexpr int kLongestStatePart =
    StatePart::kFields + 16 * StateAxis::kFields;

struct Instruction {
  Opcode opcode = Opcode::kReturn;
  int32_t a = 0;
  int32_t b = 0;
  int32_t c = 0;
};

struct Plan {
  // Values before the first call. A plan writes every other register before it
  // reads it, and never writes a constant, so calls need not reset them.
  std::vector<int64_t> registers;
  std::vector<Instruction> instructions;  // Empty if there is no such plan.
  std::vector<int32_t> lists;
  std::vector<std::string> messages;
};

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_PLAN_H_
