#include "tests/runtime/handmade.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "compiler/pack/code_file.h"
#include "runtime/format/checksum.h"
#include "runtime/format/container.h"
#include "runtime/format/little_endian.h"

namespace ingot::testing {

format::CpuKernel KernelThatCalls(format::Kernel function) {
#ifdef __x86_64__
  std::string code = "\x48\xb8";  // movabs rax, function
  format::AppendLittle(code, function);
  code += "\xff\xe0";  // jmp rax
#else
  std::string code;
  format::AppendLittle(code, uint32_t{0x58000050});  // ldr x16, function
  format::AppendLittle(code, uint32_t{0xd61f0200});  // br x16
  format::AppendLittle(code, function);
#endif
  return {"handmade", {code}};
}

std::string FileOf(
    const std::vector<std::pair<std::string, std::string>>& sections) {
  std::vector<format::Section> table;
  table.reserve(sections.size());
  for (const auto& [tag, bytes] : sections) {
    table.push_back({.tag = tag,
                     .size = bytes.size(),
                     .checksum = format::Checksum(bytes),
                     .data = bytes.data()});
  }
  std::string file = format::EncodeHeader(table);
  for (const format::Section& section : table) {
    file.resize(section.offset);
    file += section.bytes();
  }
  return file;
}

std::vector<std::pair<std::string, std::string>> SectionsOf(
    std::string_view file) {
  std::vector<std::pair<std::string, std::string>> sections;
  for (const format::Section& section : format::ReadSections(file).value()) {
    sections.emplace_back(section.tag, section.bytes());
  }
  return sections;
}

std::string ProgramFile(const format::Description& description,
                        std::string_view data) {
  auto sections = SectionsOf(pack::SerializeCode(description));
  sections.emplace_back(format::kWeightsTag, data);
  return FileOf(sections);
}

std::string SaveFile(std::string_view bytes) {
  const char* folder = std::getenv("TEST_TMPDIR");
  std::string path =
      std::string(folder != nullptr ? folder : P_tmpdir) + "/fileXXXXXX";
  const int file = mkstemp(path.data());
  if (file < 0 ||
      write(file, bytes.data(), bytes.size()) != std::ssize(bytes) ||
      close(file) != 0) {
    throw std::runtime_error("cannot write " + path);
  }
  return path;
}

}  // namespace ingot::testing
