#include "compiler/cpu/sources.h"

#include "compiler/base/text.h"
#include "compiler/codegen/loop_nests.h"
#include "compiler/cpu/library_arguments.h"

namespace ingot::cpu {
namespace {

constexpr std::string_view kDialect =
#include "compiler/cpu/dialect.quoted.inc"
    ;
constexpr std::string_view kMath =
#include "compiler/cpu/math.quoted.inc"
    ;
constexpr std::string_view kProducts =
#include "compiler/cpu/products.quoted.inc"
    ;
constexpr std::string_view kFusedLoop =
#include "compiler/cpu/fused_loop.quoted.inc"
    ;
constexpr std::string_view kMultiply =
#include "compiler/cpu/multiply.quoted.inc"
    ;
constexpr std::string_view kNarrowFormats =
#include "compiler/cpu/narrow_formats.quoted.inc"
    ;
constexpr std::string_view kMultiplyNarrow =
#include "compiler/cpu/multiply_narrow.quoted.inc"
    ;
constexpr std::string_view kMultiplyBytes =
#include "compiler/cpu/multiply_bytes.quoted.inc"
    ;
constexpr std::string_view kMatmul =
#include "compiler/cpu/matmul.quoted.inc"
    ;
constexpr std::string_view kAttention =
#include "compiler/cpu/attention.quoted.inc"
    ;
constexpr std::string_view kConvolutions =
#include "compiler/cpu/convolutions.quoted.inc"
    ;
constexpr std::string_view kDirectConvolution =
#include "compiler/cpu/direct_convolution.quoted.inc"
    ;
constexpr std::string_view kWinograd =
#include "compiler/cpu/winograd.quoted.inc"
    ;
constexpr std::string_view kWinogradPanels =
#include "compiler/cpu/winograd_panels.quoted.inc"
    ;

}  // namespace

std::string KernelSource(const codegen::KernelBody& body) {
  return Cat(R"(static __attribute__((noinline)) void body(
    const i64* args, const Context* context, i64 begin, i64 end) {
)",
             body.text, R"(}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  for_ranges(context, args[0], args[1],
             [=](i64 begin, i64 end, i64) { body(args, context, begin, end); });
}
)");
}

std::string EpilogueSource(const codegen::KernelBody& body) {
  return Cat(
      "KERNEL ingot_kernel(const i64* args, const Context* context, "
      "const Tile tile) {\n",
      body.text, "}\n");
}

std::string FusedLoopSource(const std::string& parts,
                            const codegen::KernelBody& steps) {
  return Cat(kProducts, StepProductArguments().Definition(), kFusedLoop, parts,
             R"(
static __attribute__((noinline)) void steps(
    const i64* args, const Context* context, Rows rows) {
)",
             steps.text, R"(}

KERNEL ingot_kernel(const i64* args, const Context* context) {
  run_by_rows<steps>(args, context);
}
)");
}

codegen::KernelSource SourceOf(Library kernel) {
  const auto with = [](const ArgumentStruct& arguments, auto... texts) {
    return Cat(kProducts, arguments.Definition(), texts...);
  };
  const auto widening = [](const char* format) {
    return Cat(kProducts, kNarrowFormats, "using Format = ", format, ";\n\n",
               kMultiplyNarrow);
  };
  switch (kernel) {
    case Library::kMultiply:
      return {"multiply", Cat(kProducts, kMultiply)};
    case Library::kMultiplyBf16:
      return {"multiply_bf16", widening("Bf16")};
    case Library::kMultiplyF16:
      return {"multiply_f16", widening("F16")};
    case Library::kMultiplyInt8:
      return {"multiply_int8", widening("Int8")};
    case Library::kMultiplyInt4:
      return {"multiply_int4", widening("Int4")};
    case Library::kMultiplyBytes:
      return {.name = "multiply_bytes",
              .source = Cat(kProducts, kMultiplyBytes),
              .can_use_extensions = true};
    case Library::kMatmul:
      return {"matmul", with(MatmulArguments(), kMatmul)};
    case Library::kAttention:
      return {"attention", with(AttentionArguments(), kAttention)};
    case Library::kDirectConvolution:
      return {"convolution",
              with(ConvolutionArguments(), kConvolutions, kDirectConvolution)};
    case Library::kWinograd:
      return {"winograd",
              with(ConvolutionArguments(), kConvolutions, kWinograd)};
    case Library::kWinogradPanels:
      break;
  }
  return {"winograd_panels", with(WinogradPanelsArguments(), kWinogradPanels)};
}

const std::string& Prelude() {
  static const std::string kPrelude =
      codegen::Prelude(Cat(kDialect, "\n", kMath));
  return kPrelude;
}

}  // namespace ingot::cpu
