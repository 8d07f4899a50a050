#include "runtime/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

namespace ingot::internal {
namespace {

Status SystemError(const std::string& what, int error) {
  return {error == ENOMEM ? StatusCode::kOutOfMemory : StatusCode::kIo,
          what + ": " + std::strerror(error)};
}

}  // namespace

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Mapping::Evict(const void* part, size_t size) const {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t offset =
      reinterpret_cast<uintptr_t>(part) - reinterpret_cast<uintptr_t>(data_);
  if (offset >= size_ || size > size_ - offset) return;
  const size_t first = offset / page * page;
  madvise(static_cast<char*>(data_) + first, offset + size - first,
          MADV_DONTNEED);
}

Result<Mapping> Mapping::OfFile(const std::string& path) {
  const std::string what = "cannot read " + path;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return SystemError(what, errno);
  struct stat facts = {};
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode)) {
    close(file);
    return Status(StatusCode::kIo, what + ": it is not a regular file");
  }
  const auto size = static_cast<size_t>(facts.st_size);
  void* data = size == 0 ? nullptr
                         : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const int error = errno;
  close(file);
  if (data == MAP_FAILED) return SystemError(what, error);
  return Mapping(data, size);
}

Result<Mapping> Mapping::OfCode(std::string_view code) {
  if (code.empty()) return Mapping();
  void* data = mmap(nullptr, code.size(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (data == MAP_FAILED) return SystemError("cannot map the kernels", errno);
  Mapping mapping(data, code.size());
  std::memcpy(data, code.data(), code.size());
  if (mprotect(data, code.size(), PROT_READ | PROT_EXEC) != 0) {
    return SystemError(
        "cannot make the kernels executable; link the program instead", errno);
  }
  return mapping;
}

}  // namespace ingot::internal
