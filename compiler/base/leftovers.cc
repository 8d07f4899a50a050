#include "compiler/base/leftovers.h"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The folder, or empty. Each symbolic link in it notes a file elsewhere.
std::string& Collection() {
  static std::string folder;
  return folder;
}

}  // namespace

std::string MakeTemporaryFolder() {
  const char* root =
      Collection().empty() ? getenv("TMPDIR") : Collection().c_str();
  std::string path =
      Cat(root != nullptr && *root != 0 ? root : "/tmp", "/ingot-XXXXXX");
  if (mkdtemp(path.data()) == nullptr) {
    throw UserError(Cat("cannot create ", path, ": ", std::strerror(errno)));
  }
  return path;
}

void CollectLeftovers() { Collection() = MakeTemporaryFolder(); }

void NoteLeftover(const std::string& path) {
  static std::atomic<int> serial = 0;
  if (Collection().empty()) return;
  // Without the note, the file's owner still removes it unless it is killed.
  std::error_code ignored;
  fs::create_symlink(fs::absolute(path, ignored),
                     Cat(Collection(), "/", serial++), ignored);
}

void RemoveLeftovers() {
  std::error_code ignored;
  for (fs::directory_iterator entry(Collection(), ignored), end; entry != end;
       entry.increment(ignored)) {
    if (entry->is_symlink(ignored)) {
      fs::remove(fs::read_symlink(entry->path(), ignored), ignored);
    }
  }
  fs::remove_all(Collection(), ignored);
}

}  // namespace ingot
