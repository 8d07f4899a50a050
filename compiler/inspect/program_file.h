// Reads an .ingot file, and runs none of its code.

#ifndef COMPILER_INSPECT_PROGRAM_FILE_H_
#define COMPILER_INSPECT_PROGRAM_FILE_H_

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/inspect/model.h"
#include "runtime/format/container.h"
#include "runtime/format/metadata.h"
#include "runtime/mapping.h"

namespace ingot::inspect {

// Failures throw UserError.
class ProgramFile {
 public:
  // Checks every checksum.
  explicit ProgramFile(std::string path);

  const std::string& path() const { return path_; }
  const std::vector<format::Section>& sections() const { return sections_; }
  const format::Metadata& metadata() const { return metadata_; }
  const format::Description& description() const {
    return metadata_.description;
  }

  // The graph that it was compiled from. `source_map_path` may be empty.
  Model LoadModel(const std::string& source_map_path) const;

  // Gives `use` a weight's or a state's bytes, row-major.
  void ReadTensor(size_t index,
                  const std::function<void(std::string_view)>& use) const;

 private:
  std::string path_;
  internal::Mapping mapping_;
  std::vector<format::Section> sections_;
  format::Metadata metadata_;
  // A file of code alone has none, which matters only to ReadTensor.
  Result<std::vector<const std::byte*>> tensors_ =
      std::vector<const std::byte*>();
};

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_PROGRAM_FILE_H_
