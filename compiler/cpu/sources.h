// Complete, header-free sources of CPU kernels.

#ifndef COMPILER_CPU_SOURCES_H_
#define COMPILER_CPU_SOURCES_H_

#include <string>

#include "compiler/codegen/kernel.h"

namespace ingot::cpu {

// A kernel's arguments are its count, its work, and then its body's.
inline constexpr int kFirstBodyArgument = 2;

std::string KernelSource(const codegen::KernelBody& body);
std::string EpilogueSource(const codegen::KernelBody& body);

// `steps` calls the functions that `parts` defines.
std::string FusedLoopSource(const std::string& parts,
                            const codegen::KernelBody& steps);

// The hand-written kernels, which serve every shape.
enum class Library : uint8_t {
  kMultiply,
  kMultiplyNarrow,
  kMultiplyBytes,
  kMatmul,
  kPlainMatmul,
  kAttention,
  kDirectConvolution,
  kDepthwiseConvolution,
  kExpandedDepthwise,
  kWinograd,
  kWinogradPanels,
  kTransposedCopy,
  kFft,
  kFftTables
};
// Convolutions and kMultiplyNarrow have a kernel for each type of panels,
// attention for each type of keys, kPlainMatmul for each type of element, and
// Fourier transforms for each type of float. A direct convolution has one for
// each `fold` too.
codegen::KernelSource SourceOf(Library kernel, DType dtype, int64_t fold = 1);

// What goes before each of those.
const std::string& Prelude();

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_SOURCES_H_
