#include "compiler/pack/object_file.h"

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "compiler/base/text.h"
#include "runtime/format/cpu_levels.h"
#include "runtime/format/little_endian.h"

namespace ingot::pack {
namespace {

using format::AppendLittle;

struct Machine {
  uint16_t number;
  uint32_t address_relocation;
  uint64_t large_section_flag;
};

Machine MachineOf(const format::Description& description) {
  constexpr uint64_t kX86Large = 0x10000000;  // SHF_X86_64_LARGE
  if (description.cpu_targets.at(0).architecture == format::kArm) {
    return {EM_AARCH64, R_AARCH64_ABS64, 0};
  }
  return {EM_X86_64, R_X86_64_64, kX86Large};
}

// Older lld ignores that flag, and puts any read-only SHT_PROGBITS between code
// and its constants. It puts other types first; other linkers go by the name.
constexpr uint32_t kLargeSectionType = SHT_LOOS + 0x494e47;
// Code reaches its own data by 32-bit offsets. Data this large is kept from
// between them, well before a few programs together could fill 2 GiB.
constexpr uint64_t kLargeBytes = uint64_t{128} << 20;

class StringTable {
 public:
  uint32_t Add(std::string_view text) {
    const auto offset = static_cast<uint32_t>(bytes_.size());
    bytes_ += text.substr(0, text.find('\0'));
    bytes_ += '\0';
    return offset;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_{'\0'};
};

class ObjectWriter {
 public:
  ObjectWriter(const PackedProgram& program, std::string_view symbol)
      : program_(program), machine_(MachineOf(program.metadata.description)) {
    sections_.emplace_back();
    AppendLittle(symbols_, Elf64_Sym{});
    // The header's and the sections' symbols, in the order that they are
    // listed.
    std::vector<uint32_t> targets;
    targets.push_back(AddSectionSymbol(
        AddBytes(".rodata.ingot", SHT_PROGBITS, SHF_ALLOC, program.header)));
    for (const format::Section& section : program.sections) {
      targets.push_back(AddSectionSymbol(AddProgramSection(section)));
    }
    // Its presence tells linkers that the stack need not be executable.
    AddBytes(".note.GNU-stack", SHT_PROGBITS, 0, "");
    AddLinkedProgram(symbol, targets);
  }

  void Write(OutputFile& file) {
    uint64_t end = sizeof(Elf64_Ehdr) + sections_.size() * sizeof(Elf64_Shdr);
    std::string head;
    AppendLittle(head, FileHeader());
    for (ElfSection& section : sections_) {
      Elf64_Shdr& header = section.header;
      if (header.sh_type != SHT_NULL) {
        header.sh_offset = end + (-end % header.sh_addralign);
        end = header.sh_offset + header.sh_size;
      }
      AppendLittle(head, header);
    }
    file.Append(head);
    for (const ElfSection& section : sections_) {
      if (section.header.sh_type == SHT_NULL) continue;
      file.PadTo(section.header.sh_offset);
      if (section.source != nullptr) {
        program_.write_section(*section.source, file);
      } else {
        file.Append(section.bytes);
      }
    }
  }

 private:
  struct ElfSection {
    Elf64_Shdr header{};
    std::string bytes;
    const format::Section* source = nullptr;  // In place of `bytes`.
  };

  uint16_t NextSection() const {
    return static_cast<uint16_t>(sections_.size());
  }
  uint32_t NextSymbol() const {
    return static_cast<uint32_t>(symbols_.size() / sizeof(Elf64_Sym));
  }

  uint16_t AddBytes(std::string_view name, uint32_t type, uint64_t flags,
                    std::string bytes) {
    ElfSection section;
    section.header.sh_name = strings_.Add(name);
    section.header.sh_type = type;
    section.header.sh_flags = flags;
    section.header.sh_size = bytes.size();
    section.header.sh_addralign = sizeof(uint64_t);
    section.bytes = std::move(bytes);
    sections_.push_back(std::move(section));
    return NextSection() - 1;
  }

  uint16_t AddProgramSection(const format::Section& source) {
    const uint16_t index = NextSection();
    if (source.tag == format::kCpuCodeTag) {
      AddBytes(".text.ingot", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, "");
      AddKernelSymbols(index);
    } else if (source.size >= kLargeBytes) {
      AddBytes(".lrodata", kLargeSectionType,
               SHF_ALLOC | machine_.large_section_flag, "");
    } else {
      AddBytes(".rodata.ingot." + source.tag, SHT_PROGBITS, SHF_ALLOC, "");
    }
    sections_.back().source = &source;
    sections_.back().header.sh_size = source.size;
    sections_.back().header.sh_addralign = format::kAlignment;
    return index;
  }

