#include "runtime/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace ingot::internal {
namespace {

Status SystemError(const std::string& what, int error) {
  return {error == ENOMEM ? StatusCode::kOutOfMemory : StatusCode::kIo,
          what + ": " + std::strerror(error)};
}

// Returns the offsets at which the evicted part begins and ends.
std::pair<size_t, size_t> EvictWholePages(const void* bytes, size_t size) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t skipped = -reinterpret_cast<uintptr_t>(bytes) % page;
  if (size < skipped + page) return {0, 0};
  const size_t whole = (size - skipped) / page * page;
  // It fails for locked pages.
  if (madvise(static_cast<char*>(const_cast<void*>(bytes)) + skipped, whole,
              MADV_DONTNEED) != 0) {
    return {0, 0};
  }
  return {skipped, skipped + whole};
}

class InputFile {
 public:
  explicit InputFile(const std::string& path) : path_(path) {}
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  Status Open() {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor_ < 0) return Failure(errno);
    if (fstat(descriptor_, &facts_) == 0 && S_ISREG(facts_.st_mode)) return {};
    return {StatusCode::kIo,
            "cannot read " + path_ + ": it is not a regular file"};
  }

  Status ReadWhole(char* bytes) const {
    size_t done = 0;
    while (done < size()) {
      const ssize_t count = read(descriptor_, bytes + done, size() - done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return Failure(errno);
      if (count > 0) done += static_cast<size_t>(count);
    }
    if (done == size() && !HasChanged()) return {};
    return {StatusCode::kIo,
            "cannot read " + path_ +
                ": it is being written; try again, or have the writer rename "
                "a finished file into place"};
  }

  Status Failure(int error) const {
    return SystemError("cannot read " + path_, error);
  }
  int descriptor() const { return descriptor_; }
  size_t size() const { return static_cast<size_t>(facts_.st_size); }

 private:
  bool HasChanged() const {
    struct stat now = {};
    return fstat(descriptor_, &now) != 0 || now.st_size != facts_.st_size ||
           now.st_mtim.tv_sec != facts_.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != facts_.st_mtim.tv_nsec;
  }

  const std::string& path_;
  int descriptor_ = -1;
  struct stat facts_ = {};
};

}  // namespace

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

void Mapping::Evict(const void* part, size_t size) const {
  const size_t offset =
      reinterpret_cast<uintptr_t>(part) - reinterpret_cast<uintptr_t>(data_);
  if (offset < size_ && size <= size_ - offset) EvictWholePages(part, size);
}

void Mapping::Clear(std::byte* part, size_t size) {
  // Below this, writing zeros is quicker than faulting the pages in again.
  constexpr size_t kLeastEvicted = size_t{256} << 10;
  const auto [begin, end] = size < kLeastEvicted ? std::pair<size_t, size_t>()
                                                 : EvictWholePages(part, size);
  std::fill(part, part + begin, std::byte{0});
  std::fill(part + end, part + size, std::byte{0});
}

void Populate(const void* bytes, size_t size) {
  // MADV_POPULATE_READ of Linux 5.14, which older headers lack.
  constexpr int kPopulateRead = 22;
  const size_t before =
      reinterpret_cast<uintptr_t>(bytes) % static_cast<size_t>(getpagesize());
  madvise(static_cast<char*>(const_cast<void*>(bytes)) - before, size + before,
          kPopulateRead);
}

bool EvictIfZero(const void* bytes, size_t size) {
  const char* const first = static_cast<const char*>(bytes);
  if (size == 0 || *first != 0 ||
      std::memcmp(first, first + 1, size - 1) != 0) {
    return false;
  }
  EvictWholePages(bytes, size);
  return true;
}

Result<Mapping> Mapping::OfFile(const std::string& path) {
  InputFile file(path);
  INGOT_RETURN_IF_ERROR(file.Open());
  if (file.size() == 0) return Mapping();
  void* data =
      mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (data == MAP_FAILED) return file.Failure(errno);
  return Mapping(data, file.size());
}

Result<Mapping> Mapping::CopyOfFile(const std::string& path) {
  InputFile file(path);
  INGOT_RETURN_IF_ERROR(file.Open());
  if (file.size() == 0) return Mapping();
  void* data = mmap(nullptr, file.size(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return file.Failure(errno);
  Mapping copy(data, file.size());
  madvise(data, file.size(), MADV_HUGEPAGE);
  INGOT_RETURN_IF_ERROR(file.ReadWhole(static_cast<char*>(data)));
  mprotect(data, file.size(), PROT_READ);
  return copy;
}

Result<Mapping> Mapping::OfZeros(size_t size) {
  size = std::max(size, size_t{1});
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    return SystemError("cannot allocate " + std::to_string(size) + " bytes",
                       errno);
  }
  // Or one token in each head of a cache would bring all of its memory in.
  madvise(data, size, MADV_NOHUGEPAGE);
  return Mapping(data, size);
}

Result<Mapping> Mapping::OfCode(std::string_view code) {
  if (code.empty()) return Mapping();
  void* data = mmap(nullptr, code.size(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (data == MAP_FAILED) return SystemError("cannot map the kernels", errno);
  Mapping mapping(data, code.size());
  std::memcpy(data, code.data(), code.size());
  // Arm's instruction cache does not follow its data cache.
  __builtin___clear_cache(static_cast<char*>(data),
                          static_cast<char*>(data) + code.size());
  if (mprotect(data, code.size(), PROT_READ | PROT_EXEC) != 0) {
    return SystemError(
        "cannot make the kernels executable; link the program instead", errno);
  }
  return mapping;
}

}  // namespace ingot::internal
