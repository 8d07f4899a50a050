// Whole-file input and output. Failures throw UserError.

#ifndef COMPILER_BASE_FILES_H_
#define COMPILER_BASE_FILES_H_

#include <string>
#include <string_view>

namespace ingot {

std::string ReadFile(const std::string& path);

// Readers see the old contents or the new, never a part.
void WriteFileAtomically(const std::string& path, std::string_view bytes);

// A private folder that is removed with the object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string Path(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace ingot

#endif  // COMPILER_BASE_FILES_H_
