#include "compiler/unlinked_program.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/base/text.h"
#include "compiler/pack/code_file.h"
#include "runtime/format/container.h"
#include "runtime/format/metadata.h"

namespace ingot {
namespace {

constexpr size_t kKeyBytes = sizeof(cache::Key::bytes);

template <typename Visit>
void ForEachCode(format::Description& description, const Visit& visit) {
  for (format::CpuKernel& kernel : description.cpu_kernels) {
    for (std::string& code : kernel.code) visit(kernel.name, code);
  }
  for (format::CudaKernel& kernel : description.cuda_kernels) {
    for (format::CudaImage& image : kernel.images)
      visit(kernel.name, image.bytes);
  }
}

}  // namespace

std::string KernelReference(const cache::Key& key, const Target& target) {
  return Cat(key.View(), target.Name());
}

UnlinkedProgram::UnlinkedProgram(format::Description with_references)
    : description_(std::move(with_references)) {
  std::map<cache::Key, size_t> places;
  ForEachCode(
      description_, [&](const std::string& name, const std::string& reference) {
        cache::Key key;
        std::copy_n(reference.begin(), kKeyBytes, key.bytes.begin());
        const auto [place, is_new] = places.try_emplace(key, keys_.size());
        referenced_.push_back(place->second);
        if (!is_new) return;
        keys_.push_back(key);
        kernels_.push_back({name, reference.substr(kKeyBytes), key.Hex()});
      });
}

std::optional<UnlinkedProgram> UnlinkedProgram::Parse(std::string_view bytes) {
  const auto sections = format::ReadSections(bytes);
  if (!sections.ok() || !format::VerifyFile(bytes, *sections).ok()) {
    return std::nullopt;
  }
  Result<format::Metadata> metadata = format::ReadMetadata(*sections);
  if (!metadata.ok()) return std::nullopt;
  bool is_whole = true;
  const auto reference = [&](std::string_view tag, format::Extent extent) {
    is_whole &= extent.size > kKeyBytes;
    return std::string(format::FindSection(*sections, tag)
                           ->bytes()
                           .substr(extent.offset, extent.size));
  };
  format::Description& description = metadata->description;
  for (size_t i = 0; i < description.cpu_kernels.size(); ++i) {
    std::vector<std::string>& code = description.cpu_kernels[i].code;
    code.clear();
    for (const format::Extent extent : metadata->cpu_code[i]) {
      code.push_back(reference(format::kCpuCodeTag, extent));
    }
  }
  for (size_t i = 0; i < description.cuda_kernels.size(); ++i) {
    std::vector<format::CudaImage>& images = description.cuda_kernels[i].images;
    for (size_t j = 0; j < images.size(); ++j) {
      images[j].bytes =
          reference(format::kCudaCodeTag, metadata->cuda_images[i][j]);
    }
  }
  if (!is_whole) return std::nullopt;
  return UnlinkedProgram(std::move(description));
}

std::string UnlinkedProgram::Serialize() const {
  return pack::SerializeCode(description_);
}

format::Description UnlinkedProgram::Link(
    const std::vector<std::string>& code) && {
  auto place = referenced_.begin();
  ForEachCode(description_,
              [&](const std::string& /*name*/, std::string& reference) {
                reference = code[*place++];
              });
  return std::move(description_);
}

}  // namespace ingot
