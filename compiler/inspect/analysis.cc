#include "compiler/inspect/analysis.h"

#include <algorithm>
#include <deque>
#include <map>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/substitution.h"
#include "compiler/plan/memory_plan.h"

namespace ingot::inspect {
namespace {

using format::Opcode;

Dims EndOfRanges(const Call& call, const Dims& given,
                 int64_t ir::Interval::* end) {
  Dims sizes;
  for (size_t i = 0; i < call.dims.size(); ++i) {
    const ir::Interval range = ir::RangeOf(call.symbols[i]);
    const auto found = given.find(call.dims[i]);
    sizes[call.dims[i]] =
        found == given.end() ? range.*end
                             : std::clamp(found->second, range.low, range.high);
  }
  return sizes;
}

const format::Plan& PlanOf(const format::Variant& variant, Device device) {
  return device == Device::kCpu ? variant.cpu : variant.cuda;
}

bool AreEqual(const format::Plan& a, const format::Plan& b) {
  const auto fields = [](const format::Instruction& i) {
    // Which arena a stage takes makes no difference to its steps.
    return std::tuple(i.opcode, i.a, i.opcode == Opcode::kLateArena ? 0 : i.b,
                      i.c);
  };
  return a.registers == b.registers && a.lists == b.lists &&
         std::ranges::equal(a.instructions, b.instructions, {}, fields, fields);
}

void RequireSamePlans(const ProgramFile& file,
                      const format::Description& again) {
  const auto same_variant = [](const format::Variant& a,
                               const format::Variant& b) {
    return AreEqual(a.cpu, b.cpu) && AreEqual(a.cuda, b.cuda);
  };
  const auto same_entry = [&](const format::Entry& a, const format::Entry& b) {
    return std::ranges::equal(a.variants, b.variants, same_variant);
  };
  if (!std::ranges::equal(file.description().entries, again.entries,
                          same_entry)) {
    throw UserError(
        Cat(file.path(), " is from another release of Ingot; build it again"));
  }
}

// A plan has one instruction for each step, in their order.
void FindInstructions(const format::Plan& plan, Call& call) {
  for (size_t i = 0; i < plan.instructions.size(); ++i) {
    const Opcode opcode = plan.instructions[i].opcode;
    if (opcode == Opcode::kLaunch || opcode == Opcode::kCopy ||
        opcode == Opcode::kBlasProduct || opcode == Opcode::kCallOperator) {
      call.instructions.push_back(i);
    }
  }
  if (call.instructions.size() != call.steps.size()) {
    throw InternalError("a plan does not match its steps");
  }
}

DeviceAnalysis Arrange(std::deque<Call> calls,
                       std::vector<codegen::KernelSource> kernels,
                       const format::Description& description, Device device) {
  DeviceAnalysis analysis{.kernels = std::move(kernels)};
  for (const format::Entry& entry : description.entries) {
    analysis.calls.emplace_back();
    for (const format::Variant& variant : entry.variants) {
      Call& call = analysis.calls.back().emplace_back(std::move(calls.front()));
      calls.pop_front();
      FindInstructions(PlanOf(variant, device), call);
      for (Step& step : call.steps) NameStep(analysis.kernels, step);
    }
  }
  return analysis;
}

}  // namespace

Dims Call::Smallest(const Dims& given) const {
  return EndOfRanges(*this, given, &ir::Interval::low);
}

Dims Call::Largest(const Dims& given) const {
  return EndOfRanges(*this, given, &ir::Interval::high);
}

std::optional<int64_t> Call::ScratchBytes(const Dims& sizes,
                                          int threads) const {
  ir::Substitution bind;
  bind.Bind(ir::ThreadCount(), threads);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (!symbols[i].is_constant()) bind.Bind(symbols[i], sizes.at(dims[i]));
  }
  try {
    ir::Size total = 0;
    for (const std::set<ir::Size>& slot : scratch) {
      ir::Size largest = 0;
      for (const ir::Size& bytes : slot)
        largest = ir::Max(largest, bind(bytes));
      total =
          total + ir::CeilDiv(largest, format::kAlignment) * format::kAlignment;
    }
    if (total.is_constant()) return total.constant();
  } catch (const UserError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

bool HasCuda(const format::Description& description) {
  return std::ranges::any_of(description.entries, [](const format::Entry& e) {
    return !e.variants.empty() && !e.variants[0].cuda.instructions.empty();
  });
}

TargetSet TargetsOf(const format::Description& description) {
  TargetSet targets;
  for (const format::CpuTarget& cpu : description.cpu_targets) {
    targets.cpu.emplace_back(cpu);
  }
  if (targets.cpu.empty()) targets = ParseTargets({}, {});
  if (!HasCuda(description)) return targets;
  if (!description.cuda_kernels.empty()) {
    for (const format::CudaImage& image : description.cuda_kernels[0].images) {
      targets.cuda.emplace_back(CudaCard{image.arch, image.is_ptx});
    }
  }
  // Only kernels record their cards.
  if (targets.cuda.empty()) targets.cuda.emplace_back(kOldestCard);
  return targets;
}

Analysis Analyse(const ProgramFile& file, const Model& model) {
  std::map<Device, std::deque<Call>> calls;
  const Watcher watcher{.lowered = [&](Device device,
                                       const graph::Variant& variant,
                                       const ir::Function& function,
                                       const lower::Procedure& procedure) {
    calls[device].push_back({.steps = FindSteps(model, function, procedure),
                             .dims = variant.dims,
                             .symbols = function.symbols,
                             .scratch = plan::PlanMemory(procedure)[0].slots,
                             .has_late_sizes = procedure.stages > 1});
  }};
  const format::Description& description = file.description();
  Translation again = Translate(model.graph, TargetsOf(description), watcher,
                                {.blas = format::BlasUseOf(description)});
  RequireSamePlans(file, again.description);
  Analysis analysis{.cpu = Arrange(std::move(calls[Device::kCpu]),
                                   std::move(again.cpu_kernels), description,
                                   Device::kCpu)};
  if (HasCuda(description)) {
    analysis.cuda =
        Arrange(std::move(calls[Device::kCuda]), std::move(again.cuda_kernels),
                description, Device::kCuda);
  }
  for (const ir::Type& type : again.cpu_module.derived) {
    analysis.derived_bytes += type.Bytes().constant();
  }
  return analysis;
}

}  // namespace ingot::inspect
