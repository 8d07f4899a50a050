#include "compiler/inspect/summary.h"

#include <array>
#include <ranges>

#include "compiler/base/text.h"
#include "compiler/target/target.h"
#include "runtime/byte_size.h"
#include "runtime/format/cpu_levels.h"
#include "runtime/format/weight_layout.h"

namespace ingot::inspect {

std::vector<int64_t> ParameterCounts(const Summary& summary) {
  const Model& model = *summary.model;
  std::vector<int64_t> counts(model.modules.size());
  const format::Description& description = summary.file.description();
  for (size_t i = 0; i < StoredCount(description); ++i) {
    const format::Weight& weight = StoredTensor(description, i);
    if (weight.kind != format::WeightKind::kParameter) continue;
    std::set<int> ancestors = {kRoot};
    for (const std::string& name : weight.names) {
      for (int module = model.OwnerOf(name); module != kRoot;
           module = model.modules[module].parent) {
        ancestors.insert(module);
      }
    }
    for (const int module : ancestors) {
      counts[module] += ByteSize(DType::kU8, weight.shape).value_or(0);
    }
  }
  return counts;
}

std::vector<std::string> Targets(const format::Metadata& metadata) {
  std::vector<std::string> targets;
  for (const format::CpuTarget& cpu : metadata.description.cpu_targets) {
    const bool is_usual = cpu.architecture == format::kX86;
    targets.push_back((is_usual ? "" : cpu.architecture + "-") + NameOf(cpu));
  }
  for (const format::CudaKernel& kernel :
       metadata.description.cuda_kernels | std::views::take(1)) {
    for (const format::CudaImage& image : kernel.images) {
      targets.push_back(Target(CudaCard{image.arch, image.is_ptx}).Name());
    }
  }
  return targets;
}

int64_t TotalBytes(const std::vector<format::Weight>& weights) {
  int64_t total = 0;
  for (const format::Weight& weight : weights) total += StoredBytes(weight);
  return total;
}

std::string_view KindName(format::WeightKind kind) {
  constexpr std::array<std::string_view, 3> kNames = {"parameter", "buffer",
                                                      "constant"};
  return kNames[static_cast<size_t>(kind)];
}

std::string TypeOf(const format::Port& port) {
  return Cat(DTypeName(port.dtype), "[", Join(port.shape), "]");
}

std::vector<std::pair<int, int>> TreeOrder(const Model& model) {
  std::vector<std::pair<int, int>> order;
  std::vector<std::pair<int, int>> pending = {{kRoot, 0}};
  while (!pending.empty()) {
    const auto [module, depth] = order.emplace_back(pending.back());
    pending.pop_back();
    for (const int child :
         std::views::reverse(model.modules[module].children)) {
      pending.emplace_back(child, depth + 1);
    }
  }
  return order;
}

std::vector<std::string> TitlesOf(const Model& model,
                                  const std::set<int>& modules) {
  std::vector<std::string> titles;
  titles.reserve(modules.size());
  for (const int module : modules) titles.push_back(model.Title(module));
  return titles;
}

std::vector<std::string> PlacesOf(const Model& model, const Step& step) {
  std::vector<std::string> places;
  places.reserve(step.places.size());
  for (const int place : step.places) places.push_back(model.places[place]);
  return places;
}

}  // namespace ingot::inspect
