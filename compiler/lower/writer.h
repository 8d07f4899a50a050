// Puts values into buffers, appending the steps that do it.

#ifndef COMPILER_LOWER_WRITER_H_
#define COMPILER_LOWER_WRITER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/codegen/kernel.h"
#include "compiler/lower/emitter.h"
#include "compiler/lower/steps.h"

namespace ingot::lower {

class Writer {
 public:
  Writer(const ir::Function& function, const schedule::Schedule& schedule,
         const EmitterFactory& new_emitter, KernelTable& kernels);

  const codegen::Graph& graph() const { return graph_; }
  KernelTable& kernels() { return kernels_; }
  Procedure& procedure() { return procedure_; }
  Emitter& emitter() { return *emitter_; }

  int NewBuffer(const ir::Type& type, BufferKind kind = BufferKind::kScratch,
                int number = 0);
  int NewGrowableBuffer();
  bool IsGrowable(int buffer) const;
  // Returns the stage of the buffers whose sizes name these, from here on.
  int NewStage(const std::vector<ir::Size>& symbols);
  int StageOf(const std::vector<ir::Size>& sizes) const;
  // Records that `buffer` holds `value`, until the current block ends.
  void Place(ir::Value value, int buffer);

  // For the steps that follow.
  void SetSubject(ir::Value value) { subject_ = value; }
  void Append(Step step);
  // Among the last few steps of the current block. May be null.
  lower::Launch* LastLaunchOf(int kernel);
  // Collects the steps that `fill` appends.
  Steps Block(const std::function<void()>& fill);

  // Makes one kernel of the steps that `fill` appends for `loop`, if its rows
  // allow that. Otherwise it keeps none of them.
  bool TryFusing(const ir::Node& loop, const std::function<void()>& fill);
  bool is_fusing() const { return is_fusing_; }

  // The value that `value` is a reshape of, or itself.
  ir::Value BeneathReshapes(ir::Value value) const;
  // The buffer that already holds exactly `value`, or kNoBuffer.
  int BufferOf(ir::Value value) const;
  // As BufferOf, but computes the value if it must.
  int Materialize(ir::Value value);
  int WriteToNewBuffer(ir::Value value);
  void Write(ir::Value value, int buffer);
  void Write(ir::Value value, const codegen::View& target);

  // `value` as a strided view whose axes are runs of its own, if it is one.
  // `runs` gives their lengths.
  std::optional<codegen::View> FindView(ir::Value value,
                                        const std::vector<int>& runs) const;
  // As FindView, but computes the value if it is no such view, or if a stride
  // differs from the same place in `last_strides`.
  codegen::View Strided(ir::Value value, const std::vector<int>& runs,
                        const std::vector<ir::Size>& last_strides);

  // Whether computing any of `values` would read `buffer`, once `computed`
  // have buffers of their own.
  bool Reads(std::vector<ir::Value> values, int buffer,
             const std::vector<ir::Value>& computed = {}) const;

 private:
  void ForgetPlaces(size_t kept);

  codegen::Graph graph_;
  KernelTable& kernels_;
  Procedure procedure_;
  Steps* steps_ = &procedure_.steps;
  ir::Value subject_ = kNoSubject;
  std::unique_ptr<Emitter> emitter_;
  bool is_fusing_ = false;
  std::map<int, int> stages_;  // By a late symbol's id.
  // Each placed value and its buffer before that, oldest first.
  std::vector<std::pair<ir::Value, int>> placed_;
};

}  // namespace ingot::lower

#endif  // COMPILER_LOWER_WRITER_H_
