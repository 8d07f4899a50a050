#include "compiler/compile.h"

#include <filesystem>
#include <map>
#include <optional>
#include <set>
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
#include "compiler/nameless_graph.h"
#include "compiler/program_key.h"
#include "compiler/translate.h"
#include "compiler/unlinked_program.h"
#include "runtime/format/quantization.h"
#include "runtime/internal/usable_cpus.h"

namespace ingot {
namespace {

// A program with no large product is the same with cuda_blas as without, so its
// plans alone tell inspection how it was translated.
Translation TranslateAsAsked(graph::Graph graph, const TargetSet& targets,
                             const CompileOptions& options,
                             const cuda::TileTable& tiles) {
  using enum format::BlasUse;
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

// The nameless graph, with the requests for quantisation that names decided.
graph::Graph ReadNameless(const NamelessGraph& nameless,
                          const graph::Graph& named) {
  graph::Graph graph = graph::ReadGraph(nameless.file);
  graph.module.weights = named.module.weights;
  return graph;
}

using Jobs = std::map<cache::Key, cache::Job>;

// Runs the passes. `jobs` receives what builds each kernel.
UnlinkedProgram CompileToSource(graph::Graph graph, TargetSet targets,
                                const CompileOptions& options,
                                const cuda::TileTable& tiles, Jobs& jobs) {
  Translation translation =
      TranslateAsAsked(std::move(graph), targets, options, tiles);
  if (!options.quantize.form.empty() &&
      QuantizationOf(translation.description) == format::Quantization::kNone) {
    throw UserError(
        "the model has no weight to quantize: that takes a frozen parameter or "
        "buffer of f32, f16 or bf16 that a linear layer, a convolution or an "
        "embedding reads, and that is large enough to shrink; leave out "
        "quantize (--quantize)");
  }
  std::set<std::string> extensions;
  for (const codegen::KernelSource& kernel : translation.cpu_kernels) {
    extensions.insert(kernel.extensions.begin(), kernel.extensions.end());
  }
  targets.cpu = WithExtensions(targets.cpu, extensions);
  std::vector<std::vector<cuda::CardSource>> cuda_sources;
  for (const codegen::KernelSource& kernel : translation.cuda_kernels) {
    auto& sources = cuda_sources.emplace_back();
    for (const Target& card : targets.cuda)
      sources.emplace_back(kernel, card, tiles, options.cuda_tf32);
  }
  if (!options.dump_folder.empty())
    Dump(translation, cuda_sources, options.dump_folder);

  format::Description& description = translation.description;
  for (const Target& target : targets.cpu) {
    description.cpu_targets.push_back(target.cpu());
  }
  description.cpu_kernels.resize(translation.cpu_kernels.size());
  const auto want = [&](const cache::Job& job, const Target& target) {
    jobs.try_emplace(job.key, job);
    return KernelReference(job.key, target);
  };

  const Environment clang = FindEnvironment("INGOT_CLANG_ENV");
  for (size_t i = 0; i < translation.cpu_kernels.size(); ++i) {
    format::CpuKernel& kernel = description.cpu_kernels[i];
    kernel.name = translation.cpu_kernels[i].name;
    kernel.code.resize(targets.cpu.size());
    for (size_t j = 0; j < targets.cpu.size(); ++j) {
      const codegen::KernelSource& source = translation.cpu_kernels[i];
      const Target target = targets.cpu[j].Keeping(source.extensions);
      kernel.code[j] =
          want(cpu::ClangJob(clang, source.source, target), target);
    }
  }
  const Environment toolkit =
      targets.cuda.empty() ? Environment{} : FindEnvironment("INGOT_CUDA_ENV");
  for (size_t i = 0; i < translation.cuda_kernels.size(); ++i) {
    format::CudaKernel& kernel = description.cuda_kernels[i];
    kernel.images.resize(targets.cuda.size());
    for (size_t j = 0; j < targets.cuda.size(); ++j) {
      kernel.images[j] = cuda_sources[i][j].image;
      kernel.images[j].bytes =
          want(cuda::NvrtcJob(toolkit, cuda_sources[i][j]), targets.cuda[j]);
    }
  }
  return UnlinkedProgram(std::move(description));
}

// A program serves only if all its kernels are there: their sources are not.
std::optional<UnlinkedProgram> FindProgram(const cache::Key& key,
                                           cache::Client& cache) {
  const std::optional<std::string> stored =
      cache.Find(cache::Content::kProgram, key);
  if (!stored) return std::nullopt;
  std::optional<UnlinkedProgram> program = UnlinkedProgram::Parse(*stored);
  if (!program || !cache.HasKernels(program->keys())) return std::nullopt;
  return program;
}

}  // namespace

Compiled Compile(std::string_view graph_file, const CompileOptions& options,
                 cache::Client& cache) {
  const TargetSet targets = ParseTargets(
      options.cpu_variants, options.cuda_archs, options.architecture);
  const std::string tile_lines =
      options.cuda_tiles.empty() ? "" : ReadFile(options.cuda_tiles);
  cuda::TileTable tiles;
  tiles.Add(tile_lines);
  graph::Graph graph = graph::ReadGraph(graph_file);
  RequestQuantization(options.quantize, graph);
  const NamelessGraph nameless = RemoveNames(graph_file);
  const std::optional<cache::Key> key =
      options.keys_only
          ? std::nullopt
          : ProgramKey(graph, nameless, targets, options, tile_lines);

  std::optional<UnlinkedProgram> program;
  if (key && options.dump_folder.empty()) program = FindProgram(*key, cache);
  Compiled compiled{.program_hit = program.has_value()};
  Jobs sources;
  if (!program) {
    try {
      program = CompileToSource(ReadNameless(nameless, graph), targets, options,
                                tiles, sources);
    } catch (const UserError& error) {
      throw UserError(WithNames(nameless, error.what()));
    }
    if (key) cache.Add(cache::Content::kProgram, *key, program->Serialize());
  }
  compiled.kernels = program->kernels();
  if (options.keys_only) {
    compiled.description = program->description();
  } else {
    std::vector<cache::Job> jobs;
    for (const cache::Key& kernel : program->keys()) {
      jobs.push_back(std::move(sources[kernel]));
      jobs.back().key = kernel;
    }
    compiled.description = std::move(*program).Link(
        cache.GetOrMake(jobs, internal::UsableCpus(), &compiled.counts));
  }
  RestoreNames(nameless, graph, compiled.description);
  return compiled;
}

}  // namespace ingot
