// Names to bytes: compressed, checksummed, and within a size limit.
#ifndef INGOT_CACHE_STORE_H_
#define INGOT_CACHE_STORE_H_

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "cache/database.h"
#include "cache/json.h"
#include "cache/ledger.h"

namespace ingot::cache {

// Entries are kept in parts of this size, so none has to fit in memory.
inline constexpr size_t kPartBytes = size_t{256} << 10;

// Calls may overlap. An entry appears whole or not at all, whenever the process
// dies. A damaged one reads as a miss and is removed. After damage to the
// bookkeeping or to RocksDB's files, the next write first copies the intact
// entries to a new database. Other failures throw Error.
class Store {
 public:
  // An entry being read.
  class Download {
   public:
    uint64_t size() const { return size_; }

    // The bytes from `index * kPartBytes` on. Nothing if the entry has been
    // evicted or replaced since it was found, or proves damaged.
    std::optional<std::string> Part(uint64_t index) const;
    std::optional<std::string> Whole() const;

   private:
    friend class Store;
    Store* store_ = nullptr;
    std::string name_;
    uint64_t size_ = 0;
    Blob blob_;
    std::string last_frame_;
  };

  // An entry being written. It leaves no trace unless it is committed.
  class Upload {
   public:
    Upload(Store& store, std::string name)
        : store_(store), name_(std::move(name)) {}
    Upload(const Upload&) = delete;
    Upload& operator=(const Upload&) = delete;
    ~Upload();

    // Throws Overloaded if the unfinished uploads together pass the limit.
    void Append(std::string_view bytes);

    // For a name that fixes its bytes: an entry that is there already stays,
    // so that its readers are not cut off.
    void CommitUnlessPresent() { Commit(false); }
    void CommitReplacing() { Commit(true); }

   private:
    void Commit(bool replace);
    void Charge(uint64_t bytes);

    Store& store_;
    const std::string name_;
    std::string buffer_;
    Usage usage_;
    uint64_t unfinished_bytes_ = 0;  // Its part of the store's.
  };

  explicit Store(std::string path);
  ~Store();

  // These count as a use of the entry.
  std::optional<Download> Find(std::string_view name);
  std::optional<std::string> Get(std::string_view name);

  void Count(Counter counter, uint64_t amount = 1);

  // Writes the uses and counts that reads have gathered in memory. Never
  // throws: they only guide eviction.
  void Flush();

  Figures Stats();

  // The limit is kept in the store. Evicts down to it.
  void SetMaxBytes(uint64_t max_bytes);
  uint64_t MaxBytes();

  void Compact();

  // Reads every entry. Returns how many were `checked`, how many were
  // `removed` because of damage, and how often the database was `rebuilt`. That
  // includes the rebuilds since the last call, such as one on opening.
  Figures Verify();

  // Removes every entry, and keeps the limit and the counters.
  void Clear();

 private:
  // What has happened since the last flush.
  struct Pending {
    std::unordered_map<std::string, uint64_t> last_use;
    uint64_t clock = 0;
    Counters counters = {};
  };

  std::optional<Download> Peek(std::string_view name);
  bool IsIntact(std::string_view name);
  void Discard(std::string_view name);
  void Touch(std::string_view name);
  void KeepToBudget();

  // These need `write_mutex_`.
  void Change(const std::function<void(Ledger&)>& change);
  void WritePending();
  void EvictToLimit();
  void Rebuild();
  void Reset();

  Database database_;

  std::mutex write_mutex_;  // Admits one Ledger, and guards the next four.
  Totals totals_;
  uint64_t unfinished_bytes_ = 0;
  uint64_t rebuilds_ = 0;
  uint64_t lost_in_rebuilds_ = 0;

  std::mutex pending_mutex_;
  Pending pending_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_STORE_H_
