#include "compiler/pack/code_file.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "compiler/base/error.h"
#include "runtime/format/checksum.h"
#include "runtime/format/container.h"
#include "runtime/format/cpu_levels.h"
#include "runtime/format/metadata.h"
#include "runtime/format/validate.h"

namespace ingot::pack {
namespace {

using format::Extent;

constexpr char kTrapInstruction = '\xcc';

Extent AppendAligned(std::string& section, std::string_view bytes, char fill) {
  section.append(-section.size() % format::kAlignment, fill);
  section += bytes;
  return {section.size() - bytes.size(), bytes.size()};
}

// Mirrors the Decoder in runtime/format/metadata.cc.
class Encoder {
 public:
  explicit Encoder(const format::Description& description)
      : cpu_targets_(description.cpu_targets),
        cpu_extents_(description.cpu_kernels.size()) {
    // Target by target, so that the code that runs is contiguous.
    for (size_t target = 0; target < cpu_targets_.size(); ++target) {
      for (size_t i = 0; i < cpu_extents_.size(); ++i) {
        cpu_extents_[i].push_back(
            AppendAligned(cpu_code_, description.cpu_kernels[i].code[target],
                          kTrapInstruction));
      }
    }
    Write(description.graph_hash, description.guard_hash, description.weights,
          description.states, description.entries, description.cpu_kernels,
          description.cuda_kernels, description.prepare_cpu,
          description.prepare_cuda, description.loading,
          description.cpu_targets);
  }

  std::string File() const {
    const auto section = [](std::string_view tag, const std::string& bytes) {
      return format::Section{.tag = std::string(tag),
                             .size = bytes.size(),
                             .checksum = format::Checksum(bytes),
                             .data = bytes.data()};
    };
    std::vector<format::Section> sections = {
        section(format::kMetadataTag, metadata_),
        section(format::kCpuCodeTag, cpu_code_),
        section(format::kCudaCodeTag, cuda_code_)};
    std::string file = format::EncodeHeader(sections);
    for (const format::Section& each : sections) {
      file.resize(each.offset);
      file += each.bytes();
    }
    return file;
  }

 private:
  void Unsigned(uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
      metadata_ += static_cast<char>(value | 0x80);
    }
    metadata_ += static_cast<char>(value);
  }

  template <typename... Fields>
  void Write(const Fields&... fields) {
    (Field(fields), ...);
  }

  template <typename... Fields>
  void Record(const Fields&... fields) {
    std::string before = std::exchange(metadata_, {});
    Write(fields...);
    Field(std::exchange(metadata_, std::move(before)));
  }

  template <typename T>
  void Field(const std::vector<T>& items) {
    Unsigned(items.size());
    for (const T& item : items) Field(item);
  }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void Field(Enum value) {
    Unsigned(static_cast<uint64_t>(value));
  }
  void Field(int64_t value) {
    Unsigned((static_cast<uint64_t>(value) << 1) ^
             static_cast<uint64_t>(value >> 63));
  }
  void Field(int32_t value) { Field(int64_t{value}); }
  void Field(bool value) { Unsigned(value ? 1 : 0); }
  void Field(const std::string& text) {
    Unsigned(text.size());
    metadata_ += text;
  }
  void Field(const Extent& extent) {
    Unsigned(extent.offset);
    Unsigned(extent.size);
  }
  void Field(const format::Instruction& instruction) {
    Write(instruction.opcode, instruction.a, instruction.b, instruction.c);
  }

  void Field(const format::Weight& weight) {
    Record(weight.names, weight.kind, weight.dtype, weight.shape,
           format::StorageOf(weight.layout, weight.quantization),
           weight.trainable);
  }
  void Field(const format::Port& port) {
    Record(port.name, port.dtype, port.shape);
  }
  void Field(const format::Plan& plan) {
    Record(plan.registers, plan.instructions, plan.lists, plan.messages);
  }
  void Field(const format::Variant& variant) {
    Record(variant.signature, variant.inputs, variant.outputs,
           variant.written_inputs, variant.guard_texts, variant.structure,
           variant.guards, variant.cpu, variant.cuda);
  }
  void Field(const format::Preparation& preparation) {
    Record(preparation.buffers, preparation.plan);
  }
  void Field(const format::Entry& entry) { Record(entry.name, entry.variants); }
  void Field(const format::Loading& loading) {
    Record(loading.hook, loading.hook_computes, loading.ignored,
           loading.saved_names);
  }
  void Field(const format::CpuTarget& target) {
    const auto& [architecture, features] = target;
    Record(architecture, std::vector(features.begin(), features.end()));
  }
  void Field(const format::CpuKernel& kernel) {
    const std::vector<Extent>& extents = cpu_extents_[cpu_kernels_written_++];
    // All that a reader from before the list of targets sees.
    const auto implied = [&](size_t slot) {
      const auto found = std::ranges::find(cpu_targets_, implied_[slot]);
      return found == cpu_targets_.end()
                 ? Extent{}
                 : extents[found - cpu_targets_.begin()];
    };
    Record(kernel.name, implied(0), implied(1), implied(2), extents);
  }
  void Field(const format::CudaImage& image) {
    const Extent extent = AppendAligned(cuda_code_, image.bytes, 0);
    cuda_code_ += '\0';
    if (image.shared_bytes == 0 &&
        image.least_cuda == format::kCudaOfFirstRelease) {
      return Record(image.arch, image.is_ptx, extent);
    }
    Record(image.arch, image.is_ptx, extent, image.shared_bytes,
           image.least_cuda);
  }
  void Field(const format::CudaKernel& kernel) {
    if (kernel.symbol.empty()) return Record(kernel.name, kernel.images);
    Record(kernel.name, kernel.images, kernel.symbol);
  }

  std::string metadata_;
  std::string cpu_code_;
  std::string cuda_code_;
  const std::array<format::CpuTarget, 3> implied_ = format::ImpliedTargets();
  const std::vector<format::CpuTarget>& cpu_targets_;
  std::vector<std::vector<Extent>> cpu_extents_;  // By kernel and target.
  size_t cpu_kernels_written_ = 0;
};

}  // namespace

std::string SerializeCode(const format::Description& description) {
  if (const Status valid = format::Validate(description); !valid.ok()) {
    throw InternalError("the compiled program is invalid: " + valid.message());
  }
  for (const format::CpuKernel& kernel : description.cpu_kernels) {
    if (kernel.code.size() != description.cpu_targets.size()) {
      throw InternalError(kernel.name + " is not built for each CPU target");
    }
  }
  return Encoder(description).File();
}

}  // namespace ingot::pack
