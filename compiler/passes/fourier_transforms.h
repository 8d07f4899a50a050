// Prepares each `fft` for a target's kernel, or does without one.

#ifndef COMPILER_PASSES_FOURIER_TRANSFORMS_H_
#define COMPILER_PASSES_FOURIER_TRANSFORMS_H_

#include "compiler/ir/array.h"
#include "compiler/ir/ir.h"

namespace ingot::passes {

// Writes each as stages of small matrix products. Their matrices come from
// `iota`, so at a fixed length they are derived once.
void ExpandFfts(ir::Module& module);

// Gives each the `fft_tables` that the kernel reads, but expands those that are
// quicker as one product.
void AddFftTables(ir::Module& module);

// Of the half spectrum of a real signal of that length. Scales the frequencies
// that stand for a conjugate too, and gives the others an imaginary part of +0.
ir::Array ScalePairedFrequencies(const ir::Array& spectrum,
                                 const ir::Size& length, double factor);

}  // namespace ingot::passes

#endif  // COMPILER_PASSES_FOURIER_TRANSFORMS_H_
