#include "compiler/passes/pipeline.h"

#include <algorithm>
#include <initializer_list>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/bound_attention.h"
#include "compiler/passes/choose_weight_layouts.h"
#include "compiler/passes/chunk_projections.h"
#include "compiler/passes/chunk_stack_products.h"
#include "compiler/passes/chunk_window_products.h"
#include "compiler/passes/convolutions.h"
#include "compiler/passes/depthwise_convolutions.h"
#include "compiler/passes/derive_constants.h"
#include "compiler/passes/expand_products.h"
#include "compiler/passes/fourier_transforms.h"
#include "compiler/passes/fuse_attention.h"
#include "compiler/passes/gather_checks.h"
#include "compiler/passes/grow_first_axes.h"
#include "compiler/passes/hoist_invariants.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/integer_products.h"
#include "compiler/passes/merge_products.h"
#include "compiler/passes/narrow_products.h"
#include "compiler/passes/origins.h"
#include "compiler/passes/quantize_weights.h"
#include "compiler/passes/remove_dead_nodes.h"
#include "compiler/passes/search_in_two_passes.h"
#include "compiler/passes/share_heads.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/sink_permutes.h"
#include "compiler/passes/skip_overwritten_fills.h"
#include "compiler/passes/split_reductions.h"
#include "compiler/passes/transpose_products.h"
#include "compiler/passes/use_pads.h"
#include "compiler/passes/use_panels.h"
#include "compiler/passes/widen_last.h"
#include "compiler/passes/write_only_new_parts.h"

namespace ingot::passes {
namespace {

struct Pass {
  const char* name;
  std::function<void(ir::Module&)> run;
  bool applies = true;
};

Pass Simplifying(bool applies = true) {
  return {"simplify", Simplify, applies};
}
Pass RemovingDeadNodes() { return {"remove_dead_nodes", RemoveDeadNodes}; }
Pass Hoisting() { return {"hoist_invariants", HoistInvariants}; }

void Run(ir::Module& module, std::initializer_list<Pass> passes,
         const Observer& observer) {
  for (const Pass& pass : passes) {
    if (!pass.applies) continue;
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
       Simplifying(),
       {"sink_permutes", SinkPermutes},
       Hoisting(),
       Simplifying(),
       RemovingDeadNodes()},
      observer);
}

void RunCommonPasses(ir::Module& module, const Observer& observer,
                     bool keeps_weights_row_major) {
  const bool quantizes =
      std::ranges::any_of(module.weights, [](const ir::Weight& weight) {
        return weight.quantization != format::Quantization::kNone;
      });
  // Simplifying first brings each weight next to its product.
  Run(module,
      {Simplifying(),
       {"transpose_products", TransposeProducts},
       {"widen_last", WidenLast},
       Simplifying(),
       {"quantize_weights", QuantizeWeights, quantizes},
       Simplifying(quantizes),
       RemovingDeadNodes(),
       {"skip_overwritten_fills", SkipOverwrittenFills},
       {"merge_products", MergeProducts},
       {"choose_weight_layouts", ChooseWeightLayouts,
        !keeps_weights_row_major}},
      observer);
}

void RunTargetPasses(ir::Module& module, const Target& target,
                     const Observer& observer) {
  const bool chunks = target.ChunksProducts();
  const bool panels = target.MultipliesPanels();
  const bool convolves = target.HasConvolutionKernels();
  // Hoisting follows use_panels, so that a loop packs its matrices once.
  Run(module,
      {{"add_fft_tables", AddFftTables, target.HasFftKernel()},
       {"expand_ffts", ExpandFfts, !target.HasFftKernel()},
       {"chunk_projections", ChunkProjections, chunks},
       {"chunk_stack_products", ChunkStackProducts, chunks},
       {"use_integer_products",
        [&](ir::Module& each) { UseIntegerProducts(each, target); }},
       {"spread_few_filters", SpreadFewFilters, convolves},
       {"expand_convolutions", ExpandConvolutions, !convolves},
       {"expand_unusual_products",
        [&](ir::Module& each) { ExpandUnusualProducts(each, target); }},
       {"share_heads", ShareHeads},
       {"grow_first_axes", GrowFirstAxes},
       {"write_only_new_parts", WriteOnlyNewParts},
       {"bound_attention",
        [&](ir::Module& each) { BoundAttention(each, target); }},
       {"attend_to_halves", AttendToHalves, !target.WidensFreely()},
       RemovingDeadNodes(),
       {"fuse_attention",
        [&](ir::Module& each) { FuseAttention(each, target); },
        target.FusesSoftmax()},
       {"chunk_window_products", ChunkWindowProducts, chunks},
       {"expand_thin_products", ExpandThinProducts, panels},
       {"expand_flat_products", ExpandFlatProducts, !panels},
       {"use_panels", UsePanels, panels},
       {"pack_filters", PackFilters, convolves},
       // Folds the views and borders of expanded convolutions.
       Simplifying(!convolves),
       {"use_pads", UsePads},
       {"use_depthwise_kernel", UseDepthwiseKernel, convolves},
       {"narrow_products", NarrowProducts, target.MultipliesHalves()},
       {"search_in_two_passes", SearchInTwoPasses,
        target.SearchesInTwoPasses()},
       {"split_reductions", SplitReductions, target.NeedsManyResults()},
       {"reduce_rows_first", ReduceRowsFirst, !target.NeedsManyResults()},
       Hoisting(),
       // Cancels `panels` against the `unpanels` of stored weights, and joins
       // the views that narrowing rebuilt.
       Simplifying(),
       RemovingDeadNodes(),
       {"derive_constants",
        [&](ir::Module& each) { DeriveConstants(each, target); }},
       RemovingDeadNodes(),
       {"gather_checks", GatherChecks, !target.SharesHostMemory()}},
      observer);
}

}  // namespace ingot::passes
