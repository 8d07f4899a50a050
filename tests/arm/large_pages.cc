// Preloaded, it gives a process the memory calls of a system whose pages have
// $PAGE_BYTES bytes. QEMU itself has only the page size of its host.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

size_t PageBytes() {
  static const size_t kBytes =
      std::strtoul(std::getenv("PAGE_BYTES"), nullptr, 10);
  return kBytes;
}

size_t RoundUp(size_t bytes) {
  return (bytes + PageBytes() - 1) / PageBytes() * PageBytes();
}

// The system would answer EINVAL, which a caller might pass over.
void RequireAligned(uintptr_t address) {
  if (address % PageBytes() == 0) return;
  std::fputs("large_pages: an address is inside a page\n", stderr);
  std::abort();
}

int OnWholePages(int call, void* start, size_t bytes, int argument) {
  RequireAligned(reinterpret_cast<uintptr_t>(start));
  return static_cast<int>(syscall(call, start, RoundUp(bytes), argument));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int getpagesize() noexcept { return static_cast<int>(PageBytes()); }

void* mmap(void* /*hint*/, size_t bytes, int protection, int flags, int file,
           off_t offset) noexcept {
  RequireAligned(offset);
  const int64_t room =
      syscall(SYS_mmap, nullptr, RoundUp(bytes) + PageBytes(), PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == -1) return MAP_FAILED;
  return reinterpret_cast<void*>(syscall(SYS_mmap, RoundUp(room),
                                         RoundUp(bytes), protection,
                                         flags | MAP_FIXED, file, offset));
}

int munmap(void* start, size_t bytes) noexcept {
  return OnWholePages(SYS_munmap, start, bytes, 0);
}

int mprotect(void* start, size_t bytes, int protection) noexcept {
  return OnWholePages(SYS_mprotect, start, bytes, protection);
}

int madvise(void* start, size_t bytes, int advice) noexcept {
  return OnWholePages(SYS_madvise, start, bytes, advice);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
