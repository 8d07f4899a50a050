// The entries of a program that trains. docs/training.md describes them.

#ifndef COMPILER_AUTODIFF_ENTRIES_H_
#define COMPILER_AUTODIFF_ENTRIES_H_

#include "compiler/graph/graph.h"

namespace ingot::autodiff {

// Makes each entry `NAME.saving` that asks for it also return the saved tensor,
// and adds `NAME.backward`. If that gives gradients of both weights and inputs,
// `NAME.backward_weights` gives the first alone. All have the same variants.
//
// Needs a module without calls that refusals.h has passed, and leaves it
// without `with_gradient`.
void DifferentiateEntries(graph::Graph& graph);

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_ENTRIES_H_
