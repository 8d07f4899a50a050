// The kinds of kernel that we generate.

#ifndef COMPILER_CODEGEN_LOOP_NESTS_H_
#define COMPILER_CODEGEN_LOOP_NESTS_H_

#include <string_view>

#include "compiler/codegen/kernel.h"

namespace ingot::codegen {

struct NestOptions {
  int first_argument = 0;
};

// Computes `value` into `target`.
KernelBody WriteMap(const Graph& graph, ir::Value value, const View& target,
                    NestOptions options);

// The same, with `row_axis` as the outermost loop.
KernelBody WriteMapByRows(const Graph& graph, ir::Value value,
                          const View& target, int row_axis);

// Runs a `scan`, a `scatter` or an `argsort`, each line along its axis in
// order. For `scatter`, `target` already holds the first operand; the operand
// of an `argsort` has a buffer.
KernelBody WriteLines(const Graph& graph, const ir::Node& node, int target,
                      NestOptions options);
// The same, but a scatter's adjacent lines advance together.
KernelBody WriteVectorLines(const Graph& graph, const ir::Node& node,
                            int target, NestOptions options);

// Computes `value` into `target` for one `tile` of the matrix product's result.
// With kNoBuffer it overwrites the tile, whose type must be the value's.
KernelBody WriteEpilogue(const Graph& graph, ir::Value value,
                         const ir::Node& product, int target);

// The definitions that the bodies use, around a device's own.
std::string Prelude(std::string_view dialect);

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_LOOP_NESTS_H_
