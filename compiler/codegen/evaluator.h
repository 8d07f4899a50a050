// Writes the statements that compute one element of a value.

#ifndef COMPILER_CODEGEN_EVALUATOR_H_
#define COMPILER_CODEGEN_EVALUATOR_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/indexing.h"
#include "compiler/codegen/kernel.h"
#include "compiler/codegen/loop_tree.h"

namespace ingot::codegen {

// Each statement lands in the outermost loop that it can. That alone hoists a
// row's reductions ahead of the loop over the row.
class Evaluator {
 public:
  Evaluator(const Graph& graph, LoopTree& tree) : graph_(graph), tree_(tree) {}
  virtual ~Evaluator() = default;

  // Recurses through values that have no buffer, to the schedule's depth limit.
  Scalar Evaluate(ir::Value value, const Index& index);

  // Makes every element of `value` read as `scalar`.
  void Assume(ir::Value value, Scalar scalar) {
    assumed_[value] = std::move(scalar);
  }

  // Opens a loop for each reduced axis, and sets those axes of `index`. Returns
  // the innermost loop.
  Scope* OpenReduction(const ir::Node& node, Scope* parent, Index& index);
  void CloseUpTo(Scope* loop, const Scope* parent);
  std::string AccumulatorOf(const ir::Node& node) const;
  // Adds the operand's element at `index` to `accumulator`.
  void Accumulate(const ir::Node& node, const Index& index, Scope* scope,
                  const std::string& accumulator);

  // Names the kernel after its first few operators.
  std::string Summary() const;

 protected:
  // What Evaluate does the first time. A device may have better ways.
  virtual Scalar Compute(ir::Value value, const Index& index);
  // The fewest partial results among which the innermost loop of a reduction
  // divides its terms. It may mark the loop to get more.
  virtual int SpreadOverLanes(const ir::Node& node, Scope& loop) const;

  const Graph& graph_;

 private:
  Scalar ComputePad(const ir::Node& node, Index index);
  Scalar ComputeDequantize(const ir::Node& node, const Index& index);
  Scalar ComputeElementwise(const ir::Node& node, const Index& index);
  Scalar ComputeTermByTerm(const ir::Node& node, Index index, int terms);
  Scalar ComputeReduction(const ir::Node& node, const Index& index);
  int64_t MostTerms(const ir::Node& node) const;
  void Note(const ir::Node& node);

  LoopTree& tree_;
  std::map<std::pair<ir::Value, Index>, Scalar> known_;
  std::map<ir::Value, Scalar> assumed_;
  std::vector<std::string> operators_;
};

}  // namespace ingot::codegen

#endif  // COMPILER_CODEGEN_EVALUATOR_H_
