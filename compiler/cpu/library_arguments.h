// The arguments of each hand-written kernel.

#ifndef COMPILER_CPU_LIBRARY_ARGUMENTS_H_
#define COMPILER_CPU_LIBRARY_ARGUMENTS_H_

#include "compiler/cpu/argument_struct.h"

namespace ingot::cpu {

const ArgumentStruct& MatmulArguments();
const ArgumentStruct& PlainMatmulArguments();
const ArgumentStruct& AttentionArguments();
// Of the direct convolution, and of Winograd's.
const ArgumentStruct& ConvolutionArguments();
const ArgumentStruct& ExpansionArguments();
const ArgumentStruct& WinogradPanelsArguments();
// Of a product inside a fused loop.
const ArgumentStruct& TranspositionArguments();
const ArgumentStruct& FftArguments();
const ArgumentStruct& FftTablesArguments();
const ArgumentStruct& StepProductArguments();

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_LIBRARY_ARGUMENTS_H_
