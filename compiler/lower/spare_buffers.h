// Finds the buffers that a node may overwrite, since nothing reads them later.

#ifndef COMPILER_LOWER_SPARE_BUFFERS_H_
#define COMPILER_LOWER_SPARE_BUFFERS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "compiler/lower/writer.h"

namespace ingot::lower {

// Where a node stands.
struct Site {
  const ir::Region* region;
  int position;

  const ir::Node& node() const { return region->nodes[position]; }
};

// Each search gives kNoBuffer if it finds none.
class SpareBuffers {
 public:
  // `written_in_place` are inputs. `saves_state` is whether a failed call can
  // put the state back.
  SpareBuffers(Writer& writer, std::vector<int32_t> written_in_place,
               bool saves_state);

  // Before each top-level node is lowered.
  void Reach(int position) { top_position_ = position; }
  // Growing may run out of memory, so it must not follow the writes that count
  // on the call's success.
  bool MayGrow() const;

  // The buffer of `value`, if nothing after `site` reads it.
  int Find(ir::Value value, Site site);
  // As Find, but only a buffer that may grow here.
  int FindGrowable(ir::Value value, Site site);
  // For an operand of the loop at `site`.
  int FindCarried(size_t slot, Site site, bool must_grow);
  // For a result of the branch at `site`, which must not copy a whole buffer to
  // change or add one slice. Its sides may overwrite that until EndLoans.
  int Lend(size_t slot, Site site, const std::vector<int>& taken);
  void EndLoans(const ir::Region& side);

  bool overwrites_input() const { return overwrites_input_; }

 private:
  bool IsReadAfter(int buffer, Site site) const;
  // Whether the call cannot fail once the top-level node has written `value`.
  bool IsSafeToWrite(ir::Value value, Site site) const;
  bool FailsOnlyBeforeWriting(const ir::Node& branch, ir::Value value) const;
  // The value from outside `side` of which `value` is an edited copy, if any.
  std::optional<ir::Value> Original(ir::Value value, const ir::Region& side,
                                    bool may_grow) const;

  Writer& writer_;
  const ir::Function& function_;
  const schedule::Schedule& schedule_;
  const std::vector<int32_t> written_in_place_;
  const bool saves_state_;
  bool overwrites_input_ = false;
  // Values that a side of a branch may overwrite.
  std::set<std::pair<ir::Value, const ir::Region*>> lent_;
  std::map<int, int> state_reads_;
  std::set<int> written_states_;
  int last_failure_ = -1;  // The last top-level node that can fail the call.
  int top_position_ = 0;
};

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_SPARE_BUFFERS_H_
