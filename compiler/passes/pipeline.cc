#include "compiler/passes/pipeline.h"

#include <initializer_list>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/choose_weight_layouts.h"
#include "compiler/passes/chunk_projections.h"
#include "compiler/passes/chunk_stack_products.h"
#include "compiler/passes/chunk_window_products.h"
#include "compiler/passes/convolutions.h"
#include "compiler/passes/derive_constants.h"
#include "compiler/passes/expand_products.h"
#include "compiler/passes/hoist_invariants.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/merge_products.h"
#include "compiler/passes/narrow_products.h"
#include "compiler/passes/origins.h"
#include "compiler/passes/remove_dead_nodes.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/sink_permutes.h"
#include "compiler/passes/skip_overwritten_fills.h"
#include "compiler/passes/split_reductions.h"
#include "compiler/passes/use_pads.h"
#include "compiler/passes/use_panels.h"

namespace ingot::passes {
namespace {

struct Pass {
  const char* name;
  void (*run)(ir::Module&);
};

constexpr Pass kSimplify{"simplify", Simplify};
constexpr Pass kRemoveDeadNodes{"remove_dead_nodes", RemoveDeadNodes};
constexpr Pass kHoistInvariants{"hoist_invariants", HoistInvariants};

constexpr Pass kDeriveConstants{"derive_constants", DeriveConstants};

void Run(ir::Module& module, std::initializer_list<Pass> passes,
         const Observer& observer) {
  for (const Pass& pass : passes) {
    RunKeepingOrigins(pass.run, module);
    if (const auto violation = ir::FindViolation(module)) {
      throw InternalError(Cat("after ", pass.name, ": ", *violation));
    }
    if (observer) observer(pass.name, module);
  }
}

}  // namespace

void RunFirstPasses(ir::Module& module, const Observer& observer) {
  Run(module,
      {{"inline_calls", InlineCalls},
       {"expand_pointwise_convolutions", ExpandPointwiseConvolutions},
       kSimplify,
       {"sink_permutes", SinkPermutes},
       kHoistInvariants,
       kSimplify,
       kRemoveDeadNodes},
      observer);
}

void RunCommonPasses(ir::Module& module, const Observer& observer,
                     bool keeps_weights_row_major) {
  // Simplifying first brings each weight next to its product.
  Run(module,
      {kSimplify,
       kRemoveDeadNodes,
       {"skip_overwritten_fills", SkipOverwrittenFills},
       {"merge_products", MergeProducts}},
      observer);
  if (keeps_weights_row_major) return;
  Run(module, {{"choose_weight_layouts", ChooseWeightLayouts}}, observer);
}

void RunCpuPasses(ir::Module& module, const Observer& observer) {
  // Hoisting follows use_panels, so that a loop packs its matrices once.
  Run(module,
      {{"chunk_projections", ChunkProjections},
       {"chunk_stack_products", ChunkStackProducts},
       {"expand_unusual_products", ExpandUnusualProducts},
       {"chunk_window_products", ChunkWindowProducts},
       {"expand_thin_products", ExpandThinProducts},
       {"use_panels", UsePanels},
       {"pack_filters", PackFilters},
       {"use_pads", UsePads},
       kHoistInvariants,
       kSimplify,
       kRemoveDeadNodes,
       kDeriveConstants,
       kRemoveDeadNodes},
      observer);
}

void RunCudaPasses(ir::Module& module, const Observer& observer) {
  Run(module,
      {{"expand_convolutions", ExpandConvolutions},
       {"expand_products_for_cuda", ExpandProductsForCuda},
       kSimplify,
       {"use_pads", UsePads},
       {"narrow_products", NarrowProducts},
       {"split_reductions", SplitReductions},
       kHoistInvariants,
       kRemoveDeadNodes,
       kDeriveConstants,
       kRemoveDeadNodes},
      observer);
}

}  // namespace ingot::passes
