#include "runtime/internal/gpu_frame.h"

#include <string>

#include "runtime/format/container.h"

namespace ingot::internal {
namespace {

// Kernels move this many bytes at once.
constexpr int64_t kGpuAlignment = 16;

Status Invalid(const std::string& message) {
  return {StatusCode::kInvalidArgument, message};
}

}  // namespace

std::vector<bool> InputsReadByHost(const format::Entry& entry) {
  std::vector<bool> read;
  for (const format::Variant& variant : entry.variants) {
    if (read.size() < variant.inputs.size()) read.resize(variant.inputs.size());
    for (const format::Plan* plan : {&variant.guards, &variant.cuda}) {
      for (const format::Instruction& instruction : plan->instructions) {
        if (instruction.opcode == format::Opcode::kInputValue) {
          read[static_cast<size_t>(instruction.b)] = true;
        }
      }
    }
  }
  return read;
}

Status GpuFrame::BindInputs(const Dispatcher& dispatcher,
                            const std::vector<bool>& read_by_host,
                            const AnyView* inputs, size_t count) {
  views_.assign(inputs, inputs + count);
  inputs_.assign(count, {});
  for (size_t i = 0; i < count; ++i) {
    const Status status =
        BindInput(i, i < read_by_host.size() && read_by_host[i]);
    if (status.code() == StatusCode::kInvalidArgument) {
      return Invalid(dispatcher.InputName(i, count) + status.message());
    }
    INGOT_RETURN_IF_ERROR(status);
  }
  for (size_t i = 0; i < count; ++i) {
    if (views_[i].data != inputs[i].data) return executor_.Wait();
  }
  return {};
}

Status GpuFrame::BindInput(size_t index, bool read_by_host) {
  AnyView& view = views_[index];
  Input& input = inputs_[index];
  INGOT_RETURN_IF_ERROR(Measure(view, &input.footprint));
  input.given = AddressOf(view.data);
  if (input.footprint.bytes == 0) return {};
  if (!input.footprint.row_major) {
    return Invalid(" is not row-major; make it contiguous");
  }
  INGOT_RETURN_IF_ERROR(executor_.IsOnDevice(input.given, &input.on_gpu));
  if (!input.on_gpu || !read_by_host || view.shape.rank() > 0) return {};
  view.data = &input.value;
  return executor_.Download(PointerTo(AddressOf(view.data)), input.given,
                            input.footprint.bytes);
}

Status GpuFrame::BindOutputs(const format::Variant& variant,
                             const GpuCall& call) {
  variant_ = &variant;
  call_ = &call;
  outputs_.assign(variant.outputs.size(), {});
  if (!call.place_result && result_count() > 0) {
    return Invalid("place_result is not set");
  }
  for (const int32_t written : variant.written_inputs) {
    const Input& input = inputs_[written];
    const std::string& name = variant.inputs[written].name;
    if (!views_[written].writable ||
        (!input.on_gpu && input.footprint.bytes > 0)) {
      return Invalid(name + " is written in place, so it must be a writable " +
                     "view of GPU memory");
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (&inputs_[i] != &input &&
          inputs_[i].footprint.range.Overlaps(input.footprint.range)) {
        return {StatusCode::kGuard,
                name + " is written in place, but shares memory with " +
                    variant.inputs[i].name + "; clone one of them"};
      }
    }
  }
  return {};
}

Status GpuFrame::InputAddress(size_t index, int64_t* address) {
  Input& input = inputs_[index];
  const int64_t bytes = input.footprint.bytes;
  if (input.on_gpu && input.given % kGpuAlignment == 0) {
    input.address = input.given;
  } else if (input.address == 0) {
    INGOT_RETURN_IF_ERROR(executor_.Mirror(first_slot_ + 2 * index, nullptr,
                                           bytes, &input.address));
    INGOT_RETURN_IF_ERROR(
        input.on_gpu
            ? executor_.Copy(input.address, input.given, bytes)
            : executor_.Upload(input.address, PointerTo(input.given), bytes));
  }
  *address = input.address;
  return {};
}

Status GpuFrame::OutputAddress(size_t index, const Shape& shape,
                               int64_t* address) {
  Output& output = outputs_[index];
  if (index < result_count()) {
    INGOT_RETURN_IF_ERROR(PlaceResult(index, shape, &output.address));
  } else {
    const int32_t input = variant_->written_inputs[index - result_count()];
    if (shape != views_[input].shape) {
      return format::Damaged("its plan changes the shape of an input");
    }
    INGOT_RETURN_IF_ERROR(executor_.Mirror(first_slot_ + 2 * index + 1, nullptr,
                                           inputs_[input].footprint.bytes,
                                           &output.address));
  }
  output.placed = true;
  *address = output.address;
  return {};
}

Status GpuFrame::OutputIsInput(size_t index, int64_t* address) {
  const int32_t input = variant_->written_inputs[index - result_count()];
  INGOT_RETURN_IF_ERROR(InputAddress(static_cast<size_t>(input), address));
  outputs_[index].placed = true;
  outputs_[index].address = *address;
  return {};
}

Status GpuFrame::PlaceResult(size_t index, const Shape& shape,
                             int64_t* address) {
  const auto about = [index](const std::string& text) {
    return "result " + std::to_string(index) + text;
  };
  // Any address will do for measuring.
  const AnyView result(variant_->outputs[index].dtype, this, shape);
  Footprint footprint;
  if (const Status status = Measure(result, &footprint); !status.ok()) {
    return {StatusCode::kGuard, about(status.message())};
  }
  const Result<void*> memory = call_->place_result(index, result.dtype, shape);
  if (!memory.ok()) return memory.status();
  *address = AddressOf(*memory);
  if (footprint.bytes == 0) return {};
  bool usable = false;
  if (*address != 0 && *address % kGpuAlignment == 0) {
    const Status status = executor_.IsOnDevice(*address, &usable);
    if (status.code() != StatusCode::kInvalidArgument) {
      INGOT_RETURN_IF_ERROR(status);
    }
  }
  const auto range = AddressRange::Of(*memory, footprint.bytes);
  for (const Input& input : inputs_) {
    usable = usable && !input.footprint.range.Overlaps(range);
  }
  for (const Output& output : outputs_) {
    usable = usable && !output.range.Overlaps(range);
  }
  outputs_[index].range = range;
  if (usable) return {};
  return Invalid(about(
      " needs memory of its own on the program's GPU, aligned to 16 bytes"));
}

Status GpuFrame::Finish() {
  for (const Output& output : outputs_) {
    if (!output.placed) return format::Damaged("its plan omits an output");
  }
  size_t output = result_count();
  for (const int32_t written : variant_->written_inputs) {
    const Input& input = inputs_[written];
    const int64_t value = outputs_[output++].address;
    if (input.footprint.bytes == 0 || value == input.given) continue;
    INGOT_RETURN_IF_ERROR(
        executor_.Copy(input.given, value, input.footprint.bytes));
  }
  return {};
}

}  // namespace ingot::internal
