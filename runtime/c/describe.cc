#include "runtime/c/describe.h"

#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/format/cpu_levels.h"
#include "runtime/format/description.h"
#include "runtime/format/quantization.h"
#include "runtime/weights/json.h"

namespace ingot::internal {
namespace {

template <typename T, typename Format>
std::string Array(const std::vector<T>& items, Format format) {
  std::string text = "[";
  for (const T& item : items) {
    text += (&item == items.data() ? "" : ", ") + format(item);
  }
  return text + "]";
}

std::string Object(
    std::initializer_list<std::pair<std::string_view, std::string>> members) {
  std::string text = "{";
  for (const auto& [key, value] : members) {
    text += (text.size() == 1 ? "" : ", ") + QuoteJson(key) + ": " + value;
  }
  return text + "}";
}

std::string Number(int64_t value) { return std::to_string(value); }

std::string DescribePort(const format::Port& port) {
  return Object({{"name", QuoteJson(port.name)},
                 {"dtype", QuoteJson(DTypeName(port.dtype))},
                 {"shape", Array(port.shape, QuoteJson)}});
}

std::string DescribeVariant(const format::Variant& variant) {
  std::vector<format::Port> results = variant.outputs;
  results.resize(results.size() - variant.written_inputs.size());
  return Object(
      {{"signature", QuoteJson(variant.signature)},
       {"inputs", Array(variant.inputs, DescribePort)},
       {"outputs", Array(results, DescribePort)},
       {"written_inputs", Array(variant.written_inputs, Number)},
       {"guards", Array(variant.guard_texts, QuoteJson)},
       {"structure", variant.structure.empty() ? "null" : variant.structure}});
}

std::string DescribeEntry(const format::Entry& entry) {
  return Object({{"name", QuoteJson(entry.name)},
                 {"variants", Array(entry.variants, DescribeVariant)}});
}

std::string DescribeWeight(const format::Weight& weight) {
  constexpr std::array<std::string_view, 3> kKinds = {"parameter", "buffer",
                                                      "constant"};
  return Object({{"names", Array(weight.names, QuoteJson)},
                 {"kind", QuoteJson(kKinds[static_cast<size_t>(weight.kind)])},
                 {"dtype", QuoteJson(DTypeName(weight.dtype))},
                 {"shape", Array(weight.shape, Number)},
                 {"quantization", QuoteJson(NameOf(weight.quantization))},
                 {"trainable", weight.trainable ? "true" : "false"}});
}

}  // namespace

std::string DescribeAsJson(const Program& program) {
  const format::Description& description = program.description();
  const Options& options = program.options();
  return Object(
      {{"graph_hash", QuoteJson(description.graph_hash)},
       {"guard_hash", QuoteJson(description.guard_hash)},
       {"code", QuoteJson(options.device == Device::kCpu
                              ? format::NameOf(options.max_cpu_level)
                              : "cuda")},
       {"threads", Number(options.threads)},
       {"entries", Array(description.entries, DescribeEntry)},
       {"weights", Array(description.weights, DescribeWeight)},
       {"states", Array(description.states, DescribeWeight)},
       {"ignored_names", Array(description.loading.ignored, QuoteJson)}});
}

}  // namespace ingot::internal
