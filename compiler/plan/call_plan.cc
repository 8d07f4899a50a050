#include "compiler/plan/call_plan.h"

#include "compiler/plan/assembler.h"
#include "compiler/plan/external_calls.h"
#include "compiler/plan/guards.h"
#include "compiler/plan/late_sizes.h"
#include "compiler/plan/memory_plan.h"

namespace ingot::plan {
namespace {

using format::Opcode;
using lower::BufferKind;

ir::Size Padded(const ir::Size& bytes) {
  return ir::CeilDiv(bytes, format::kAlignment) * format::kAlignment;
}

class Planner {
 public:
  Planner(const lower::Procedure& procedure, Assembler& assembler)
      : procedure_(procedure),
        assembler_(assembler),
        memory_(PlanMemory(procedure)),
        late_sizes_(assembler),
        outputs_(procedure.output_shapes.size()),
        scratch_(procedure.buffers.size()) {
    Start(0);
  }

  void Write(const lower::Steps& steps) {
    for (const lower::Step& step : steps) std::visit(*this, step.action);
  }

  void operator()(const lower::Launch& launch) {
    assembler_.Append(
        {Opcode::kLaunch, launch.kernel, ListOf(launch.arguments)});
  }

  void operator()(const lower::BlasProduct& call) {
    assembler_.Append({Opcode::kBlasProduct, static_cast<int32_t>(call.dtype),
                       ListOf(call.arguments), call.in_tf32 ? 1 : 0});
  }

  void operator()(const lower::Copy& copy) {
    assembler_.Append({Opcode::kCopy, AddressOf(copy.target),
                       AddressOf(copy.source),
                       assembler_.Evaluate(copy.bytes)});
  }

  void operator()(const lower::Check& check) {
    const auto require = [&](Register holds, const std::string& message) {
      assembler_.Append({Opcode::kCheck, holds,
                         assembler_.Message(Verbatim(message)),
                         assembler_.List({})});
    };
    if (!check.assertion)
      return require(LoadFlag(check.flags), check.messages[0]);
    const Register first_false = assembler_.NewVariable();
    const Register count = assembler_.Constant(std::ssize(check.messages));
    assembler_.Append({Opcode::kFindOrAssertFlags, first_false,
                       assembler_.List({AddressOf(check.flags), count}),
                       *check.assertion});
    for (int64_t i = 0; const std::string& message : check.messages) {
      const Register holds = assembler_.NewVariable();
      assembler_.Append(
          {Opcode::kLt, holds, assembler_.Constant(i++), first_false});
      require(holds, message);
    }
  }

  void operator()(const lower::External& call) {
    const auto address_of = [this](int buffer) { return AddressOf(buffer); };
    CallOperator(call, address_of, assembler_);
    for (const auto& [symbol, stage] : call.binds) {
      BindResultSize(call, symbol, assembler_);
      Start(stage);
    }
    TakeResults(call, address_of, assembler_);
  }

  void operator()(const lower::SetSizes& set) { late_sizes_.Set(set); }

  void operator()(const lower::LoadSize& load) {
    late_sizes_.Load(load, AddressOf(load.buffer));
  }

  void operator()(const lower::StartStage& start) { Start(start.stage); }

  void operator()(const lower::Grow& grow) {
    const auto [address, is_new] = growable_.try_emplace(grow.buffer);
    if (is_new) address->second = assembler_.NewVariable();
    assembler_.Append({Opcode::kGrowArena, address->second,
                       memory_[procedure_.buffers[grow.buffer].stage].arena,
                       ListOf({Padded(grow.bytes), grow.kept_bytes})});
  }

  void operator()(const lower::SaveState& save) {
    assembler_.Append({Opcode::kSaveState, save.state, ListOf(save.part)});
  }

  void operator()(const lower::CommitState& /*commit*/) {
    assembler_.Append({Opcode::kCommitState});
  }

  void operator()(const lower::Loop& loop) {
    const Register count = assembler_.Evaluate(loop.count);
    const Register index = assembler_.NewVariable();
    const Register more = assembler_.NewVariable();
    assembler_.Bind(loop.index, index);
    assembler_.Append({Opcode::kMove, index, assembler_.Constant(0)});
    const int32_t top = assembler_.Append({Opcode::kLt, more, index, count});
    const int32_t exit = WriteIf(more, loop.body);
    assembler_.Append({Opcode::kAdd, index, index, assembler_.Constant(1)});
    assembler_.Append({Opcode::kJump, top});
    assembler_.JumpHere(exit);
  }

  void operator()(const lower::While& loop) {
    const int32_t top = assembler_.position();
    const int32_t exit = WriteIf(Decide(loop.flag, loop.condition), loop.body);
    assembler_.Append({Opcode::kJump, top});
    assembler_.JumpHere(exit);
  }

  void operator()(const lower::Branch& branch) {
    const int32_t otherwise =
        WriteIf(Decide(branch.flag, branch.condition), branch.taken);
    const int32_t exit = assembler_.Append({Opcode::kJump});
    assembler_.JumpHere(otherwise);
    assembler_.Conditionally([&] { Write(branch.otherwise); });
    assembler_.JumpHere(exit);
  }

 private:
  void Start(int stage) {
    stage_ = stage;
    AllocateOutputs();
    AllocateSlots();
  }

  // In the prologue, unless it waits for a late symbol.
  Register Allocate(Opcode opcode, int32_t b, int32_t c) {
    if (stage_ == 0) return assembler_.Fetch(opcode, b, c);
    const Register address = assembler_.NewVariable();
    assembler_.Append({opcode, address, b, c});
    return address;
  }

