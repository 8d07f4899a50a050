#include "compiler/plan/call_plan.h"

#include "compiler/plan/assembler.h"
#include "compiler/plan/guards.h"
#include "compiler/plan/memory_plan.h"

namespace ingot::plan {
namespace {

using format::Opcode;
using lower::BufferKind;

class Planner {
 public:
  Planner(const lower::Procedure& procedure, Assembler& assembler)
      : procedure_(procedure),
        assembler_(assembler),
        memory_(PlanMemory(procedure)) {
    AllocateOutputs();
    AllocateSlots();
  }

  void Write(const lower::Steps& steps) {
    for (const lower::Step& step : steps) std::visit(*this, step.action);
  }

  void operator()(const lower::Launch& launch) {
    std::vector<Register> registers;
    registers.reserve(launch.arguments.size());
    for (const codegen::Argument& argument : launch.arguments) {
      registers.push_back(
          std::visit([this](const auto& a) { return ValueOf(a); }, argument));
    }
    assembler_.Append(
        {Opcode::kLaunch, launch.kernel, assembler_.List(registers)});
  }

  void operator()(const lower::Copy& copy) {
    assembler_.Append({Opcode::kCopy, AddressOf(copy.target),
                       AddressOf(copy.source),
                       assembler_.Evaluate(copy.bytes)});
  }

  void operator()(const lower::Check& check) {
    assembler_.Append({Opcode::kCheck, LoadFlag(check.flag),
                       assembler_.Message(Verbatim(check.message)),
                       assembler_.List({})});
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
    const int32_t exit = WriteIf(LoadFlag(loop.flag), loop.body);
    assembler_.Append({Opcode::kJump, top});
    assembler_.JumpHere(exit);
  }

  void operator()(const lower::Branch& branch) {
    const int32_t otherwise =
        WriteIf(branch.flag == codegen::kNoBuffer
                    ? assembler_.Evaluate(branch.condition)
                    : LoadFlag(branch.flag),
                branch.taken);
    const int32_t exit = assembler_.Append({Opcode::kJump});
    assembler_.JumpHere(otherwise);
    assembler_.Conditionally([&] { Write(branch.otherwise); });
    assembler_.JumpHere(exit);
  }

 private:
  void AllocateOutputs() {
    for (const ir::Shape& shape : procedure_.output_shapes) {
      std::vector<Register> sizes;
      sizes.reserve(shape.size());
      for (const ir::Size& size : shape)
        sizes.push_back(assembler_.Evaluate(size));
      outputs_.push_back(assembler_.Fetch(Opcode::kOutputAddress,
                                          static_cast<int32_t>(outputs_.size()),
                                          assembler_.List(sizes)));
    }
  }

  void AllocateSlots() {
    if (memory_.slots.empty()) return;
    Register end = assembler_.Constant(0);
    for (const std::set<ir::Size>& sizes : memory_.slots) {
      slots_.push_back(end);
      std::optional<Register> largest;
      for (const ir::Size& bytes : sizes) {
        const Register padded = assembler_.Evaluate(
            ir::CeilDiv(bytes, format::kAlignment) * format::kAlignment);
        largest = largest ? assembler_.Compute(Opcode::kMax, *largest, padded)
                          : padded;
      }
      end = assembler_.Compute(Opcode::kAdd, end, *largest);
    }
    const Register arena = assembler_.Fetch(Opcode::kArena, end);
    for (Register& slot : slots_) {
      slot = assembler_.Compute(Opcode::kAdd, arena, slot);
    }
  }

  Register AddressOf(int number) {
    const lower::Buffer& buffer = procedure_.buffers[number];
    switch (buffer.kind) {
      case BufferKind::kInput:
        return assembler_.Fetch(Opcode::kInputAddress, buffer.number);
      case BufferKind::kWeight:
        return assembler_.Fetch(Opcode::kWeightAddress, buffer.number);
      case BufferKind::kDerived:
        return assembler_.Fetch(Opcode::kDerivedAddress, buffer.number);
      case BufferKind::kState:
        return assembler_.Fetch(Opcode::kStateAddress, buffer.number);
      case BufferKind::kOutput:
        return outputs_[buffer.number];
      default:
        return slots_[memory_.slot_of_buffer[number]];
    }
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

  // Returns the jump that skips the steps, which still needs its target.
  int32_t WriteIf(Register condition, const lower::Steps& steps) {
    const int32_t skip = assembler_.Append({Opcode::kJumpIfZero, 0, condition});
    assembler_.Conditionally([&] { Write(steps); });
    return skip;
  }

  const lower::Procedure& procedure_;
  Assembler& assembler_;
  MemoryPlan memory_;
  std::vector<Register> outputs_;
  std::vector<Register> slots_;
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
