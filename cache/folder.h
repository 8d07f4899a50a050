// A cache folder:
//
//   ingot-format   the format's version, as one line of text
//   ingot-store/   the RocksDB database
//   ingot.lock     locked by the one process that has the database open
//   ingot.sock     that process's socket, open for as long as it has the lock
//   hosts/NAME/    a cache folder for a host that finds the lock held elsewhere
#ifndef INGOT_CACHE_FOLDER_H_
#define INGOT_CACHE_FOLDER_H_

#include <string>

#include "cache/posix.h"

namespace ingot::cache {

class Folder {
 public:
  // Creates the folder if need be. Throws, having changed nothing in it, if it
  // is another user's or has a format that this release does not know.
  explicit Folder(std::string path);

  // Whether `path` has been used as a cache. Creates nothing.
  static bool HoldsCache(const std::string& path);

  const std::string& path() const { return path_; }
  bool IsWritable() const;

  // Fits a socket address, however long path() is.
  std::string SocketPath() const;

  // Makes this process the owner until the result is closed. The result is
  // empty if there is an owner already.
  Descriptor TryLock() const;

  bool IsLocked() const;

  // For the owner: records the format and opens the database's folder.
  Descriptor OpenStore() const;

 private:
  void CheckFormat() const;
  void WriteFormat() const;

  std::string path_;
  Descriptor directory_;
};

// A home folder may be shared between hosts, but a socket cannot be. Returns
// `path`, or, if its owner is out of reach, this host's own folder in it.
std::string ChooseFolder(const std::string& path);

// This host's own folder in `path`, which need not exist.
std::string HostFolder(const std::string& path);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_FOLDER_H_
