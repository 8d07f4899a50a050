// The tensors of one call, between the caller's memory and the device's.

#ifndef INGOT_RUNTIME_INTERNAL_FRAME_H_
#define INGOT_RUNTIME_INTERNAL_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/format/description.h"
#include "runtime/internal/backend.h"
#include "runtime/internal/dispatcher.h"
#include "runtime/status.h"
#include "runtime/strided.h"
#include "runtime/tensor.h"
#include "runtime/view.h"

namespace ingot::internal {

// Keeps its memory from call to call. A call uses the methods in their order.
class Frame {
 public:
  // Uses the executor's slots from `first_slot` on.
  Frame(Executor& executor, size_t first_slot)
      : executor_(executor), first_slot_(first_slot) {}

  // Checks that the inputs are well formed.
  Status BindInputs(const Dispatcher& dispatcher, const AnyView* inputs,
                    size_t count);

  // Checks what the chosen variant writes. `outputs` has an element for each of
  // its results, and `state` is where the instance keeps its state.
  Status BindOutputs(const format::Variant& variant, AnyTensor* const* outputs,
                     const AddressRange& state);

  // The plan's instructions of the same names.
  Status InputAddress(size_t index, int64_t* address);
  Status OutputAddress(size_t index, const Shape& shape, int64_t* address);
  // For a written input that the plan changes where the device has it.
  Status OutputIsInput(size_t index, int64_t* address);

  // Brings the outputs to host memory.
  Status Finish();

  // Hands over the results and writes the written inputs; or, after an error,
  // empties the results that the plan had started on.
  void Commit();
  void Abandon();

 private:
  struct Input {
    Footprint footprint;
    Buffer dense;  // For a view that kernels cannot read in place.
    bool placed = false;
    int64_t address = 0;
  };
  struct Output {
    // Takes a written input's value, or a result whose memory an input uses.
    AnyTensor spare;
    AnyTensor* target = nullptr;
    bool placed = false;
    int64_t address = 0;
  };

  size_t result_count() const {
    return variant_->outputs.size() - variant_->written_inputs.size();
  }
  bool IsReadByInput(const AnyTensor& tensor) const;
  Status CheckWrittenInput(size_t index);

  Executor& executor_;
  const size_t first_slot_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  Buffer marks_;

  const AnyView* views_ = nullptr;
  size_t view_count_ = 0;
  const format::Variant* variant_ = nullptr;
  AnyTensor* const* results_ = nullptr;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_FRAME_H_