  uint32_t AddSymbol(std::string_view name, int binding, int type,
                     uint16_t section, format::Extent extent) {
    Elf64_Sym symbol{};
    symbol.st_name = name.empty() ? 0 : strings_.Add(name);
    symbol.st_info = static_cast<uint8_t>(ELF64_ST_INFO(binding, type));
    symbol.st_shndx = section;
    symbol.st_value = extent.offset;
    symbol.st_size = extent.size;
    AppendLittle(symbols_, symbol);
    return NextSymbol() - 1;
  }

  uint32_t AddSectionSymbol(uint16_t section) {
    return AddSymbol("", STB_LOCAL, STT_SECTION, section, {});
  }

  // So that profilers and debuggers can name the kernels.
  void AddKernelSymbols(uint16_t section) {
    const format::Metadata& metadata = program_.metadata;
    const format::Description& description = metadata.description;
    std::vector<std::string> targets;
    for (const format::CpuTarget& target : description.cpu_targets) {
      targets.push_back(NameOf(target));
    }
    for (size_t i = 0; i < metadata.cpu_code.size(); ++i) {
      for (size_t j = 0; j < targets.size(); ++j) {
        AddSymbol(Cat("ingot.", i, ".", description.cpu_kernels[i].name, ".",
                      targets[j]),
                  STB_LOCAL, STT_FUNC, section, metadata.cpu_code[i][j]);
      }
    }
  }

  // The LinkedProgram, then the array that it points at; and with them the
  // tables, since no symbol or name comes later.
  void AddLinkedProgram(std::string_view symbol,
                        const std::vector<uint32_t>& targets) {
    using format::LinkedProgram;
    std::string bytes;
    AppendLittle(bytes,
                 LinkedProgram{nullptr, program_.header.size(), nullptr});
    bytes.append(program_.sections.size() * sizeof(uint64_t), '\0');
    const uint16_t data = AddBytes(".data.rel.ro.ingot", SHT_PROGBITS,
                                   SHF_ALLOC | SHF_WRITE, bytes);

    std::string relocations;
    const auto point = [&](uint64_t offset, uint64_t target, int64_t addend) {
      AppendLittle(
          relocations,
          Elf64_Rela{offset, ELF64_R_INFO(target, machine_.address_relocation),
                     addend});
    };
    point(offsetof(LinkedProgram, header), targets[0], 0);
    point(offsetof(LinkedProgram, sections), AddSectionSymbol(data),
          sizeof(LinkedProgram));
    for (size_t i = 1; i < targets.size(); ++i) {
      point(sizeof(LinkedProgram) + (i - 1) * sizeof(uint64_t), targets[i], 0);
    }
    const uint32_t first_global = AddSymbol(symbol, STB_GLOBAL, STT_OBJECT,
                                            data, {0, sizeof(LinkedProgram)});

    AddBytes(".rela.data.rel.ro.ingot", SHT_RELA, SHF_INFO_LINK, relocations);
    DescribeTable(sizeof(Elf64_Rela), data);
    AddBytes(".symtab", SHT_SYMTAB, 0, symbols_);
    DescribeTable(sizeof(Elf64_Sym), first_global);
    AddBytes(".strtab", SHT_STRTAB, 0, "");
    sections_.back().bytes = strings_.bytes();
    sections_.back().header.sh_size = strings_.bytes().size();
  }

  // Each of the two tables links to the section that follows it.
  void DescribeTable(uint64_t entry_bytes, uint32_t info) {
    Elf64_Shdr& header = sections_.back().header;
    header.sh_entsize = entry_bytes;
    header.sh_info = info;
    header.sh_link = NextSection();
  }

  Elf64_Ehdr FileHeader() const {
    Elf64_Ehdr header{};
    std::memcpy(header.e_ident, ELFMAG, SELFMAG);
    header.e_ident[EI_CLASS] = ELFCLASS64;
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_ident[EI_VERSION] = EV_CURRENT;
    header.e_type = ET_REL;
    header.e_machine = machine_.number;
    header.e_version = EV_CURRENT;
    header.e_shoff = sizeof(Elf64_Ehdr);
    header.e_ehsize = sizeof(Elf64_Ehdr);
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = NextSection();
    header.e_shstrndx = NextSection() - 1;
    return header;
  }

  const PackedProgram& program_;
  const Machine machine_;
  std::vector<ElfSection> sections_;
  StringTable strings_;  // Of both symbols and sections.
  std::string symbols_;
};

}  // namespace

void WriteObject(const PackedProgram& program, std::string_view symbol,
                 OutputFile& file) {
  ObjectWriter(program, symbol).Write(file);
}

}  // namespace ingot::pack
