#include "runtime/format/container.h"

#include <utility>

#include "runtime/format/checksum.h"
#include "runtime/format/description.h"
#include "runtime/format/little_endian.h"

namespace ingot::format {
namespace {

constexpr uint64_t kTableOffset = 24;
constexpr uint64_t kRowBytes = 32;
constexpr uint32_t kMaxSections = 1024;
constexpr uint32_t kRequiredFlag = 1;
constexpr auto kSectionAlignment = static_cast<uint64_t>(kAlignment);

uint64_t HeaderBytes(uint64_t sections) {
  return kTableOffset + sections * kRowBytes + sizeof(uint64_t);
}

struct Header {
  uint64_t file_size = 0;
  std::vector<Section> sections;
};

Status CheckSection(const Section& section, uint64_t previous_end,
                    const Header& header) {
  if (section.offset < previous_end || section.offset > header.file_size ||
      section.size > header.file_size - section.offset ||
      section.offset % kSectionAlignment != 0) {
    return Damaged("a section is out of place");
  }
  const bool known = section.tag == kMetadataTag ||
                     section.tag == kCpuCodeTag ||
                     section.tag == kCudaCodeTag ||
                     section.tag == kWeightsTag || section.tag == kZerosTag;
  if (!known && section.required) {
    return NeedsNewerIngot("it needs the section " + section.tag);
  }
  if (known && FindSection(header.sections, section.tag) != nullptr) {
    return Damaged("it has two " + section.tag + " sections");
  }
  return {};
}

Result<Header> DecodeHeader(std::string_view bytes) {
  if (bytes.substr(0, kMagic.size()) != kMagic.substr(0, bytes.size())) {
    return Status(StatusCode::kCorrupt,
                  "not an Ingot program; make one with `ingot build`");
  }
  if (bytes.size() < kTableOffset) return Damaged("it is truncated");
  const auto version = LoadLittle<uint32_t>(&bytes[8]);
  if (version > kFormatVersion) {
    return NeedsNewerIngot("its format is version " + std::to_string(version) +
                           ", and this runtime reads up to " +
                           std::to_string(kFormatVersion));
  }
  const auto count = LoadLittle<uint32_t>(&bytes[12]);
  if (version == 0 || count > kMaxSections) {
    return Damaged("its header is invalid");
  }
  if (bytes.size() < HeaderBytes(count)) return Damaged("it is truncated");
  const uint64_t table_end = HeaderBytes(count) - sizeof(uint64_t);
  if (Checksum(bytes.substr(0, table_end)) !=
      LoadLittle<uint64_t>(&bytes[table_end])) {
    return Damaged("its header's checksum is wrong");
  }
  Header header;
  header.file_size = LoadLittle<uint64_t>(&bytes[16]);
  uint64_t previous_end = HeaderBytes(count);
  for (uint64_t at = kTableOffset; at < table_end; at += kRowBytes) {
    Section section;
    section.tag = bytes.substr(at, 4);
    section.required =
        (LoadLittle<uint32_t>(&bytes[at + 4]) & kRequiredFlag) != 0;
    section.offset = LoadLittle<uint64_t>(&bytes[at + 8]);
    section.size = LoadLittle<uint64_t>(&bytes[at + 16]);
    section.checksum = LoadLittle<uint64_t>(&bytes[at + 24]);
    INGOT_RETURN_IF_ERROR(CheckSection(section, previous_end, header));
    previous_end = section.offset + section.size;
    header.sections.push_back(std::move(section));
  }
  return header;
}

}  // namespace

std::string EncodeHeader(std::vector<Section>& sections) {
  uint64_t end = HeaderBytes(sections.size());
  for (Section& section : sections) {
    section.offset = end + (-end % kSectionAlignment);
    end = section.offset + section.size;
  }
  std::string header(kMagic);
  AppendLittle(header, kFormatVersion);
  AppendLittle(header, static_cast<uint32_t>(sections.size()));
  AppendLittle(header, end);
  for (const Section& section : sections) {
    header += section.tag;
    AppendLittle(header, section.required ? kRequiredFlag : 0);
    AppendLittle(header, section.offset);
    AppendLittle(header, section.size);
    AppendLittle(header, section.checksum);
  }
  AppendLittle(header, Checksum(header));
  return header;
}

Result<std::vector<Section>> ReadSections(std::string_view file) {
  Result<Header> header = DecodeHeader(file);
  if (!header.ok()) return header.status();
  if (file.size() != header->file_size) {
    return Damaged(
        (file.size() < header->file_size ? "it is truncated to " : "it has ") +
        std::to_string(file.size()) + " bytes, where it should have " +
        std::to_string(header->file_size));
  }
  for (Section& section : header->sections) {
    section.data = file.data() + section.offset;
  }
  return std::move(header->sections);
}

Result<std::vector<Section>> ReadSections(const LinkedProgram& linked) {
  Result<Header> header = DecodeHeader({linked.header, linked.header_size});
  if (!header.ok()) return header.status();
  for (size_t i = 0; i < header->sections.size(); ++i) {
    header->sections[i].data = linked.sections[i];
  }
  return std::move(header->sections);
}

const Section* FindSection(const std::vector<Section>& sections,
                           std::string_view tag) {
  for (const Section& section : sections) {
    if (section.tag == tag) return &section;
  }
  return nullptr;
}

Status VerifySection(const Section& section) {
  if (Checksum(section.bytes()) == section.checksum) return {};
  return Damaged("the checksum of its " + section.tag + " section is wrong");
}

Status VerifyFile(std::string_view file, const std::vector<Section>& sections) {
  uint64_t end = HeaderBytes(sections.size());
  for (const Section& section : sections) {
    const std::string_view padding = file.substr(end, section.offset - end);
    if (padding.find_first_not_of('\0') != std::string_view::npos) {
      return Damaged("the padding before its " + section.tag +
                     " section is not zero");
    }
    INGOT_RETURN_IF_ERROR(VerifySection(section));
    end = section.offset + section.size;
  }
  if (end != file.size()) return Damaged("it has bytes after its last section");
  return {};
}

Status Damaged(const std::string& detail) {
  return {StatusCode::kCorrupt,
          "the program is damaged: " + detail + "; copy or build it again"};
}

Status NeedsNewerIngot(const std::string& detail) {
  return {StatusCode::kUnsupported, "the program is from a newer Ingot: " +
                                        detail + "; upgrade, or rebuild it"};
}

}  // namespace ingot::format
