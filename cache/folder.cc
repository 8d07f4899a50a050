#include "cache/folder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <utility>

#include "cache/error.h"
#include "cache/socket.h"

namespace ingot::cache {
namespace {

constexpr std::string_view kFormat = "ingot cache 1\n";
constexpr const char* kFormatFile = "ingot-format";
constexpr const char* kStoreFolder = "ingot-store";
constexpr const char* kLockFile = "ingot.lock";

// An owner on this host listens as soon as it has the lock.
constexpr std::chrono::seconds kListenPatience(2);

void CreateFolders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string prefix = path.substr(0, end);
    if (access(prefix.c_str(), F_OK) != 0 && mkdir(prefix.c_str(), 0700) != 0 &&
        errno != EEXIST) {
      ThrowErrno("cannot create " + path);
    }
  }
}

// Entries are executable code: whoever can write them can run it as this user.
void CheckOwner(const Descriptor& directory, const std::string& path) {
  struct stat status = {};
  if (fstat(directory.get(), &status) != 0) ThrowErrno("cannot read " + path);
  if (status.st_uid != geteuid()) {
    throw Error(path +
                " belongs to another user; share a remote cache instead");
  }
  if ((status.st_mode & S_IWOTH) != 0) {
    throw Error(path + " is writable by everyone; use a private folder");
  }
}

bool IsServed(const Folder& folder) {
  return Socket::Connect(folder.SocketPath()).has_value();
}

}  // namespace

Folder::Folder(std::string path) : path_(std::move(path)) {
  CreateFolders(path_);
  directory_ =
      Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) ThrowErrno("cannot open " + path_);
  CheckOwner(directory_, path_);
  CheckFormat();
}

bool Folder::HoldsCache(const std::string& path) {
  if (access((path + "/" + kFormatFile).c_str(), F_OK) == 0) return true;
  if (errno != ENOENT) ThrowErrno("cannot open " + path);
  return false;
}

bool Folder::IsWritable() const {
  return faccessat(directory_.get(), ".", W_OK, 0) == 0;
}

std::string Folder::SocketPath() const {
  return directory_.Path() + "/ingot.sock";
}

Descriptor Folder::TryLock() const {
  Descriptor lock(openat(directory_.get(), kLockFile,
                         O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock) ThrowErrno("cannot write in " + path_);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) ThrowErrno("cannot lock " + path_);
  return Descriptor();
}

bool Folder::IsLocked() const {
  const Descriptor lock(
      openat(directory_.get(), kLockFile, O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0 &&
         errno == EWOULDBLOCK;
}

Descriptor Folder::OpenStore() const {
  CheckFormat();  // Another release may have come first since the constructor.
  if (!HoldsCache(path_)) WriteFormat();
  const std::string path = path_ + "/" + kStoreFolder;
  if (mkdirat(directory_.get(), kStoreFolder, 0700) != 0 && errno != EEXIST) {
    ThrowErrno("cannot create " + path);
  }
  Descriptor store(openat(directory_.get(), kStoreFolder,
                          O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW));
  if (!store) ThrowErrno("cannot open " + path);
  CheckOwner(store, path);
  return store;
}

void Folder::CheckFormat() const {
  if (HoldsCache(path_) &&
      ReadSmallFile(path_ + "/" + kFormatFile) != kFormat) {
    throw Error(path_ +
                " has a cache format that this release does not know; upgrade "
                "Ingot, name another folder with --cache, or delete this one");
  }
}

// Through a rename: half a version line would lock every release out.
void Folder::WriteFormat() const {
  const std::string path = directory_.Path() + "/" + kFormatFile;
  const std::string draft = path + ".new";
  const Descriptor file(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600));
  if (!file ||
      write(file.get(), kFormat.data(), kFormat.size()) !=
          std::ssize(kFormat) ||
      fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    ThrowErrno("cannot write in " + path_);
  }
}

std::string ChooseFolder(const std::string& path) {
  const std::string own = HostFolder(path);
  const Clock::time_point deadline = Clock::now() + kListenPatience;
  const Folder folder(path);
  while (folder.IsLocked() && !IsServed(folder)) {
    // Once more, since two containers may have one name.
    if ((Folder::HoldsCache(own) && IsServed(Folder(own))) ||
        Clock::now() >= deadline)
      return ChooseFolder(own);
    poll(nullptr, 0, 10);
  }
  return path;
}

std::string HostFolder(const std::string& path) {
  utsname host{};
  uname(&host);
  return path + "/hosts/" + host.nodename;
}

}  // namespace ingot::cache
