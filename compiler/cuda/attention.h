// Fused attention.

#ifndef COMPILER_CUDA_ATTENTION_H_
#define COMPILER_CUDA_ATTENTION_H_

#include <vector>

#include "compiler/cuda/part.h"
#include "compiler/lower/writer.h"

namespace ingot::cuda {

// A size that is 1 in the calls that have few queries for each head of keys, as
// in decoding, else 0.
ir::Size HasFewQueries(const codegen::Graph& graph, const ir::Node& attention);

// Its launches, in order. With few queries, blocks split the keys.
std::vector<Part> AttentionParts(lower::Writer& writer,
                                 const ir::Node& attention, int target,
                                 bool has_few_queries);

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_ATTENTION_H_
