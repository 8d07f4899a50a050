#include "compiler/autodiff/saved_tensor.h"

namespace ingot::autodiff {
namespace {

// The widest element, so that any view of the tensor aligns every value.
constexpr DType kWord = DType::kI64;

// Each value's offset in units of the alignment, and then the end.
std::vector<ir::Size> Offsets(const std::vector<ir::Type>& saved) {
  std::vector<ir::Size> offsets = {0};
  for (const ir::Type& type : saved) {
    offsets.push_back(offsets.back() +
                      ir::CeilDiv(type.Bytes(), format::kAlignment));
  }
  return offsets;
}

// Drops the saved values from the end, and puts the tensor in its place.
template <typename T>
int Regroup(const graph::Variant& variant, size_t saved,
            std::vector<T>& outputs, T tensor) {
  outputs.resize(outputs.size() - saved);
  const auto place = outputs.insert(
      outputs.end() - std::ssize(variant.written_inputs), std::move(tensor));
  return static_cast<int>(place - outputs.begin());
}

void Gather(lower::Procedure& procedure, lower::BufferKind kind,
            const std::vector<ir::Type>& saved, int first, int tensor) {
  const std::vector<ir::Size> offsets = Offsets(saved);
  for (lower::Buffer& buffer : procedure.buffers) {
    if (buffer.kind != kind) continue;
    if (buffer.number >= first) {
      buffer.offset = offsets[buffer.number - first] * format::kAlignment;
      buffer.number = tensor;
    } else if (kind == lower::BufferKind::kOutput && buffer.number >= tensor) {
      ++buffer.number;
    }
  }
}

}  // namespace

ir::Type SavedTensorType(const std::vector<ir::Type>& saved) {
  return {kWord,
          {Offsets(saved).back() * (format::kAlignment / DTypeBytes(kWord))}};
}

std::vector<ir::Type> OutputTypes(const graph::Variant& variant,
                                  const ir::Function& function) {
  std::vector<ir::Type> types;
  types.reserve(function.body.results.size() + 1);
  for (const ir::Value result : function.body.results) {
    types.push_back(function.types[result]);
  }
  if (const auto& saved = variant.gives_saved) {
    Regroup(variant, saved->size(), types, SavedTensorType(*saved));
  }
  return types;
}

void GatherSavedBuffers(const graph::Variant& variant,
                        lower::Procedure& procedure) {
  if (!variant.takes_saved.empty()) {
    const int inputs = static_cast<int>(variant.inputs.size());
    Gather(procedure, lower::BufferKind::kInput, variant.takes_saved, inputs,
           inputs - 1);
  }
  if (const auto& saved = variant.gives_saved) {
    std::vector<ir::Shape>& shapes = procedure.output_shapes;
    const int first = static_cast<int>(shapes.size() - saved->size());
    Gather(
        procedure, lower::BufferKind::kOutput, *saved, first,
        Regroup(variant, saved->size(), shapes, SavedTensorType(*saved).shape));
  }
}

}  // namespace ingot::autodiff
