#include "compiler/cuda/sources.h"

#include "compiler/base/text.h"
#include "compiler/codegen/loop_nests.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kThreadsPerBlock = 256;
// Threads loop over what a larger grid would cover.
constexpr int64_t kMaxBlocks = 65535;

constexpr std::string_view kDialect =
#include "compiler/cuda/dialect.quoted.inc"
    ;

}  // namespace

std::string KernelSource(const codegen::KernelBody& body) {
  std::vector<std::string> names;
  for (size_t i = 0; i < body.arguments.size(); ++i) {
    names.push_back(Cat("a", i));
  }
  return Cat("INLINE void body(const i64* args, i64 begin, i64 end) {\n",
             body.text, "}\n\nextern \"C\" __global__ void __launch_bounds__(",
             kThreadsPerBlock, ")\n    ingot_kernel(i64 count, i64 ",
             Join(names, ", i64 "), ") {\n  const i64 args[] = {", Join(names),
             R"(};
  const i64 threads = (i64)gridDim.x * blockDim.x;
  for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += threads) {
    body(args, i, i + 1);
  }
}
)");
}

std::vector<codegen::Argument> LaunchArguments(
    const codegen::KernelBody& body) {
  const ir::Size blocks =
      ir::Min(ir::CeilDiv(body.count, kThreadsPerBlock), kMaxBlocks);
  std::vector<codegen::Argument> arguments = {
      blocks, 1, 1, kThreadsPerBlock, 1, 1, /*shared bytes*/ 0, body.count};
  arguments.insert(arguments.end(), body.arguments.begin(),
                   body.arguments.end());
  return arguments;
}

const std::string& Prelude() {
  static const std::string kPrelude = codegen::Prelude(kDialect);
  return kPrelude;
}

}  // namespace ingot::cuda
