#include "compiler/inspect/program_file.h"

#include <algorithm>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "compiler/graph/hashes.h"
#include "compiler/pack/or_throw.h"
#include "compiler/pack/pack.h"
#include "runtime/byte_size.h"
#include "runtime/format/weight_layout.h"

namespace ingot::inspect {

using pack::OrThrow;

ProgramFile::ProgramFile(std::string path)
    : path_(std::move(path)),
      mapping_(OrThrow(internal::Mapping::OfFile(path_))) {
  const auto sections = format::ReadSections(mapping_.bytes());
  OrThrow(sections.status().WithContext(path_));
  sections_ = *sections;
  for (const format::Section& section : sections_) {
    OrThrow(VerifySection(section).WithContext(path_));
  }
  auto metadata = ReadMetadata(sections_);
  OrThrow(metadata.status().WithContext(path_));
  metadata_ = std::move(*metadata);
  tensors_ = LocateStoredTensors(description(), sections_);
}

Model ProgramFile::LoadModel(const std::string& source_map_path) const {
  const format::Section* graph = FindSection(sections_, pack::kGraphTag);
  if (graph == nullptr) {
    throw UserError(Cat(path_, " holds no graph; build it again"));
  }
  Model model = ReadModel(
      graph->bytes(), source_map_path.empty() ? "" : ReadFile(source_map_path));
  if (graph::GraphHash(model.graph) != description().graph_hash) {
    throw UserError(
        Cat(path_, " is from another release of Ingot; build it again"));
  }
  // So that it translates as it did. The graph does not say what was asked for.
  const std::vector<format::Weight>& weights = description().weights;
  for (size_t i = 0; i < std::min(weights.size(), model.graph.weights.size());
       ++i) {
    model.graph.module.weights[i].quantization = weights[i].quantization;
  }
  return model;
}

void ProgramFile::ReadTensor(
    size_t index, const std::function<void(std::string_view)>& use) const {
  OrThrow(tensors_.status().WithContext(path_));
  const format::Weight& weight = StoredTensor(description(), index);
  const auto* stored = reinterpret_cast<const char*>((*tensors_)[index]);
  const auto size =
      static_cast<size_t>(ByteSize(weight.dtype, weight.shape).value_or(0));
  if (stored == nullptr) return use(std::string(size, '\0'));
  if (weight.layout == format::Layout::kRowMajor) return use({stored, size});
  std::string restored(size, '\0');
  RestoreWeight(weight, reinterpret_cast<const std::byte*>(stored),
                reinterpret_cast<std::byte*>(restored.data()));
  use(restored);
}

}  // namespace ingot::inspect
