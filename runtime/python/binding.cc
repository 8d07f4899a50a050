// What the Python package needs beyond the C API: a call that costs ctypes two
// arguments, and results that PyTorch can own. Private to ingot/_library.py.

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/c/handles.h"

namespace {

using ingot::AnyTensor;
using ingot::AnyView;
using ingot::DType;

// The layout of DLPack's DLManagedTensor.
struct DlpackTensor {
  void* data = nullptr;
  int32_t device_type = 1;  // The CPU.
  int32_t device_id = 0;
  int32_t rank = 0;
  uint8_t type_code = 0;
  uint8_t type_bits = 0;
  uint16_t type_lanes = 1;
  const int64_t* shape = nullptr;
  const int64_t* strides = nullptr;
  uint64_t byte_offset = 0;
  void* owner = nullptr;
  void (*deleter)(DlpackTensor*) = nullptr;
};

struct Export {
  DlpackTensor dlpack;
  AnyTensor tensor;
  ingot::Shape strides;
};

DlpackTensor* ExportTensor(AnyTensor&& tensor) {
  // DLPack's codes, in the order of DType.
  constexpr std::array<uint8_t, ingot::kDTypeCount> kTypeCodes = {
      2, 2, 2, 4, 0, 0, 0, 0, 1, 6};
  auto* owner = new Export{{}, std::move(tensor), {}};
  const DType dtype = owner->tensor.dtype();
  const ingot::Shape& shape = owner->tensor.shape();
  owner->strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.rank(); axis-- > 0;) {
    owner->strides[axis] = stride;
    if (shape[axis] > 1) stride *= shape[axis];
  }
  DlpackTensor& dlpack = owner->dlpack;
  dlpack.data = owner->tensor.bytes();
  dlpack.rank = static_cast<int32_t>(shape.rank());
  dlpack.type_code = kTypeCodes[static_cast<size_t>(dtype)];
  dlpack.type_bits = static_cast<uint8_t>(8 * DTypeBytes(dtype));
  dlpack.shape = shape.begin();
  dlpack.strides = owner->strides.begin();
  dlpack.owner = owner;
  dlpack.deleter = [](DlpackTensor* self) {
    delete static_cast<Export*>(self->owner);
  };
  return &dlpack;
}

// Reads the dtype, the address, the rank, the sizes and the strides.
const int64_t* ReadView(const int64_t* words, AnyView* view) {
  const auto rank = static_cast<size_t>(words[2]);
  view->dtype = static_cast<DType>(words[0]);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  view->data = reinterpret_cast<const void*>(words[1]);
  view->writable = true;
  view->shape.Assign(words + 3, rank);
  if (!view->strides) view->strides = view->shape;
  view->strides->Assign(words + 3 + rank, rank);
  return words + 3 + 2 * rank;
}

struct Scratch {
  std::vector<AnyView> inputs;
  std::vector<AnyTensor> outputs;
  std::vector<int64_t> reply;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
extern "C" {

// `words` holds the entry, the counts of allowed variants and of inputs, those
// variants, and those inputs. The reply is the variant that ran, then a DLPack
// tensor for each result; or else the negated status. It belongs to the thread.
const int64_t* ingot_python_call(ingot_instance* instance,
                                 const int64_t* words) {
  thread_local Scratch scratch;
  auto& [inputs, outputs, reply] = scratch;
  const ingot::EntryChoice entry(static_cast<size_t>(words[0]),
                                 reinterpret_cast<const size_t*>(words + 3),
                                 static_cast<size_t>(words[1]));
  inputs.resize(static_cast<size_t>(words[2]));
  words += 3 + entry.variant_count;
  for (AnyView& input : inputs) words = ReadView(words, &input);

  size_t variant = 0;
  const ingot::Status status = instance->instance.Call(
      entry, inputs.data(), inputs.size(), &outputs, &variant);
  if (!status.ok()) {
    outputs.clear();
    reply.assign(1, -int64_t{ingot::internal::Report(status)});
    return reply.data();
  }
  reply.assign(1, static_cast<int64_t>(variant));
  for (AnyTensor& output : outputs) {
    reply.push_back(reinterpret_cast<int64_t>(ExportTensor(std::move(output))));
  }
  return reply.data();
}

// Moves the first tensor of the list into a DLPack tensor.
void* ingot_python_take(ingot_tensors* list) {
  return ExportTensor(std::move(list->tensors.front()));
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
