#include "compiler/compile.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "compiler/base/environment.h"
#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "compiler/cpu/clang.h"
#include "compiler/cpu/sources.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/cuda/part.h"
#include "compiler/ir/printer.h"
#include "compiler/translate.h"
#include "runtime/format/quantization.h"
#include "runtime/internal/usable_cpus.h"

namespace ingot {
namespace {

// A program with no large product is the same with cuda_blas as without, so its
// plans alone tell inspection how it was translated.
Translation TranslateAsAsked(std::string_view graph_file,
                             const TargetSet& targets,
                             const CompileOptions& options,
                             const cuda::TileTable& tiles) {
  using enum format::BlasUse;
  graph::Graph graph = graph::ReadGraph(graph_file);
  RequestQuantization(options.quantize, graph);
  if (!targets.cuda.empty() && options.cuda_blas) {
    Translation translation = Translate(
        graph, targets, {}, {options.cuda_tf32 ? kTf32 : kExact, tiles});
    if (format::BlasUseOf(translation.description) != kNone) return translation;
  }
  return Translate(std::move(graph), targets, {}, {kNone, tiles});
}

// Each CUDA kernel is written as the first card has it.
void Dump(const Translation& translation,
          const std::vector<std::vector<cuda::CardSource>>& cuda_sources,
          const std::string& folder) {
  std::error_code reported_by_the_first_write;
  std::filesystem::create_directories(folder, reported_by_the_first_write);
  WriteFileAtomically(folder + "/optimized.ir",
                      ir::ToString(translation.cpu_module));
  if (!translation.cuda_module.functions.empty()) {
    WriteFileAtomically(folder + "/optimized_cuda.ir",
                        ir::ToString(translation.cuda_module));
  }
  for (size_t i = 0; i < translation.cpu_kernels.size(); ++i) {
    const codegen::KernelSource& kernel = translation.cpu_kernels[i];
    WriteFileAtomically(Cat(folder, "/", i, "_", kernel.name, ".cc"),
                        cpu::Prelude() + kernel.source);
  }
  for (size_t i = 0; i < cuda_sources.size(); ++i) {
    WriteFileAtomically(
        Cat(folder, "/", i, "_", translation.cuda_kernels[i].name, ".cu"),
        cuda::Prelude() + cuda_sources[i][0].source);
  }
}

}  // namespace

Compiled Compile(std::string_view graph_file, const CompileOptions& options) {
  TargetSet targets = ParseTargets(options.cpu_variants, options.cuda_archs);
  cuda::TileTable tiles;
  if (!options.cuda_tiles.empty()) tiles.Add(ReadFile(options.cuda_tiles));
  Translation translation =
      TranslateAsAsked(graph_file, targets, options, tiles);
  if (!options.quantize.form.empty() &&
      QuantizationOf(translation.description) == format::Quantization::kNone) {
    throw UserError(
        "the model has no weight to quantize: that takes a frozen parameter or "
        "buffer of f32, f16 or bf16 that a linear layer, a convolution or an "
        "embedding reads, and that is large enough to shrink; leave out "
        "quantize (--quantize)");
  }
  if (std::ranges::any_of(translation.cpu_kernels,
                          &codegen::KernelSource::can_use_extensions)) {
    targets.cpu = WithExtensions(targets.cpu);
  }
  std::vector<std::vector<cuda::CardSource>> cuda_sources;
  for (const codegen::KernelSource& kernel : translation.cuda_kernels) {
    auto& sources = cuda_sources.emplace_back();
    for (const Target& card : targets.cuda)
      sources.emplace_back(kernel, card, tiles, options.cuda_tf32);
  }
  if (!options.dump_folder.empty())
    Dump(translation, cuda_sources, options.dump_folder);

  Compiled compiled{.description = std::move(translation.description)};
  format::Description& description = compiled.description;
  for (const Target& target : targets.cpu) {
    description.cpu_targets.push_back(target.cpu());
  }
  description.cpu_kernels.resize(translation.cpu_kernels.size());
  std::vector<cache::Job> jobs;
  std::map<std::string, size_t> job_of_key;
  std::vector<std::pair<std::string*, size_t>> destinations;
  const auto want = [&](cache::Job job, const std::string& name,
                        const Target& target, std::string& destination) {
    const auto [known, is_new] =
        job_of_key.try_emplace(job.key.Hex(), jobs.size());
    destinations.emplace_back(&destination, known->second);
    if (!is_new) return;
    compiled.kernels.push_back({name, target.Name(), known->first});
    jobs.push_back(std::move(job));
  };

  const Environment clang = FindEnvironment("INGOT_CLANG_ENV");
  for (size_t i = 0; i < translation.cpu_kernels.size(); ++i) {
    format::CpuKernel& kernel = description.cpu_kernels[i];
    kernel.name = translation.cpu_kernels[i].name;
    kernel.code.resize(targets.cpu.size());
    for (size_t j = 0; j < targets.cpu.size(); ++j) {
      const codegen::KernelSource& source = translation.cpu_kernels[i];
      const Target target =
          source.can_use_extensions ? targets.cpu[j] : targets.cpu[j].Level();
      want(cpu::ClangJob(clang, source.source, target), kernel.name, target,
           kernel.code[j]);
    }
  }
  const Environment toolkit =
      targets.cuda.empty() ? Environment{} : FindEnvironment("INGOT_CUDA_ENV");
  for (size_t i = 0; i < translation.cuda_kernels.size(); ++i) {
    format::CudaKernel& kernel = description.cuda_kernels[i];
    kernel.images.resize(targets.cuda.size());
    for (size_t j = 0; j < targets.cuda.size(); ++j) {
      kernel.images[j] = cuda_sources[i][j].image;
      want(cuda::NvrtcJob(toolkit, cuda_sources[i][j]), kernel.name,
           targets.cuda[j], kernel.images[j].bytes);
    }
  }
  if (options.keys_only) return compiled;

  const std::vector<std::string> built = cache::GetOrMake(
      options.cache, jobs, internal::UsableCpus(), &compiled.counts);
  for (const auto& [destination, job] : destinations) *destination = built[job];
  return compiled;
}

}  // namespace ingot
