// Writes a file that may be too large to hold in memory.

#ifndef COMPILER_BASE_OUTPUT_FILE_H_
#define COMPILER_BASE_OUTPUT_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace ingot {

// Nothing appears at the path until Commit. Failures throw UserError.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void Append(std::string_view bytes);
  // Appends zeros until the file has that size.
  void PadTo(uint64_t size);

  // Where the contents are until Commit, for other code to write or read them.
  const std::string& staged_path() const {
    return partial_path_.empty() ? path_ : partial_path_;
  }

  // Reports any error that writing has left, so that Commit only renames.
  void Close();
  void Commit();

 private:
  [[noreturn]] void Fail() const;

  std::string path_;
  std::string partial_path_;  // Empty for a device or a pipe.
  int file_ = -1;
  uint64_t size_ = 0;
};

}  // namespace ingot

#endif  // COMPILER_BASE_OUTPUT_FILE_H_
