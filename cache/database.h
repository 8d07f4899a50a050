// Sorted, checksummed records in RocksDB. Only database.cc includes RocksDB.
#ifndef INGOT_CACHE_DATABASE_H_
#define INGOT_CACHE_DATABASE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cache/posix.h"

namespace rocksdb {
class DB;
class Status;
}  // namespace rocksdb

namespace ingot::cache {

// Calls may overlap. A write is atomic, and survives the death of the process;
// a power cut may lose the newest writes, but never one without those after it.
class Database {
 public:
  // In order: keys with their new values, or with nothing to delete them.
  using Changes =
      std::vector<std::pair<std::string, std::optional<std::string>>>;

  // Opens or creates the database in an existing folder. One that is too
  // damaged to open is emptied; one on a full disk is opened for reading.
  explicit Database(std::string path);
  ~Database();

  // Throws Damaged if the record is.
  std::optional<std::string> Get(std::string_view key);

  // At most `limit` records with `prefix`, from `prefix + start` on. The keys
  // come without the prefix.
  std::vector<std::pair<std::string, std::string>> Scan(char prefix,
                                                        std::string_view start,
                                                        size_t limit);

  // After a failure, such as a full disk, later writes try to recover.
  void Write(const Changes& changes);

  // Gives the space of deleted records back to the file system.
  void Compact();

  // Reads every table, so that corrupt() is up to date.
  void CheckTables();

  // Whether RocksDB has found its own files damaged. It cannot compact past
  // such damage, so the only way on is Reset().
  bool corrupt() const { return corrupt_; }

  // Deletes every record. Works on a full disk.
  void Reset();

  uint64_t DiskBytes() const;

 private:
  // These two need `mutex_` exclusively.
  void Open();
  void DeleteFiles();

  rocksdb::DB& Handle();
  void Check(const rocksdb::Status& status);

  const std::string path_;
  std::shared_mutex mutex_;  // Exclusive only to replace `db_`.
  std::unique_ptr<rocksdb::DB> db_;
  Clock::time_point opened_at_;
  std::atomic<bool> corrupt_ = false;
  std::atomic<bool> write_failed_ = false;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_DATABASE_H_
