// Sorted, checksummed records in RocksDB. Only database.cc includes RocksDB.
#ifndef INGOT_CACHE_DATABASE_H_
#define INGOT_CACHE_DATABASE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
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
  // damaged to open is pieced together from its intact files, and is corrupt().
  // One on a full disk is opened for reading.
  explicit Database(std::string path);
  ~Database();

  // Throws Damaged if the record is.
  std::optional<std::string> Get(std::string_view key);

  // At most `limit` records with `prefix`, from `prefix + start` on. The keys
  // come without the prefix.
  std::vector<std::pair<std::string, std::string>> Scan(char prefix,
                                                        std::string_view start,
                                                        size_t limit);

  // The keys with `prefix` that damage does not hide, without it. Some may have
  // been deleted. No write may overlap this.
  std::set<std::string> SalvageKeys(char prefix);

  // After a failure, such as a full disk, later writes try to recover.
  void Write(const Changes& changes);

  // Gives the space of deleted records back to the file system.
  void Compact();

  // Sizes RocksDB's buffers and files for records of about this many bytes.
  void SetBudget(uint64_t bytes);

  // Compacts if the files have passed the budget by a quarter. Writers call it
  // between writes, and so wait while that goes on.
  void KeepToBudget();

  // Reads every table, so that corrupt() is up to date.
  void CheckTables();

  // Whether RocksDB has found its own files damaged. It cannot compact past
  // such damage, so the only ways on are Replace() and Reset().
  bool corrupt() const { return corrupt_; }

  // Has `fill` write a new database, and then becomes that one. Reads go on
  // meanwhile. If this throws, call Reset().
  void Replace(const std::function<void(Database& fresh)>& fill);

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

  std::atomic<uint64_t> budget_ = UINT64_MAX;
  std::atomic<uint64_t> unmeasured_bytes_ = 0;  // Written since the last look.
  std::mutex budget_mutex_;                     // Guards the next.
  uint64_t compacted_bytes_ = 0;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_DATABASE_H_
