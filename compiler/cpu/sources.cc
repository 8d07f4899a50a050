#include "compiler/cpu/sources.h"

#include "compiler/base/text.h"
#include "compiler/codegen/loop_nests.h"

namespace ingot::cpu {
namespace {

constexpr std::string_view kDialect =
#include "compiler/cpu/dialect.quoted.inc"
    ;
constexpr std::string_view kMath =
#include "compiler/cpu/math.quoted.inc"
    ;
constexpr std::string_view kRegisterTile =
#include "compiler/cpu/register_tile.quoted.inc"
    ;
constexpr std::string_view kMatmul =
#include "compiler/cpu/matmul.quoted.inc"
    ;
constexpr std::string_view kAttention =
#include "compiler/cpu/attention.quoted.inc"
    ;

}  // namespace

std::string KernelSource(const codegen::KernelBody& body) {
  return Cat(R"(static __attribute__((noinline)) void body(
    const i64* args, const Context* context, i64 begin, i64 end) {
)",
             body.text, R"(}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  for_ranges(context, args[0], args[1],
             [=](i64 begin, i64 end) { body(args, context, begin, end); });
}
)");
}

std::string EpilogueSource(const codegen::KernelBody& body) {
  return Cat(
      "KERNEL ingot_kernel(const i64* args, const Context* context, "
      "const Tile tile) {\n",
      body.text, "}\n");
}

std::string MatmulSource() { return Cat(kRegisterTile, "\n", kMatmul); }

std::string AttentionSource() { return Cat(kRegisterTile, "\n", kAttention); }

const std::string& Prelude() {
  static const std::string kPrelude =
      codegen::Prelude(Cat(kDialect, "\n", kMath));
  return kPrelude;
}

}  // namespace ingot::cpu
