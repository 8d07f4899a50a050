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

void Expect(bool holds, std::string_view problem) {
  if (!holds) throw InternalError(Cat("a kernel's object ", problem));
}

// Bits of a distance, and where they go in the 32 bits that are relocated.
struct Field {
  int first_bit = 0;
  int bits = 0;
  int place = 0;
};

// From the lowest bits up. The architectures' numbers do not overlap.
std::vector<Field> FieldsOf(uint64_t relocation_type) {
  switch (relocation_type) {
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
    case R_AARCH64_PREL32:
      return {{0, 32, 0}};
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26:
      return {{2, 26, 0}};
    case R_AARCH64_CONDBR19:
    case R_AARCH64_LD_PREL_LO19:
      return {{2, 19, 5}};
    case R_AARCH64_ADR_PREL_LO21:
      return {{0, 2, 29}, {2, 19, 5}};
    default:
      return {};
  }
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

  size_t AddressOf(const Elf64_Sym& symbol) const {
    Expect(symbol.st_shndx != SHN_UNDEF, Cat("imports ", Name(symbol)));
    return starts_.at(symbol.st_shndx) + symbol.st_value;
  }

  void Relocate(const Elf64_Rela& relocation, size_t section_start) {
    const std::vector<Field> fields = FieldsOf(ELF64_R_TYPE(relocation.r_info));
    Expect(!fields.empty(), "holds an absolute address");
    const size_t place = section_start + relocation.r_offset;
    const uint64_t distance =
        AddressOf(symbols_.at(ELF64_R_SYM(relocation.r_info))) +
        relocation.r_addend - place;
    const uint64_t reach =
        uint64_t{1} << (fields.back().first_bit + fields.back().bits - 1);
    Expect(distance + reach < 2 * reach, "is too large");
    Expect(distance % (1U << fields[0].first_bit) == 0, "is misaligned");
    uint32_t word = 0;
    Expect(place + sizeof(word) <= code_.size(), "has a stray relocation");
    std::memcpy(&word, code_.data() + place, sizeof(word));
    for (const Field& field : fields) {
      const uint64_t mask = (uint64_t{1} << field.bits) - 1;
      word = static_cast<uint32_t>((word & ~(mask << field.place)) |
                                   (distance >> field.first_bit & mask)
                                       << field.place);
    }
    std::memcpy(code_.data() + place, &word, sizeof(word));
  }

  std::string_view object_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Sym> symbols_;
  std::string_view names_;
  std::map<size_t, size_t> starts_;
  std::string code_;
};

}  // namespace

std::string FlattenObject(std::string_view object) {
  return Flattener(object).Run();
}

}  // namespace ingot::cpu
