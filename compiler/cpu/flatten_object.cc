#include "compiler/cpu/flatten_object.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::cpu {
namespace {

using std::string_view_literals::operator""sv;

// The compiler may call these even in freestanding code.
const std::map<std::string_view, std::string_view> kImports = {
    // mov rax, rdi; mov rcx, rdx; rep movsb; ret
    {"memcpy", "\x48\x89\xF8\x48\x89\xD1\xF3\xA4\xC3"sv},
    // mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret
    {"memset", "\x49\x89\xF8\x89\xF0\x48\x89\xD1\xF3\xAA\x4C\x89\xC0\xC3"sv},
};

void Expect(bool holds, std::string_view problem) {
  if (!holds) throw InternalError(Cat("a kernel's object ", problem));
}

class Flattener {
 public:
  explicit Flattener(std::string_view object) : object_(object) {
    Expect(object.starts_with(ELFMAG), "is not ELF");
    const auto header = Table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))[0];
    sections_ =
        Table<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    const auto table =
        std::ranges::find(sections_, SHT_SYMTAB, &Elf64_Shdr::sh_type);
    Expect(table != sections_.end(), "has no symbols");
    symbols_ = Table<Elf64_Sym>(table->sh_offset, table->sh_size);
    names_ = Contents(sections_.at(table->sh_link));
  }

  std::string Run() {
    const auto entry = std::ranges::find_if(symbols_, [&](const Elf64_Sym& s) {
      return Name(s) == "ingot_kernel";
    });
    Expect(entry != symbols_.end() && entry->st_value == 0, "has no entry");
    Place(entry->st_shndx);
    for (size_t i = 0; i < sections_.size(); ++i) {
      if ((sections_[i].sh_flags & SHF_ALLOC) != 0 && i != entry->st_shndx) {
        Place(i);
      }
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || !starts_.contains(section.sh_info)) {
        continue;
      }
      for (const auto& relocation :
           Table<Elf64_Rela>(section.sh_offset, section.sh_size)) {
        Relocate(relocation, starts_[section.sh_info]);
      }
    }
    return std::move(code_);
  }

 private:
  template <typename T>
  std::vector<T> Table(size_t offset, size_t bytes) const {
    Expect(offset <= object_.size() && bytes <= object_.size() - offset,
           "is cut short");
    std::vector<T> table(bytes / sizeof(T));
    std::memcpy(table.data(), object_.data() + offset,
                table.size() * sizeof(T));
    return table;
  }

  std::string_view Contents(const Elf64_Shdr& section) const {
    return object_.substr(section.sh_offset, section.sh_size);
  }

  std::string_view Name(const Elf64_Sym& symbol) const {
    const std::string_view rest = names_.substr(symbol.st_name);
    return rest.substr(0, rest.find('\0'));
  }

  size_t Append(std::string_view bytes, size_t alignment) {
    constexpr char kTrap = '\xCC';
    const size_t start = (code_.size() + alignment - 1) / alignment * alignment;
    code_.resize(start, kTrap);
    code_ += bytes;
    return start;
  }

  void Place(size_t number) {
    const Elf64_Shdr& section = sections_.at(number);
    Expect((section.sh_flags & SHF_WRITE) == 0, "has writable data");
    Expect(section.sh_addralign <= 64, "needs too much alignment");
    starts_[number] =
        Append(Contents(section), std::max<size_t>(section.sh_addralign, 1));
  }

  size_t AddressOf(const Elf64_Sym& symbol) {
    if (symbol.st_shndx != SHN_UNDEF) {
      return starts_.at(symbol.st_shndx) + symbol.st_value;
    }
    const std::string_view name = Name(symbol);
    Expect(kImports.contains(name), Cat("imports ", name));
    if (!imports_.contains(name))
      imports_[name] = Append(kImports.at(name), 16);
    return imports_[name];
  }

  void Relocate(const Elf64_Rela& relocation, size_t section_start) {
    const auto type = ELF64_R_TYPE(relocation.r_info);
    Expect(type == R_X86_64_PC32 || type == R_X86_64_PLT32,
           "holds an absolute address");
    const size_t place = section_start + relocation.r_offset;
    const auto distance = static_cast<int32_t>(
        AddressOf(symbols_.at(ELF64_R_SYM(relocation.r_info))) +
        relocation.r_addend - place);
    Expect(place + sizeof(distance) <= code_.size(), "has a stray relocation");
    std::memcpy(code_.data() + place, &distance, sizeof(distance));
  }

  std::string_view object_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::string_view names_;
  std::map<size_t, size_t> starts_;
  std::map<std::string_view, size_t> imports_;
  std::string code_;
};

}  // namespace

std::string FlattenObject(std::string_view object) {
  return Flattener(object).Run();
}

}  // namespace ingot::cpu
