#include "compiler/plan/late_sizes.h"

#include <algorithm>
#include <vector>

#include "compiler/base/text.h"
#include "compiler/ir/late_symbols.h"

namespace ingot::plan {

using format::Opcode;

Register LateSizes::RegisterOf(const ir::Size& variable) {
  const auto [known, is_new] = registers_.try_emplace(variable);
  if (is_new) {
    known->second = assembler_.NewVariable();
    assembler_.Bind(variable, known->second);
  }
  return known->second;
}

void LateSizes::Set(const lower::SetSizes& set) {
  std::vector<Register> values;
  for (size_t i = 0; i < set.values.size(); ++i) {
    values.push_back(assembler_.Evaluate(set.values[i]));
    const ir::Interval given = ir::RangeOf(set.values[i]);
    const ir::Interval allowed = ir::RangeOf(set.variables[i]);
    if (given.low < allowed.low || given.high > allowed.high) {
      CheckRange(set.variables[i], values[i], Cat(ir::kLateSize, " is"),
                 assembler_);
    }
  }
  std::vector<Register> targets;
  for (size_t i = 0; i < values.size(); ++i) {
    // As when a loop swaps two tensors.
    if (std::ranges::count(targets, values[i]) > 0) {
      const Register old = assembler_.NewVariable();
      assembler_.Append({Opcode::kMove, old, values[i]});
      values[i] = old;
    }
    targets.push_back(RegisterOf(set.variables[i]));
  }
  for (size_t i = 0; i < values.size(); ++i)
    assembler_.Append({Opcode::kMove, targets[i], values[i]});
}

void LateSizes::Load(const lower::LoadSize& load, Register address) {
  const Register size = RegisterOf(load.variable);
  const bool is_flag = load.dtype == DType::kBool;
  assembler_.Append(
      {is_flag ? Opcode::kLoadFlag : Opcode::kLoadSize, size, address});
  if (!is_flag)
    CheckRange(load.variable, size, Cat(ir::kLateSize, " is"), assembler_);
}

void CheckRange(const ir::Size& symbol, Register size,
                const std::string& subject, Assembler& assembler) {
  const auto [low, high] = ir::RangeOf(symbol);
  const Register inside = assembler.Compute(
      Opcode::kMul,
      assembler.Compute(Opcode::kLe, assembler.Constant(low), size),
      assembler.Compute(Opcode::kLe, size, assembler.Constant(high)));
  assembler.Append(
      {Opcode::kCheck, inside,
       assembler.Message(Cat(subject, " {}, outside ", low, "..", high)),
       assembler.List({size})});
}

}  // namespace ingot::plan
