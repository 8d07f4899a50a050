// Joins all the steps of a small loop into one CUDA kernel. Each block takes a
// row through every step; if rows are not independent, one block does it all.

#ifndef COMPILER_CUDA_PERSISTENT_LOOP_H_
#define COMPILER_CUDA_PERSISTENT_LOOP_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/cuda/nest.h"
#include "compiler/cuda/part.h"
#include "compiler/ir/substitution.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/steps.h"
#include "compiler/schedule/row_axes.h"
#include "compiler/target/target.h"

namespace ingot::cuda {

// Its parts are launches that only Finish understands. Every method may throw
// RowsAreNeededTogether.
class PersistentLoop {
 public:
  PersistentLoop(const codegen::Graph& graph, const ir::Node& loop,
                 const Target& card);

  lower::Launch Map(ir::Value value, const codegen::View& target);
  // In turn: each sibling's sums, and then each one's epilogue.
  lower::Launch Sum(const ir::Node& product);
  lower::Launch Epilogue(const lower::Product& product,
                         std::span<const lower::Product> siblings);
  // Keeps a block's row of the buffer in shared memory, if there is room.
  bool TryOnChip(int buffer, const ir::Type& type);
  Part Finish(const lower::Steps& steps);

 private:
  struct Call {
    int function = 0;
    std::string product;  // The object that a product's part takes.
    std::vector<codegen::Parameter> parameters;
    std::set<int> reads;  // The buffers in which it may need others' writes.
    codegen::View target;
  };

  void NoteRegions(const ir::Node& node);
  lower::Launch Add(const Part& part, const codegen::View& target = {},
                    const ir::Node* product = nullptr);
  // Adds a barrier, if the call would race with one since the last.
  void Order(const Call& call, codegen::Scope* scope);
  void AddBarrier(codegen::Scope* scope);

  void Write(const lower::Steps& steps, codegen::Scope* scope);
  void Write(const lower::Loop& loop, codegen::Scope* scope);
  void Write(const lower::Branch& branch, codegen::Scope* scope);
  void Write(const lower::Launch& launch, codegen::Scope* scope);

  const codegen::Graph& graph_;
  const Target& card_;
  std::optional<schedule::RowAxes> axes_;
  ir::Size rows_;
  RowBuffers on_chip_;
  std::map<int, int64_t> chip_offsets_;
  int64_t chip_bytes_ = 0;
  std::set<const ir::Region*> regions_;
  lower::KernelTable functions_;
  std::vector<Call> calls_;
  Nest nest_;
  ir::Substitution bind_;
  bool needs_wide_indices_ = false;
  std::map<const ir::Node*, std::string> products_;  // Their objects.
  std::vector<const Call*> since_barrier_;
  int64_t kept_per_thread_ = 0;
  int64_t streamed_per_thread_ = 0;
  int64_t depth_ = 0;
};

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_PERSISTENT_LOOP_H_
