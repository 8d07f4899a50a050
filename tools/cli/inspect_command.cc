#include "tools/cli/inspect_command.h"

#include <array>
#include <cstdio>
#include <string_view>
#include <vector>

#include "compiler/base/text.h"
#include "compiler/pack/or_throw.h"
#include "runtime/format/container.h"
#include "runtime/format/metadata.h"
#include "runtime/format/operator_text.h"
#include "runtime/mapping.h"
#include "runtime/shape.h"

namespace ingot::cli {
namespace {

using pack::OrThrow;

std::string PortType(const format::Port& port) {
  return Cat(DTypeName(port.dtype), "[", Join(port.shape), "]");
}

std::string DescribeVariant(const format::Variant& variant) {
  std::string text = Cat("  ", variant.signature, "\n");
  for (const format::Port& port : variant.inputs) {
    text += Cat("    input  ", port.name, ": ", PortType(port), "\n");
  }
  const size_t results = variant.outputs.size() - variant.written_inputs.size();
  for (size_t i = 0; i < results; ++i) {
    text +=
        Cat("    output output_", i, ": ", PortType(variant.outputs[i]), "\n");
  }
  for (const int32_t input : variant.written_inputs) {
    text += Cat("    writes ", variant.inputs[input].name, "\n");
  }
  for (const std::string& guard : variant.guard_texts) {
    text += Cat("    guard  ", guard, "\n");
  }
  return text;
}

std::string DescribeWeights(std::string_view title,
                            const std::vector<format::Weight>& weights) {
  constexpr std::array<std::string_view, 3> kKinds = {"parameter", "buffer   ",
                                                      "constant "};
  if (weights.empty()) return "";
  std::string text = Cat("\n", title, " (", weights.size(), ")\n");
  for (const format::Weight& weight : weights) {
    text += Cat("  ", kKinds[static_cast<size_t>(weight.kind)], " ",
                Join(weight.names, " = "), weight.names.empty() ? "" : ": ",
                TypeText(weight.dtype, weight.shape),
                weight.layout == format::Layout::kRowMajor ? "" : ", in panels",
                "\n");
  }
  return text;
}

std::string DescribeKernels(const format::Metadata& metadata) {
  const format::Description& description = metadata.description;
  std::string text = Cat("\nCPU kernels (", description.cpu_kernels.size(),
                         "), with bytes for baseline, avx2, avx512\n");
  for (size_t i = 0; i < description.cpu_kernels.size(); ++i) {
    const auto& [baseline, avx2, avx512] = metadata.cpu_code[i];
    text += Cat("  ", description.cpu_kernels[i].name, ": ", baseline.size,
                ", ", avx2.size, ", ", avx512.size, "\n");
  }
  if (description.cuda_kernels.empty()) return text;
  text += Cat("\nCUDA kernels (", description.cuda_kernels.size(), ")\n");
  for (const format::CudaKernel& kernel : description.cuda_kernels) {
    std::vector<std::string> images;
    images.reserve(kernel.images.size());
    for (const format::CudaImage& image : kernel.images) {
      images.push_back(Cat(image.is_ptx ? "compute_" : "sm_", image.arch));
    }
    text += Cat("  ", kernel.name, ": ", Join(images), "\n");
  }
  return text;
}

}  // namespace

void Inspect(const std::string& program) {
  const internal::Mapping file = OrThrow(internal::Mapping::OfFile(program));
  const auto sections = format::ReadSections(file.bytes());
  OrThrow(sections.status().WithContext(program));
  std::vector<std::string> sizes;
  for (const format::Section& section : *sections) {
    OrThrow(VerifySection(section).WithContext(program));
    sizes.push_back(Cat(section.tag, " ", section.size));
  }
  const auto metadata = ReadMetadata(*sections);
  OrThrow(metadata.status().WithContext(program));
  const format::Description& description = metadata->description;

  std::string text =
      Cat("graph hash  ", description.graph_hash, "\nguard hash  ",
          description.guard_hash, "\nbytes       ", Join(sizes),
          "\n\nEntries (", description.entries.size(), ")\n");
  for (const format::Entry& entry : description.entries) {
    for (const format::Variant& variant : entry.variants) {
      text += DescribeVariant(variant);
    }
  }
  text += DescribeWeights("Weights", description.weights);
  text += DescribeWeights("State", description.states);
  text += DescribeKernels(*metadata);
  if (const auto names = format::CalledOperators(description); !names.empty()) {
    text += Cat("\nLibTorch operators (", names.size(), ")\n");
    for (const std::string& name : names) text += Cat("  ", name, "\n");
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
}

}  // namespace ingot::cli