  void AllocateOutputs() {
    for (int32_t i = 0; i < std::ssize(outputs_); ++i) {
      const ir::Shape& shape = procedure_.output_shapes[i];
      const auto late = procedure_.late_outputs.find(i);
      if ((late == procedure_.late_outputs.end() ? 0 : late->second) != stage_)
        continue;
      if (procedure_.outputs_in_inputs.contains(i)) {
        Allocate(Opcode::kOutputIsInput, i, 0);
        continue;
      }
      std::vector<Register> sizes;
      sizes.reserve(shape.size());
      for (const ir::Size& size : shape)
        sizes.push_back(assembler_.Evaluate(size));
      outputs_[i] = Allocate(Opcode::kOutputAddress, i, assembler_.List(sizes));
    }
  }

  void AllocateSlots() {
    const MemoryPlan& memory = memory_[stage_];
    if (memory.slots.empty()) return;
    std::vector<Register> slots;
    Register end = assembler_.Constant(0);
    for (const std::set<ir::Size>& sizes : memory.slots) {
      slots.push_back(end);
      std::optional<Register> largest;
      for (const ir::Size& bytes : sizes) {
        const Register padded = assembler_.Evaluate(Padded(bytes));
        largest = largest ? assembler_.Compute(Opcode::kMax, *largest, padded)
                          : padded;
      }
      end = assembler_.Compute(Opcode::kAdd, end, *largest);
    }
    const Register arena =
        stage_ == 0 ? Allocate(Opcode::kArena, end, 0)
                    : Allocate(Opcode::kLateArena, memory.arena, end);
    for (const auto& [buffer, slot] : memory.slot_of_buffer)
      scratch_[buffer] = assembler_.Compute(Opcode::kAdd, arena, slots[slot]);
  }

  Register AddressOf(int number) {
    const lower::Buffer& buffer = procedure_.buffers[number];
    switch (buffer.kind) {
      case BufferKind::kInput:
        return Inside(assembler_.Fetch(Opcode::kInputAddress, buffer.number),
                      buffer);
      case BufferKind::kWeight:
        return Inside(assembler_.Fetch(Opcode::kWeightAddress, buffer.number),
                      buffer);
      case BufferKind::kDerived:
        return assembler_.Fetch(Opcode::kDerivedAddress, buffer.number);
      case BufferKind::kState:
        return assembler_.Fetch(Opcode::kStateAddress, buffer.number);
      case BufferKind::kOutput:
        return Inside(outputs_[buffer.number], buffer);
      case BufferKind::kGrowable:
        return CopyOf(growable_.at(number));
      default:
        return scratch_[number];
    }
  }

  // The assembler reuses what it has computed from a register, which must
  // therefore not change.
  Register CopyOf(Register changing) {
    const Register copy = assembler_.NewVariable();
    assembler_.Append({Opcode::kMove, copy, changing});
    return copy;
  }

  Register Inside(Register tensor, const lower::Buffer& buffer) {
    if (buffer.offset == 0) return tensor;
    return assembler_.Compute(Opcode::kAdd, tensor,
                              assembler_.Evaluate(buffer.offset));
  }

  int32_t ListOf(const std::vector<codegen::Argument>& arguments) {
    std::vector<Register> registers;
    registers.reserve(arguments.size());
    for (const codegen::Argument& argument : arguments) {
      registers.push_back(
          std::visit([this](const auto& a) { return ValueOf(a); }, argument));
    }
    return assembler_.List(registers);
  }

  Register ValueOf(const ir::Size& size) { return assembler_.Evaluate(size); }
  Register ValueOf(const codegen::KernelAddress& address) {
    return assembler_.Fetch(Opcode::kKernelAddress, address.kernel);
  }
  Register ValueOf(const codegen::Address& address) {
    const Register base = AddressOf(address.buffer);
    return assembler_.Compute(Opcode::kAdd, base,
                              assembler_.Evaluate(address.bytes));
  }

  Register LoadFlag(int buffer) {
    const Register flag = assembler_.NewVariable();
    assembler_.Append({Opcode::kLoadFlag, flag, AddressOf(buffer)});
    return flag;
  }

  Register Decide(int flag, const ir::Size& condition) {
    return flag == codegen::kNoBuffer ? assembler_.Evaluate(condition)
                                      : LoadFlag(flag);
  }

  // Returns the jump that skips the steps, which still needs its target.
  int32_t WriteIf(Register condition, const lower::Steps& steps) {
    const int32_t skip = assembler_.Append({Opcode::kJumpIfZero, 0, condition});
    assembler_.Conditionally([&] { Write(steps); });
    return skip;
  }

  const lower::Procedure& procedure_;
  Assembler& assembler_;
  const std::vector<MemoryPlan> memory_;  // By stage.
  LateSizes late_sizes_;
  int stage_ = 0;  // The one that started last.
  std::vector<Register> outputs_;
  // These two are by buffer.
  std::vector<Register> scratch_;
  std::map<int, Register> growable_;
};

}  // namespace

format::Plan MakeCallPlan(const graph::Variant& variant,
                          const ir::Function& function,
                          const lower::Procedure& procedure) {
  Assembler assembler;
  BindSymbols(variant, function, assembler);
  Planner(procedure, assembler).Write(procedure.steps);
  return assembler.Finish();
}

format::Preparation MakePreparation(lower::Procedure procedure) {
  for (const lower::Buffer& buffer : procedure.buffers) {
    if (buffer.kind == BufferKind::kOutput)
      procedure.output_shapes[buffer.number] = {buffer.bytes};
  }
  Assembler assembler;
  Planner(procedure, assembler).Write(procedure.steps);
  return {static_cast<int32_t>(procedure.output_shapes.size()),
          assembler.Finish()};
}

}  // namespace ingot::plan
