#include "runtime/format/metadata.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/format/cpu_levels.h"
#include "runtime/format/validate.h"

namespace ingot::format {
namespace {

// After the first error every read gives zero, so callers check only once.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  Result<Metadata> Decode() && {
    Description& description = metadata_.description;
    Fields(description.graph_hash, description.guard_hash, description.weights,
           description.states, description.entries, description.cpu_kernels,
           description.cuda_kernels, description.prepare_cpu,
           description.prepare_cuda, description.loading,
           description.cpu_targets);
    if (!status_.ok()) return status_;
    if (description.cpu_targets.empty()) UseImpliedTargets();
    return std::move(metadata_);
  }

 private:
  // A file that lists no targets has those for which no kernel's code is
  // absent.
  void UseImpliedTargets() {
    const std::array targets = ImpliedTargets();
    metadata_.cpu_code.assign(implied_code_.size(), {});
    for (size_t i = 0; i < targets.size(); ++i) {
      if (std::any_of(implied_code_.begin(), implied_code_.end(),
                      [&](const auto& code) { return code[i].size == 0; })) {
        continue;
      }
      metadata_.description.cpu_targets.push_back(targets[i]);
      for (size_t kernel = 0; kernel < implied_code_.size(); ++kernel) {
        metadata_.cpu_code[kernel].push_back(implied_code_[kernel][i]);
      }
    }
  }

  void Fail(Status status) {
    if (status_.ok()) status_ = std::move(status);
    rest_ = {};
  }
  void FailAsMalformed() { Fail(Damaged("its metadata is malformed")); }

  uint64_t Unsigned() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    FailAsMalformed();
    return 0;
  }

  std::string_view Bytes() {
    const uint64_t size = Unsigned();
    if (size > rest_.size()) {
      FailAsMalformed();
      return {};
    }
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  template <typename... Types>
  void Read(Types&... fields) {
    (Field(fields), ...);
  }

  // Fields that an earlier version lacked keep their defaults.
  template <typename... Types>
  void Fields(Types&... fields) {
    ((rest_.empty() ? void() : Field(fields)), ...);
  }

  // Skips any fields that a later version has appended.
  template <typename... Types>
  void Record(Types&... fields) {
    const std::string_view inside = Bytes();
    const std::string_view after = std::exchange(rest_, inside);
    Fields(fields...);
    if (status_.ok()) rest_ = after;
  }

  template <typename Enum>
  void Enumerator(Enum& value, Enum last, const char* what) {
    const uint64_t number = Unsigned();
    if (number > static_cast<uint64_t>(last)) {
      Fail(NeedsNewerIngot("it uses " + std::string(what) + " " +
                           std::to_string(number)));
      return;
    }
    value = static_cast<Enum>(number);
  }

  template <typename T>
  void Field(std::vector<T>& items) {
    const uint64_t count = Unsigned();
    for (uint64_t i = 0; i < count && status_.ok(); ++i) {
      Field(items.emplace_back());
    }
  }

  void Field(std::set<std::string>& texts) {
    std::vector<std::string> items;
    Field(items);
    texts.insert(items.begin(), items.end());
  }

  void Field(int64_t& value) {
    const uint64_t zigzag = Unsigned();
    value = static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
  }
  void Field(int32_t& value) {
    int64_t wide = 0;
    Field(wide);
    value = static_cast<int32_t>(wide);
    if (value != wide) FailAsMalformed();
  }
  void Field(bool& value) { value = Unsigned() != 0; }
  void Field(std::string& text) { text = Bytes(); }
  void Field(DType& dtype) {
    Enumerator(dtype, static_cast<DType>(kDTypeCount - 1), "element type");
  }
  void Field(WeightKind& kind) {
    Enumerator(kind, WeightKind::kConstant, "weight kind");
  }
  void Field(Storage& storage) {
    Enumerator(storage, kLastStorage, "weight layout");
  }
  void Field(Extent& extent) {
    extent.offset = Unsigned();
    extent.size = Unsigned();
  }
  void Field(Instruction& instruction) {
    Enumerator(instruction.opcode, kLastOpcode, "opcode");
    Read(instruction.a, instruction.b, instruction.c);
  }

  void Field(Weight& weight) {
    Storage storage{};
    Record(weight.names, weight.kind, weight.dtype, weight.shape, storage,
           weight.trainable);
    weight.layout = LayoutOf(storage);
    weight.quantization = QuantizationOf(storage);
  }
  void Field(Port& port) { Record(port.name, port.dtype, port.shape); }
  void Field(Plan& plan) {
    Record(plan.registers, plan.instructions, plan.lists, plan.messages);
  }
  void Field(Variant& variant) {
    Record(variant.signature, variant.inputs, variant.outputs,
           variant.written_inputs, variant.guard_texts, variant.structure,
           variant.guards, variant.cpu, variant.cuda);
  }
  void Field(Preparation& preparation) {
    Record(preparation.buffers, preparation.plan);
  }
  void Field(Loading& loading) {
    Record(loading.hook, loading.hook_computes, loading.ignored,
           loading.saved_names);
  }
  void Field(Entry& entry) { Record(entry.name, entry.variants); }
  void Field(CpuTarget& target) {
    Record(target.architecture, target.features);
  }
  void Field(CpuKernel& kernel) {
    auto& implied = implied_code_.emplace_back();
    Record(kernel.name, implied[0], implied[1], implied[2],
           metadata_.cpu_code.emplace_back());
  }
  void Field(CudaImage& image) {
    Record(image.arch, image.is_ptx,
           metadata_.cuda_images.back().emplace_back(), image.shared_bytes,
           image.least_cuda);
  }
  void Field(CudaKernel& kernel) {
    metadata_.cuda_images.emplace_back();
    Record(kernel.name, kernel.images, kernel.symbol);
  }

  std::string_view rest_;
  Status status_;
  Metadata metadata_;
  std::vector<std::array<Extent, 3>> implied_code_;  // By kernel.
};

