#include "compiler/cpu/sources.h"

#include <utility>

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
constexpr std::string_view kWideMath =
#include "compiler/cpu/wide_math.quoted.inc"
    ;
constexpr std::string_view kPlainMatmul =
#include "compiler/cpu/plain_matmul.quoted.inc"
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
constexpr std::string_view kMultiplyArm =
#include "compiler/cpu/multiply_arm.quoted.inc"
    ;
constexpr std::string_view kMultiplyX86 =
#include "compiler/cpu/multiply_x86.quoted.inc"
    ;
constexpr std::string_view kPanelFormats =
#include "compiler/cpu/panel_formats.quoted.inc"
    ;
constexpr std::string_view kMultiplyNarrow =
#include "compiler/cpu/multiply_narrow.quoted.inc"
    ;
constexpr std::string_view kMultiplyBytesX86 =
#include "compiler/cpu/multiply_bytes_x86.quoted.inc"
    ;
constexpr std::string_view kMultiplyBytesArm =
#include "compiler/cpu/multiply_bytes_arm.quoted.inc"
    ;
constexpr std::string_view kBf16Products =
#include "compiler/cpu/bf16_products.quoted.inc"
    ;
constexpr std::string_view kMatmul =
#include "compiler/cpu/matmul.quoted.inc"
    ;
constexpr std::string_view kAttentionOperands =
#include "compiler/cpu/attention_operands.quoted.inc"
    ;
constexpr std::string_view kAttentionOneByOne =
#include "compiler/cpu/attention_one_by_one.quoted.inc"
    ;
constexpr std::string_view kTranspose =
#include "compiler/cpu/transpose.quoted.inc"
    ;
constexpr std::string_view kTransposedCopy =
#include "compiler/cpu/transposed_copy.quoted.inc"
    ;
constexpr std::string_view kAttention =
#include "compiler/cpu/attention.quoted.inc"
    ;
constexpr std::string_view kConvolutions =
#include "compiler/cpu/convolutions.quoted.inc"
    ;
constexpr std::string_view kConvolutionWindows =
#include "compiler/cpu/convolution_windows.quoted.inc"
    ;
constexpr std::string_view kFoldedFilters =
#include "compiler/cpu/folded_filters.quoted.inc"
    ;
constexpr std::string_view kDirectConvolution =
#include "compiler/cpu/direct_convolution.quoted.inc"
    ;
constexpr std::string_view kDepthwiseSums =
#include "compiler/cpu/depthwise_sums.quoted.inc"
    ;
constexpr std::string_view kExpandedDepthwise =
#include "compiler/cpu/expanded_depthwise.quoted.inc"
    ;
constexpr std::string_view kDepthwiseConvolution =
#include "compiler/cpu/depthwise_convolution.quoted.inc"
    ;
constexpr std::string_view kWinogradFilters =
#include "compiler/cpu/winograd_filters.quoted.inc"
    ;
constexpr std::string_view kWinograd =
#include "compiler/cpu/winograd.quoted.inc"
    ;
constexpr std::string_view kWinogradPanels =
#include "compiler/cpu/winograd_panels.quoted.inc"
    ;
constexpr std::string_view kFftPasses =
#include "compiler/cpu/fft_passes.quoted.inc"
    ;
constexpr std::string_view kFftPlan =
#include "compiler/cpu/fft_plan.quoted.inc"
    ;
constexpr std::string_view kFftTables =
#include "compiler/cpu/fft_tables.quoted.inc"
    ;
constexpr std::string_view kFft =
#include "compiler/cpu/fft.quoted.inc"
    ;

std::string ByArchitecture(std::string_view arm, std::string_view x86) {
  return Cat("#ifdef __aarch64__\n", arm, "#else\n", x86, "#endif\n");
}

// The struct of panel_formats.inc, and the end of a kernel's name.
std::pair<const char*, const char*> FormatOf(DType panels) {
  switch (panels) {
    case DType::kBF16:
      return {"Bf16", "_bf16"};
    case DType::kF16:
      return {"F16", "_f16"};
    case DType::kI8:
      return {"Int8", "_int8"};
    case DType::kI32:
      return {"Int4", "_int4"};
    default:
      return {"F32", ""};
  }
}

