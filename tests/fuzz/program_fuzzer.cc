// Reads any bytes as a whole .ingot file, and again as the META section of one
// whose checksums are right. What loads is inspected, but never called: plans
// and kernels are code, and are trusted as such.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/c/describe.h"
#include "runtime/format/checksum.h"
#include "runtime/format/container.h"
#include "runtime/format/metadata.h"
#include "runtime/format/weight_layout.h"
#include "runtime/program.h"

namespace ingot {
namespace {

void ReadAsFile(std::string_view file) {
  const auto sections = format::ReadSections(file);
  if (!sections.ok()) return;
  for (const format::Section& section : *sections) {
    static_cast<void>(VerifySection(section));
  }
  static_cast<void>(ReadMetadata(*sections));
}

format::Section Section(std::string_view tag, std::string_view bytes) {
  return {.tag = std::string(tag),
          .size = bytes.size(),
          .checksum = format::Checksum(bytes),
          .data = bytes.data()};
}

void LoadAsMetadata(std::string_view bytes) {
  static const std::string kZeros(1 << 20, '\0');
  static const format::Section kCode = Section(format::kCpuCodeTag, kZeros);
  static const format::Section kCuda =
      Section(format::kCudaCodeTag, std::string_view(kZeros).substr(0, 1024));
  std::vector<format::Section> sections = {Section(format::kMetadataTag, bytes),
                                           kCode, kCuda};
  const auto metadata = ReadMetadata(sections);
  if (!metadata.ok()) return;
  const int64_t data_bytes =
      StoredOffsets(metadata->description).value().back();
  if (data_bytes > 1 << 16) return;
  const std::vector<char> data(static_cast<size_t>(data_bytes));
  sections.push_back(Section(format::kWeightsTag, {data.data(), data.size()}));

  const std::string header = EncodeHeader(sections);
  const std::array<const char*, 4> places = {bytes.data(), kCode.data,
                                             kCuda.data, data.data()};
  const auto program = Program::Load(
      format::LinkedProgram{header.data(), header.size(), places.data()},
      {.threads = 1});
  if (!program.ok()) return;
  if (!program->NewInstance().ok()) std::abort();
  internal::DescribeAsJson(*program);
  for (size_t i = 0; i < StoredCount(program->description()); ++i) {
    for (const std::string& name :
         StoredTensor(program->description(), i).names) {
      const AnyTensor weight = program->ReadWeight(name).value();
      static_cast<void>(
          program->ReplaceWeights({{name, weight.view()}}, WeightMatch::kSome));
    }
  }
}

}  // namespace
}  // namespace ingot

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  ingot::ReadAsFile(bytes);
  ingot::LoadAsMetadata(bytes);
  return 0;
}
