#include "compiler/cuda/part.h"

#include <string_view>
#include <utility>

#include "cache/key.h"
#include "compiler/base/text.h"
#include "compiler/codegen/loop_nests.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kMostBlocks = 1 << 18;
constexpr size_t kHashDigits = 8;

constexpr std::string_view kDialect =
#include "compiler/cuda/dialect.quoted.inc"
    ;
constexpr std::string_view kThreadHelpers =
#include "compiler/cuda/threads.quoted.inc"
    ;

}  // namespace

Kernel KernelOf(const Part& part) {
  // A 32-bit parameter takes the low half of its register.
  std::vector<std::string> parameters;
  for (const codegen::Parameter& parameter : part.parameters) {
    const bool is_apart = parameter.is_pointer && !part.reads_what_it_writes;
    parameters.push_back(Cat(parameter.FullType(),
                             is_apart ? " __restrict__ " : " ",
                             parameter.name));
  }
  const auto source_with = [&](std::string_view symbol) {
    return Cat(
        "using idx = ", part.needs_wide_indices ? "i64" : "i32",
        ";\nconstexpr int kBlockThreads = ", part.threads, ";\n\n",
        part.library, "\nextern \"C\" __global__ void __launch_bounds__(",
        part.threads,
        // Without it the assembler may spill, to fit more blocks at once.
        ", ", part.blocks_per_sm, ")\n    ", symbol, "(", Join(parameters),
        ") {\n",
        "  const idx thread = threadIdx.x, block = blockIdx.x, blocks = "
        "gridDim.x;\n",
        part.text, "}\n");
  };
  std::string identity =
      Cat(source_with("ingot_kernel"), part.tile_row, part.shared_bytes);
  const cache::Key hash = cache::KeyBuilder().Add("source", identity).Finish();
  const std::string symbol =
      Cat(part.name, "_", hash.Hex().substr(0, kHashDigits));
  Kernel kernel{{.name = part.name,
                 .source = source_with(symbol),
                 .symbol = symbol,
                 .can_use_tf32 = part.can_use_tf32,
                 .tile_row = part.tile_row,
                 .shared_bytes = part.shared_bytes},
                std::move(identity),
                {part.blocks, 1, 1, part.threads, 1, 1, /*shared bytes*/ 0}};
  kernel.arguments.insert(kernel.arguments.end(), part.arguments.begin(),
                          part.arguments.end());
  return kernel;
}

ir::Size BlocksFor(const ir::Size& items, int64_t items_per_block) {
  return ir::Min(ir::CeilDiv(items, items_per_block), kMostBlocks);
}

const std::string& Prelude() {
  static const std::string kPrelude =
      Cat(codegen::Prelude(kDialect), kThreadHelpers, "\n");
  return kPrelude;
}

}  // namespace ingot::cuda
