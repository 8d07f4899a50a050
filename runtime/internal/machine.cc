#include "runtime/internal/machine.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/format/container.h"
#include "runtime/format/validate.h"

namespace ingot::internal {
namespace {

using format::Opcode;

Status NegativeSize() {
  return {StatusCode::kGuard, "these sizes give a tensor a negative size"};
}

format::BlasProduct ReadBlasProduct(const Interpreter& plan, int32_t list) {
  std::array<int64_t, format::kBlasProductFields> fields{};
  plan.ReadList(list, fields.data());
  format::BlasProduct product{};
  std::memcpy(&product, fields.data(), sizeof(product));
  return product;
}

// On an executor of its own, so that no instance keeps its scratch memory.
Status RunPreparation(const LoadedProgram& program, const WeightSet& weights,
                      std::vector<Placement>& derived) {
  const Result<std::unique_ptr<Executor>> executor =
      program.backend().NewExecutor();
  if (!executor.ok()) return executor.status();
  Machine machine(program, **executor);
  Interpreter plan(program.preparation().plan);
  machine.MakeRoomFor(plan);
  return machine.OnDevice([&]() -> Status {
    size_t next = 0;
    while (const format::Instruction* at = plan.Advance(nullptr, &next)) {
      if (at->opcode != Opcode::kOutputAddress) {
        INGOT_RETURN_IF_ERROR(machine.Perform(plan, *at, weights));
        continue;
      }
      int64_t bytes = 0;
      plan.ReadList(at->c, &bytes);
      if (bytes < 0) return NegativeSize();
      Result<Placement> buffer = program.backend().Allocate(bytes);
      if (!buffer.ok()) return buffer.status();
      plan[at->a] = buffer->address;
      derived[at->b] = std::move(*buffer);
    }
    return {};
  });
}

}  // namespace

void Machine::MakeRoomFor(const Interpreter& plan) {
  arguments_.resize(std::max(arguments_.size(), plan.MostArguments()));
}

Status Machine::Perform(Interpreter& plan,
                        const format::Instruction& instruction,
                        const WeightSet& weights) {
  const auto [opcode, a, b, c] = instruction;
  switch (opcode) {
    case Opcode::kLaunch:
      return executor_.Launch(static_cast<size_t>(a), arguments_.data(),
                              plan.ReadList(b, arguments_.data()));
    case Opcode::kBlasProduct:
      return executor_.BlasProduct(ReadBlasProduct(plan, b),
                                   static_cast<DType>(a), c != 0);
    case Opcode::kWeightAddress:
      plan[a] = weights.stored[b].placement.address;
      return {};
    case Opcode::kDerivedAddress:
      plan[a] = weights.derived[b].address;
      return {};
    case Opcode::kArena:
      if (plan[b] < 0) return NegativeSize();
      return executor_.Arena(plan[b], &plan[a]);
    case Opcode::kLateArena:
      return ReserveLate(b, plan[c], 0, &plan[a]);
    case Opcode::kGrowArena: {
      std::array<int64_t, 2> bytes{};
      plan.ReadList(c, bytes.data());
      return ReserveLate(b, bytes[0], bytes[1], &plan[a]);
    }
    case Opcode::kLoadSize:
      return executor_.LoadSize(plan[b], &plan[a]);
    case Opcode::kThreadCount:
      plan[a] = program_.options().threads;
      return {};
    case Opcode::kKernelAddress:
      plan[a] = program_.cpu_kernels()[b];
      return {};
    case Opcode::kCopy:
      if (plan[c] < 0) return NegativeSize();
      if (plan[c] == 0 || plan[a] == plan[b]) return {};
      return executor_.Copy(plan[a], plan[b], plan[c]);
    case Opcode::kLoadFlag:
    case Opcode::kLoadOrAssertFlag:
      return executor_.LoadFlag(plan[b], &plan[a]);
    case Opcode::kFindOrAssertFlags:
      return FindFalseFlag(plan, instruction);
    case Opcode::kJump:
      return {};
    default:
      return plan.Failure(instruction);
  }
}

Status Machine::ReserveLate(int32_t arena, int64_t bytes, int64_t kept_bytes,
                            int64_t* address) {
  if (kept_bytes < 0 || bytes < kept_bytes) {
    return {StatusCode::kCheck, "these values give a tensor a negative size"};
  }
  return executor_.LateArena(arena, bytes, kept_bytes, address);
}

Status Machine::FindFalseFlag(Interpreter& plan,
                              const format::Instruction& instruction) {
  std::array<int64_t, 2> list{};
  plan.ReadList(instruction.b, list.data());
  const auto [address, count] = list;
  // A plan has a check for each flag.
  if (static_cast<size_t>(count) > plan.code().instructions.size()) {
    return format::Damaged("its plan has more flags than checks");
  }
  flags_.resize(static_cast<size_t>(count));
  INGOT_RETURN_IF_ERROR(executor_.Download(flags_.data(), address, count));
  INGOT_RETURN_IF_ERROR(executor_.Wait());
  plan[instruction.a] =
      std::find(flags_.begin(), flags_.end(), std::byte{0}) - flags_.begin();
  return {};
}

Status Machine::Assert(Interpreter& plan,
                       const format::Instruction& instruction) {
  std::array<int64_t, 2> flags = {0, 1};  // Their address and count.
  if (instruction.opcode == Opcode::kFindOrAssertFlags) {
    plan.ReadList(instruction.b, flags.data());
  } else {
    flags[0] = plan[instruction.b];
  }
  std::array<int64_t, format::kCudaLaunchSettings + 1> launch = {
      1, 1, 1, 1, 1, 1, /*shared bytes*/ 0, flags[0]};
  plan[instruction.a] = flags[1];
  return executor_.Launch(static_cast<size_t>(instruction.c), launch.data(),
                          launch.size());
}

Status Prepare(const LoadedProgram& program, const WeightSet& weights) {
  if (weights.prepared.load(std::memory_order_acquire)) return {};
  const std::lock_guard<std::mutex> lock(weights.preparing);
  if (weights.prepared.load(std::memory_order_relaxed)) return {};
  std::vector<Placement> derived(
      static_cast<size_t>(program.preparation().buffers));
  if (!program.preparation().plan.instructions.empty()) {
    INGOT_RETURN_IF_ERROR(RunPreparation(program, weights, derived));
  }
  for (const Placement& buffer : derived) {
    if (!buffer.owner) return format::Damaged("its plan omits a buffer");
  }
  weights.derived = std::move(derived);
  weights.prepared.store(true, std::memory_order_release);
  return {};
}

}  // namespace ingot::internal
