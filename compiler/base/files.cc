#include "compiler/base/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "compiler/base/error.h"
#include "compiler/base/leftovers.h"
#include "compiler/base/output_file.h"
#include "compiler/base/text.h"

namespace ingot {
namespace {

[[noreturn]] void FailToRead(const std::string& path, int error) {
  throw UserError(Cat("cannot read ", path, ": ", strerror(error)));
}

}  // namespace

std::string ReadFile(const std::string& path) {
  FILE* file = fopen(path.c_str(), "rbe");
  if (file == nullptr) FailToRead(path, errno);
  std::string bytes;
  std::array<char, 65536> block;
  while (feof(file) == 0 && ferror(file) == 0) {
    bytes.append(block.data(), fread(block.data(), 1, block.size(), file));
  }
  const int error = ferror(file) != 0 ? errno : 0;
  fclose(file);
  if (error != 0) FailToRead(path, error);
  return bytes;
}

void WriteFileAtomically(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.Append(bytes);
  file.Commit();
}

TemporaryFolder::TemporaryFolder() : path_(MakeTemporaryFolder()) {}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::Path(std::string_view name) const {
  return Cat(path_, "/", name);
}

}  // namespace ingot
