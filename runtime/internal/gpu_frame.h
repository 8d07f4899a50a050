// The tensors of one call that the caller keeps in GPU memory.

#ifndef INGOT_RUNTIME_INTERNAL_GPU_FRAME_H_
#define INGOT_RUNTIME_INTERNAL_GPU_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/gpu_call.h"
#include "runtime/internal/backend.h"
#include "runtime/internal/dispatcher.h"
#include "runtime/status.h"
#include "runtime/strided.h"
#include "runtime/view.h"

namespace ingot::internal {

// For each input of an entry, whether a plan reads its value on the host.
std::vector<bool> InputsReadByHost(const format::Entry& entry);

// As Frame, whose slots it shares. All its methods need the executor begun.
class GpuFrame {
 public:
  GpuFrame(Executor& executor, size_t first_slot)
      : executor_(executor), first_slot_(first_slot) {}

  Status BindInputs(const Dispatcher& dispatcher,
                    const std::vector<bool>& read_by_host,
                    const AnyView* inputs, size_t count);
  // What plans see: the inputs, with the values that they read in host memory.
  const AnyView* views() const { return views_.data(); }

  Status BindOutputs(const format::Variant& variant, const GpuCall& call);

  Status InputAddress(size_t index, int64_t* address);
  Status OutputAddress(size_t index, const Shape& shape, int64_t* address);
  // For a written input that the plan changes where the device has it.
  Status OutputIsInput(size_t index, int64_t* address);

  // Writes the written inputs.
  Status Finish();

 private:
  struct Input {
    Footprint footprint;
    bool on_gpu = false;
    int64_t given = 0;    // The caller's address.
    int64_t address = 0;  // The kernels', once they have asked.
    int64_t value = 0;
  };
  struct Output {
    bool placed = false;
    int64_t address = 0;
    AddressRange range;
  };

  size_t result_count() const {
    return variant_->outputs.size() - variant_->written_inputs.size();
  }
  Status BindInput(size_t index, bool read_by_host);
  Status PlaceResult(size_t index, const Shape& shape, int64_t* address);

  Executor& executor_;
  const size_t first_slot_;
  std::vector<AnyView> views_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  const format::Variant* variant_ = nullptr;
  const GpuCall* call_ = nullptr;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_GPU_FRAME_H_
