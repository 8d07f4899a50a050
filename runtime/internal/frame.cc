#include "runtime/internal/frame.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

#include "runtime/format/container.h"

namespace ingot::internal {
namespace {

Status Invalid(const std::string& message) {
  return {StatusCode::kInvalidArgument, message};
}

// True for slices and permutations of row-major memory, in which each stride
// clears all the smaller ones. False only means that a closer look is needed.
bool HasNestedStrides(const AnyView& view) {
  if (!view.strides) return true;
  const Shape& strides = *view.strides;
  for (size_t axis = 0; axis < strides.rank(); ++axis) {
    if (view.shape[axis] <= 1) continue;
    uint64_t reach = 0;
    const int64_t stride = std::abs(strides[axis]);
    for (size_t other = 0; other < strides.rank(); ++other) {
      if (other == axis || view.shape[other] <= 1) continue;
      const int64_t step = std::abs(strides[other]);
      if (step <= stride) {
        reach += static_cast<uint64_t>(step * (view.shape[other] - 1));
      }
    }
    if (static_cast<uint64_t>(stride) <= reach) return false;
  }
  return true;
}

}  // namespace

Status Frame::BindInputs(const Dispatcher& dispatcher, const AnyView* inputs,
                         size_t count) {
  if (inputs_.size() < count) inputs_.resize(count);
  views_ = inputs;
  view_count_ = count;
  for (size_t i = 0; i < count; ++i) {
    inputs_[i].placed = false;
    const Status status = Measure(inputs[i], &inputs_[i].footprint);
    if (!status.ok()) {
      return Invalid(dispatcher.InputName(i, count) + status.message());
    }
  }
  return {};
}

Status Frame::BindOutputs(const format::Variant& variant,
                          AnyTensor* const* outputs,
                          const AddressRange& state) {
  variant_ = &variant;
  results_ = outputs;
  for (size_t i = 0; i < view_count_; ++i) {
    if (inputs_[i].footprint.range.Overlaps(state)) {
      return Invalid(variant.inputs[i].name +
                     " is a view of the program's state; pass a copy");
    }
  }
  for (const int32_t index : variant.written_inputs) {
    INGOT_RETURN_IF_ERROR(CheckWrittenInput(static_cast<size_t>(index)));
  }
  if (outputs_.size() < variant.outputs.size()) {
    outputs_.resize(variant.outputs.size());
  }
  for (size_t i = 0; i < variant.outputs.size(); ++i) {
    const bool direct = i < result_count() && !IsReadByInput(*outputs[i]);
    outputs_[i].target = direct ? outputs[i] : &outputs_[i].spare;
    outputs_[i].placed = false;
  }
  return {};
}

bool Frame::IsReadByInput(const AnyTensor& tensor) const {
  const auto range = AddressRange::Of(tensor.bytes(), tensor.byte_capacity());
  for (size_t i = 0; i < view_count_; ++i) {
    if (inputs_[i].footprint.range.Overlaps(range)) return true;
  }
  return false;
}

// The program was compiled for inputs that share nothing. Eager would show a
// write through every alias, so aliases are refused.
Status Frame::CheckWrittenInput(size_t index) {
  const AnyView& view = views_[index];
  const std::string& name = variant_->inputs[index].name;
  if (!view.writable) {
    return Invalid(name + " is written in place, so its view must be writable");
  }
  if (inputs_[index].footprint.bytes == 0) return {};
  const AddressRange& range = inputs_[index].footprint.range;
  const auto is_near = [&](size_t other) {
    return other != index && inputs_[other].footprint.range.Overlaps(range);
  };
  bool in_doubt = !HasNestedStrides(view);
  for (size_t i = 0; i < view_count_; ++i) in_doubt = in_doubt || is_near(i);
  if (!in_doubt) return {};

  const auto span = static_cast<int64_t>(range.end - range.begin);
  INGOT_RETURN_IF_ERROR(marks_.Reserve(span));
  std::fill_n(marks_.data(), span, std::byte{0});
  if (MeetsMarks(view, range, marks_.data(), /*mark=*/true)) {
    return {StatusCode::kGuard,
            name + " is written in place, but its elements overlap; clone it"};
  }
  for (size_t i = 0; i < view_count_; ++i) {
    if (is_near(i) &&
        MeetsMarks(views_[i], range, marks_.data(), /*mark=*/false)) {
      return {StatusCode::kGuard,
              name + " is written in place, but shares memory with " +
                  variant_->inputs[i].name + "; clone one of them"};
    }
  }
  return {};
}

Status Frame::InputAddress(size_t index, int64_t* address) {
  Input& input = inputs_[index];
  if (!input.placed) {
    const AnyView& view = views_[index];
    const int64_t bytes = input.footprint.bytes;
    const auto* host = static_cast<const std::byte*>(view.data);
    const bool aligned = (AddressOf(host) & (DTypeBytes(view.dtype) - 1)) == 0;
    if (!input.footprint.row_major || !aligned || host == nullptr) {
      INGOT_RETURN_IF_ERROR(input.dense.Reserve(bytes));
      Gather(view, input.dense.data());
      host = input.dense.data();
    }
    INGOT_RETURN_IF_ERROR(
        executor_.Mirror(first_slot_ + 2 * index, host, bytes, &input.address));
    INGOT_RETURN_IF_ERROR(executor_.Upload(input.address, host, bytes));
    input.placed = true;
  }
  *address = input.address;
  return {};
}

Status Frame::OutputAddress(size_t index, const Shape& shape,
                            int64_t* address) {
  Output& output = outputs_[index];
  if (index >= result_count() &&
      shape != views_[variant_->written_inputs[index - result_count()]].shape) {
    return format::Damaged("its plan changes the shape of an input");
  }
  AnyTensor& tensor = *output.target;
  INGOT_RETURN_IF_ERROR(tensor.Resize(variant_->outputs[index].dtype, shape));
  output.placed = true;
  INGOT_RETURN_IF_ERROR(executor_.Mirror(first_slot_ + 2 * index + 1,
                                         tensor.bytes(), tensor.byte_size(),
                                         &output.address));
  *address = output.address;
  return {};
}

Status Frame::OutputIsInput(size_t index, int64_t* address) {
  Output& output = outputs_[index];
  const auto input =
      static_cast<size_t>(variant_->written_inputs[index - result_count()]);
  INGOT_RETURN_IF_ERROR(output.target->Resize(variant_->outputs[index].dtype,
                                              views_[input].shape));
  INGOT_RETURN_IF_ERROR(InputAddress(input, address));
  output.placed = true;
  output.address = *address;
  return {};
}

Status Frame::Finish() {
  for (size_t i = 0; i < variant_->outputs.size(); ++i) {
    const Output& output = outputs_[i];
    if (!output.placed) return format::Damaged("its plan omits an output");
    INGOT_RETURN_IF_ERROR(executor_.Download(
        output.target->bytes(), output.address, output.target->byte_size()));
  }
  return {};
}

void Frame::Commit() {
  size_t output = result_count();
  for (const int32_t input : variant_->written_inputs) {
    Scatter(outputs_[output++].spare.bytes(), views_[input]);
  }
  for (size_t i = 0; i < result_count(); ++i) {
    if (outputs_[i].target != results_[i]) {
      std::swap(outputs_[i].spare, *results_[i]);
    }
  }
}

void Frame::Abandon() {
  for (size_t i = 0; i < result_count(); ++i) {
    if (outputs_[i].placed) outputs_[i].target->Clear();
  }
}

}  // namespace ingot::internal
