// The key of a compiled program in the cache.

#ifndef COMPILER_PROGRAM_KEY_H_
#define COMPILER_PROGRAM_KEY_H_

#include <optional>
#include <string_view>

#include "cache/key.h"
#include "compiler/compile.h"
#include "compiler/graph/graph.h"
#include "compiler/nameless_graph.h"
#include "compiler/target/target_set.h"

namespace ingot {

// A digest of the running executable, if it can be read.
const std::optional<cache::Key>& CompilerIdentity();

// `graph` has its requests for quantisation, and `tiles` is the text of
// `options.cuda_tiles`. Empty if the compiler has no identity.
std::optional<cache::Key> ProgramKey(const graph::Graph& graph,
                                     const NamelessGraph& nameless,
                                     const TargetSet& targets,
                                     const CompileOptions& options,
                                     std::string_view tiles);

}  // namespace ingot

#endif  // COMPILER_PROGRAM_KEY_H_