codegen::KernelSource FourierSource(const char* name, DType dtype,
                                    const ArgumentStruct& arguments,
                                    std::string_view text) {
  const char* real = dtype == DType::kF64 ? "f64" : "f32";
  return {Cat(name, "_", real),
          Cat("using Real = ", real, ";\n\n", arguments.Definition(),
              kFftPasses, kFftPlan, text)};
}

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

codegen::KernelSource SourceOf(Library kernel, DType dtype, int64_t fold) {
  const auto with = [](const ArgumentStruct& arguments, auto... texts) {
    return Cat(kProducts, arguments.Definition(), texts...);
  };
  const auto [name, ending] = FormatOf(dtype);
  const std::string format =
      Cat(kPanelFormats, "using Format = ", name, ";\n\n");
  switch (kernel) {
    case Library::kMultiply:
      return {"multiply",
              Cat(kProducts, ByArchitecture(kMultiplyArm, kMultiplyX86),
                  kMultiply)};
    case Library::kMultiplyNarrow:
      return {.name = Cat("multiply", ending),
              .source = Cat(kProducts, format, kBf16Products, kMultiplyNarrow),
              .extensions = dtype == DType::kBF16
                                ? std::vector<std::string>{"bf16"}
                                : std::vector<std::string>{}};
    case Library::kMultiplyBytes:
      return {.name = "multiply_bytes",
              .source = Cat(kProducts, ByArchitecture(kMultiplyBytesArm,
                                                      kMultiplyBytesX86)),
              .extensions = {"avxvnni", "avx512vnni", "dotprod", "i8mm"}};
    case Library::kMatmul:
      return {"matmul", with(MatmulArguments(), kMatmul)};
    case Library::kPlainMatmul:
      // Unsigned integers wrap round, as eager's do.
      return {
          Cat("matmul_", DTypeName(dtype)),
          with(PlainMatmulArguments(), "using Element = ",
               dtype == DType::kF64 ? "f64" : Cat("u", 8 * DTypeBytes(dtype)),
               ";\n\n", kPlainMatmul)};
    case Library::kAttention:
      return {Cat("attention", ending),
              with(AttentionArguments(), format, kAttentionOperands,
                   kAttentionOneByOne, kTranspose, kAttention)};
    case Library::kDirectConvolution:
      return {Cat("convolution", ending, fold > 1 ? "_folded" : ""),
              with(ConvolutionArguments(), format, kConvolutions,
                   "constexpr int kFold = ", fold, ";\n\n", kConvolutionWindows,
                   kFoldedFilters, kDirectConvolution)};
    case Library::kDepthwiseConvolution:
      return {"depthwise", with(ConvolutionArguments(), format, kConvolutions,
                                kDepthwiseSums, kDepthwiseConvolution)};
    case Library::kExpandedDepthwise:
      return {"expanded_depthwise",
              with(ConvolutionArguments(), ExpansionArguments().Definition(),
                   format, kConvolutions, kDepthwiseSums, kExpandedDepthwise)};
    case Library::kWinograd:
      return {Cat("winograd", ending),
              with(ConvolutionArguments(), format, kConvolutions,
                   kWinogradFilters, kWinograd)};
    case Library::kTransposedCopy:
      return {"transpose",
              with(TranspositionArguments(), kTranspose, kTransposedCopy)};
    case Library::kFft:
      return FourierSource("fft", dtype, FftArguments(), kFft);
    case Library::kFftTables:
      return FourierSource("fft_tables", dtype, FftTablesArguments(),
                           kFftTables);
    case Library::kWinogradPanels:
      break;
  }
  return {"winograd_panels",
          with(WinogradPanelsArguments(), kWinogradFilters, kWinogradPanels)};
}

const std::string& Prelude() {
  static const std::string kPrelude =
      codegen::Prelude(Cat(kDialect, "\n", kMath, "\n", kWideMath));
  return kPrelude;
}

}  // namespace ingot::cpu
