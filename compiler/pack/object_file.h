// Writes a program as an ELF object file, for the architecture of its code.

#ifndef COMPILER_PACK_OBJECT_FILE_H_
#define COMPILER_PACK_OBJECT_FILE_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/base/output_file.h"
#include "runtime/format/container.h"
#include "runtime/format/metadata.h"

namespace ingot::pack {

struct PackedProgram {
  std::string header;
  std::vector<format::Section> sections;
  format::Metadata metadata;
  // Appends a section's bytes, which may be too many to hold in memory.
  std::function<void(const format::Section&, OutputFile&)> write_section;
};

// The object is position-independent, and defines one global: `symbol`, a
// format::LinkedProgram.
void WriteObject(const PackedProgram& program, std::string_view symbol,
                 OutputFile& file);

}  // namespace ingot::pack

#endif  // COMPILER_PACK_OBJECT_FILE_H_
