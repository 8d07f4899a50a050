#include "compiler/program_key.h"

#include <sys/auxv.h>

#include "compiler/base/environment.h"
#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "compiler/graph/hashes.h"
#include "runtime/format/quantization.h"

namespace ingot {
namespace {

std::optional<cache::Key> DigestExecutable() try {
  // Started as `ld.so PROGRAM`, the executable is only the loader.
  if (getauxval(AT_BASE) == 0) return std::nullopt;
  return cache::KeyBuilder()
      .Add("executable", ReadFile("/proc/self/exe"))
      .Finish();
} catch (const UserError&) {
  return std::nullopt;
}

}  // namespace

const std::optional<cache::Key>& CompilerIdentity() {
  static const std::optional<cache::Key> kIdentity = DigestExecutable();
  return kIdentity;
}

std::optional<cache::Key> ProgramKey(const graph::Graph& graph,
                                     const NamelessGraph& nameless,
                                     const TargetSet& targets,
                                     const CompileOptions& options,
                                     std::string_view tiles) {
  const std::optional<cache::Key>& compiler = CompilerIdentity();
  if (!compiler) return std::nullopt;
  cache::KeyBuilder key;
  key.Add("program by", compiler->View())
      .Add("graph hash", graph::GraphHash(graph))
      .Add("guard hash", graph::GuardHash(graph))
      // The hashes leave out the order of guards, and the ranges of late
      // symbols and of called functions. All of those reach the program.
      .Add("graph", nameless.file)
      .Add("clang", FindEnvironment("INGOT_CLANG_ENV").identity)
      .Add("quantize", options.quantize.form);
  for (const ir::Weight& weight : graph.module.weights) {
    key.Add("weight", format::NameOf(weight.quantization));
  }
  for (const Target& cpu : targets.cpu) key.Add("cpu", cpu.ToString());
  for (const Target& card : targets.cuda) key.Add("card", card.Name());
  if (!targets.cuda.empty()) {
    key.Add("nvrtc", FindEnvironment("INGOT_CUDA_ENV").identity)
        .Add("tf32", Cat(options.cuda_tf32))
        .Add("blas", Cat(options.cuda_blas))
        .Add("tiles", tiles);
  }
  return key.Finish();
}

}  // namespace ingot
