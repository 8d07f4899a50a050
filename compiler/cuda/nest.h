// Writes the statements of one part: the shared evaluator, with wide accesses
// and with reductions that a group of threads computes together.

#ifndef COMPILER_CUDA_NEST_H_
#define COMPILER_CUDA_NEST_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/evaluator.h"
#include "compiler/cuda/part.h"

namespace ingot::cuda {

using codegen::Index;
using codegen::Scope;

inline constexpr int kWide = 4;  // Elements in the usual wide access.

// Leaves room for the step that takes a loop past its end.
inline constexpr int64_t kMostNarrowIndex = int64_t{1} << 30;

bool IsMultiple(const ir::Size& size, int64_t factor);
Index Joined(Index first, const Index& second);
// Whether a step of `variable` mostly moves `offset` by one element.
bool HasUnitStride(const ir::Size& offset, const ir::Size& variable);

// Unlike a small window's, which is written out term by term.
bool IsLoopedReduction(const codegen::Graph& graph, const ir::Node& node);

// A thread's elements: `outer` runs for each group of neighbours, and `inner`
// for each element of the group.
struct Span {
  Scope* outer = nullptr;
  Scope* inner = nullptr;
  ir::Size position;
};

namespace internal {
// A base class, so that it is constructed before the evaluator that uses it.
struct OwnTree {
  codegen::LoopTree tree{"idx"};
};
}  // namespace internal

class Nest : public internal::OwnTree, public codegen::Evaluator {
 public:
  explicit Nest(const codegen::Graph& graph) : Evaluator(graph, tree) {}

  // Makes indices wide enough to hold `size`.
  void NoteReach(const ir::Size& size);
  std::string Spell(const ir::Size& size);
  // The integer `expression` as an index below `extent`, clamped.
  ir::Size Bind(Scope* scope, const std::string& expression,
                const ir::Size& extent);

  // Binds the part's `row`, which is where offsets in `buffers` then start.
  ir::Size BindRow(const ir::Size& rows, RowBuffers buffers);

  // A loop over `count` that starts at `first` and goes by `step`.
  Scope* OpenStrided(Scope* parent, const ir::Size& count,
                     const std::string& first, const std::string& step);
  // The same over groups of `width`, of which `count` holds a whole number.
  Span OpenSpan(Scope* parent, const ir::Size& count, const std::string& first,
                const std::string& step, int width);
  // The `width` positions from `first`, a multiple of it, clamped below
  // `extent`.
  Span OpenNeighbours(Scope* scope, const std::string& first,
                      const ir::Size& extent, int width);

  // The arguments of a Located for the neighbours that `index` covers, if they
  // lie together, aligned, and are all or none of them padding.
  std::optional<std::string> Locate(ir::Value value, Index index);

  // Stores at once if the span's elements are neighbours in `target`. Returns
  // the statement that must follow the inner scope, if any.
  std::optional<codegen::Action> Store(const Span& span,
                                       const codegen::View& target, DType dtype,
                                       const Index& index,
                                       const std::string& value);
  // Closes the inner scope, and adds `last` after it.
  void CloseInner(const Span& span, std::optional<codegen::Action> last);

  // From now on, `group` threads share each reduction in `scope` or the root.
  void ShareReductions(Scope* scope, int group);

  // Whether some looped reduction was left to single threads.
  bool reduces_alone() const { return reduces_alone_; }

  Part Finish();

 protected:
  codegen::Scalar Compute(ir::Value value, const Index& index) override;
  // A thread has no vectors.
  int SpreadOverLanes(const ir::Node& /*node*/,
                      Scope& /*loop*/) const override {
    return 1;
  }

 private:
  struct Lanes {
    Scope* scope = nullptr;
    int width = 0;
  };

  Scope* OpenLanes(Scope* parent, int width);
  // `size` without its lane, if it is a lane plus a multiple of the lanes.
  std::optional<std::pair<ir::Size, Lanes>> SplitLane(
      const ir::Size& size) const;
  ir::Size LiftLanes(const ir::Size& size) const;
  void NoteExtents(ir::Value value);
  ir::Size OffsetIn(const codegen::View& view, const Index& index) const;
  void PrefetchForNextStep(int buffer, const ir::Type& type,
                           const ir::Size& offset);
  codegen::Scalar Load(ir::Value value, const Index& index);
  std::optional<codegen::Scalar> ReduceTogether(const ir::Node& node,
                                                Index index);

  std::map<int, Lanes> lanes_;  // By their variable's id.
  std::map<std::pair<std::string, Scope*>, std::string> wide_loads_;
  RowBuffers row_buffers_;
  ir::Size row_;
  Scope* shared_scope_ = nullptr;
  int group_ = 1;
  bool needs_wide_indices_ = false;
  bool may_prefetch_ = false;
  bool reduces_alone_ = false;
};

}  // namespace ingot::cuda

#endif  // COMPILER_CUDA_NEST_H_
