#include "compiler/base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "compiler/base/error.h"
#include "compiler/base/leftovers.h"
#include "compiler/base/text.h"

namespace ingot {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  static std::atomic<int> serial = 0;
  // Renaming over a device or a pipe would replace it; a folder fails to open.
  struct stat facts = {};
  if (stat(path_.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    file_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    partial_path_ = Cat(path_, ".partial-", getpid(), "-", serial++);
    NoteLeftover(partial_path_);
    file_ = open(partial_path_.c_str(),
                 O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  }
  if (file_ < 0) Fail();
}

OutputFile::~OutputFile() {
  if (file_ >= 0) close(file_);
  if (!partial_path_.empty()) unlink(partial_path_.c_str());
}

void OutputFile::Append(std::string_view bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) Fail();
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void OutputFile::PadTo(uint64_t size) {
  if (size < size_) throw InternalError("parts of " + path_ + " overlap");
  Append(std::string(size - size_, '\0'));
}

void OutputFile::Close() {
  if (file_ >= 0 && close(std::exchange(file_, -1)) != 0) Fail();
}

void OutputFile::Commit() {
  Close();
  if (partial_path_.empty()) return;
  if (std::rename(partial_path_.c_str(), path_.c_str()) != 0) Fail();
  partial_path_.clear();
}

void OutputFile::Fail() const {
  throw UserError(Cat("cannot write ", path_, ": ", std::strerror(errno)));
}

}  // namespace ingot
