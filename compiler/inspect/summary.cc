#include "compiler/inspect/summary.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <ranges>

#include "compiler/base/text.h"
#include "compiler/cpu/clang.h"
#include "runtime/format/weight_layout.h"

namespace ingot::inspect {
namespace {

std::string Fixed(double number, int decimals) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, number);
  return text.data();
}

// To three digits, in the largest unit that keeps it at least 1.
std::string Scaled(double number, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; number >= 999.5 && unit + 1 != units.end(); ++unit) number /= 1000;
  const int decimals = (number < 99.95 ? 1 : 0) + (number < 9.995 ? 1 : 0);
  return Cat(Fixed(number, decimals), " ", *unit);
}

}  // namespace

std::vector<int64_t> ParameterCounts(const Summary& summary) {
  const Model& model = *summary.model;
  std::vector<int64_t> counts(model.modules.size());
  const format::Description& description = summary.file.description();
  for (size_t i = 0; i < StoredCount(description); ++i) {
    const format::Weight& weight = StoredTensor(description, i);
    if (weight.kind != format::WeightKind::kParameter) continue;
    std::set<int> holders = {kRoot};
    for (const std::string& name : weight.names) {
      for (int module = model.OwnerOf(name); module != kRoot;
           module = model.modules[module].parent) {
        holders.insert(module);
      }
    }
    for (const int module : holders) {
      counts[module] += ByteSize(DType::kU8, weight.shape).value_or(0);
    }
  }
  return counts;
}

std::vector<std::string> Targets(const format::Metadata& metadata) {
  std::vector<std::string> targets;
  for (int i = 0; i < format::kCpuVariantCount; ++i) {
    if (std::ranges::all_of(metadata.cpu_code, [&](const auto& extents) {
          return extents[i].size > 0;
        })) {
      targets.emplace_back(cpu::NameOf(static_cast<format::CpuVariant>(i)));
    }
  }
  for (const format::CudaKernel& kernel :
       metadata.description.cuda_kernels | std::views::take(1)) {
    for (const format::CudaImage& image : kernel.images) {
      targets.push_back(Cat(image.is_ptx ? "compute_" : "sm_", image.arch));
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

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1000) return Cat(bytes, " B");
  return Scaled(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB"});
}

std::string FormatSeconds(double seconds) {
  return Scaled(seconds * 1e6, {"us", "ms", "s"});
}

std::string FormatPercent(double part, double whole) {
  return Fixed(whole > 0 ? 100 * part / whole : 0, 1) + "%";
}

std::string Printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string printable;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      printable += Cat("\\x", kDigits[byte / 16], kDigits[byte % 16]);
    } else {
      printable += c;
    }
  }
  return printable;
}

}  // namespace ingot::inspect