// Also requires `spare` more bytes after the extent.
bool Holds(const Section& section, const Extent& extent, uint64_t spare) {
  return extent.offset % kAlignment == 0 && extent.offset <= section.size &&
         extent.size <= section.size - extent.offset &&
         spare <= section.size - extent.offset - extent.size;
}

Status CheckExtents(const Metadata& metadata, const Section& cpu,
                    const Section& cuda) {
  for (const auto& extents : metadata.cpu_code) {
    if (extents.size() != metadata.description.cpu_targets.size()) {
      return Damaged("a kernel's code does not match the CPU targets");
    }
    for (const Extent& extent : extents) {
      if (extent.size == 0 || !Holds(cpu, extent, 0)) {
        return Damaged("a kernel is out of place");
      }
    }
  }
  for (const auto& images : metadata.cuda_images) {
    for (const Extent& extent : images) {
      // The driver reads PTX up to a zero byte.
      if (!Holds(cuda, extent, 1) ||
          cuda.data[extent.offset + extent.size] != '\0') {
        return Damaged("a CUDA image is out of place");
      }
    }
  }
  return {};
}

}  // namespace

Result<Metadata> ReadMetadata(const std::vector<Section>& sections) {
  const Section* meta = FindSection(sections, kMetadataTag);
  const Section* cpu = FindSection(sections, kCpuCodeTag);
  const Section* cuda = FindSection(sections, kCudaCodeTag);
  if (meta == nullptr || cpu == nullptr || cuda == nullptr) {
    return Damaged("a section is missing");
  }
  INGOT_RETURN_IF_ERROR(VerifySection(*meta));
  Result<Metadata> metadata = Decoder(meta->bytes()).Decode();
  if (!metadata.ok()) return metadata;
  INGOT_RETURN_IF_ERROR(CheckExtents(*metadata, *cpu, *cuda));
  if (const Status valid = Validate(metadata->description); !valid.ok()) {
    return Damaged(valid.message());
  }
  return metadata;
}

}  // namespace ingot::format
