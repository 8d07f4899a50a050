#include "compiler/translate.h"

#include "compiler/autodiff/entries.h"
#include "compiler/autodiff/saved_tensor.h"
#include "compiler/base/text.h"
#include "compiler/cpu/emitter.h"
#include "compiler/graph/hashes.h"
#include "compiler/lower/lower.h"
#include "compiler/passes/pipeline.h"
#include "compiler/plan/call_plan.h"
#include "compiler/plan/guards.h"

namespace ingot {
namespace {

format::Weight DescribeWeight(const graph::Tensor& tensor,
                              const ir::Weight& weight) {
  format::Weight described{.names = tensor.names,
                           .kind = tensor.kind,
                           .dtype = weight.type.dtype,
                           .layout = weight.layout,
                           .trainable = weight.trainable,
                           .quantization = weight.quantization};
  for (const ir::Size& size : weight.type.shape) {
    described.shape.push_back(size.constant());
  }
  return described;
}

format::Port DescribePort(std::string name, const ir::Type& type,
                          const graph::Variant& variant) {
  format::Port port{.name = std::move(name), .dtype = type.dtype};
  for (const ir::Size& size : type.shape) {
    port.shape.push_back(plan::DescribeSize(variant, size));
  }
  return port;
}

format::Variant DescribeVariant(const graph::Variant& variant,
                                const ir::Function& function) {
  format::Variant described{
      .signature = variant.signature,
      .written_inputs = variant.written_inputs,
      .guard_texts = plan::DescribeGuards(variant, function),
      .structure = variant.structure,
      .guards = plan::MakeGuardPlan(variant, function)};
  for (size_t i = 0; i < variant.inputs.size(); ++i) {
    described.inputs.push_back(
        DescribePort(variant.inputs[i].name,
                     function.types[function.body.parameters[i]], variant));
  }
  for (const ir::Type& output : autodiff::OutputTypes(variant, function)) {
    described.outputs.push_back(DescribePort(
        Cat("output_", described.outputs.size()), output, variant));
  }
  return described;
}

format::Description Describe(const graph::Graph& graph) {
  format::Description description;
  for (size_t i = 0; i < graph.weights.size(); ++i) {
    description.weights.push_back(
        DescribeWeight(graph.weights[i], graph.module.weights[i]));
  }
  for (size_t i = 0; i < graph.states.size(); ++i) {
    description.states.push_back(
        DescribeWeight(graph.states[i], {graph.module.states[i]}));
  }
  for (const graph::Entry& entry : graph.entries) {
    description.entries.push_back({.name = entry.name});
    for (const graph::Variant& variant : entry.variants) {
      description.entries.back().variants.push_back(
          DescribeVariant(variant, graph.module.functions[variant.function]));
    }
  }
  return description;
}

// Fills in each variant's plan for the target, and returns their kernels.
std::vector<codegen::KernelSource> PlanCalls(
    const graph::Graph& graph, const ir::Module& module, const Target& target,
    const lower::EmitterFactory& new_emitter, const Watcher& watcher,
    format::Description& description) {
  const Device device = target.device();
  lower::KernelTable kernels;
  for (size_t i = 0; i < graph.entries.size(); ++i) {
    for (size_t j = 0; j < graph.entries[i].variants.size(); ++j) {
      const graph::Variant& variant = graph.entries[i].variants[j];
      const ir::Function& function = module.functions[variant.function];
      format::Variant& described = description.entries[i].variants[j];
      lower::Procedure procedure =
          lower::Lower(function, target, new_emitter, kernels,
                       // A backward pass reads the inputs as they were.
                       variant.gives_saved ? std::vector<int32_t>()
                                           : variant.written_inputs);
      autodiff::GatherSavedBuffers(variant, procedure);
      (device == Device::kCpu ? described.cpu : described.cuda) =
          plan::MakeCallPlan(variant, function, procedure);
      if (watcher.lowered)
        watcher.lowered(device, variant, function, procedure);
    }
  }
  if (!module.derived.empty()) {
    (device == Device::kCpu ? description.prepare_cpu
                            : description.prepare_cuda) =
        plan::MakePreparation(lower::Lower(module.functions.back(), target,
                                           new_emitter, kernels));
  }
  return kernels.kernels();
}

}  // namespace

Translation Translate(graph::Graph graph, const TargetSet& targets,
                      const Watcher& watcher,
                      const cuda::ProductOptions& products) {
  const bool with_cuda = !targets.cuda.empty();
  std::string graph_hash = graph::GraphHash(graph);
  std::string guard_hash = graph::GuardHash(graph);
  passes::RunFirstPasses(graph.module, watcher.common_pass);
  autodiff::DifferentiateEntries(graph);
  // cuBLASLt cannot read panels. The CPU's are then derived values.
  passes::RunCommonPasses(graph.module, watcher.common_pass,
                          /*keeps_weights_row_major=*/with_cuda &&
                              products.blas != format::BlasUse::kNone);
  Translation translation{.description = Describe(graph)};
  format::Description& description = translation.description;
  description.graph_hash = std::move(graph_hash);
  description.guard_hash = std::move(guard_hash);
  description.loading = graph.loading;
  if (with_cuda) {
    ir::Module module = graph.module;
    const Target card = CommonTarget(targets.cuda);
    passes::RunTargetPasses(module, card, watcher.cuda_pass);
    const auto new_emitter = [&](lower::Writer& writer) {
      return cuda::NewEmitter(writer, targets.cuda, products);
    };
    translation.cuda_kernels =
        PlanCalls(graph, module, card, new_emitter, watcher, description);
    for (const codegen::KernelSource& kernel : translation.cuda_kernels) {
      description.cuda_kernels.push_back(
          {.name = kernel.name, .symbol = kernel.symbol});
    }
    translation.cuda_module = std::move(module);
  }
  const Target processor = CommonTarget(targets.cpu);
  passes::RunTargetPasses(graph.module, processor, watcher.cpu_pass);
  translation.cpu_kernels = PlanCalls(graph, graph.module, processor,
                                      cpu::NewEmitter, watcher, description);
  translation.cpu_module = std::move(graph.module);
  return translation;
}

}  // namespace ingot
