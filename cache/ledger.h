// The store's records, and the bookkeeping that keeps them consistent.
//
// Format 1. Numbers in keys are 8 bytes, big-endian. Values are the messages of
// records.proto, or Zstandard frames; Database seals each one.
//
//   'e' name      an Entry
//   'c' blob i    the compressed i-th chunk of an entry that has several parts
//   'p' blob      an unfinished Upload
//   'u' name      an entry's Usage
//   'o' tick      the name that was last used at that tick, as plain bytes
//   't'           the Totals
#ifndef INGOT_CACHE_LEDGER_H_
#define INGOT_CACHE_LEDGER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cache/database.h"
#include "cache/json.h"

namespace ingot::cache {

enum class Counter : uint8_t {
  kCompiled,
  kLocalHits,
  kRemoteHits,
  kRemoteUploads,
  kRemoteErrors,
  kEvictions,
  kDamaged,
  kProgramHits,
};
inline constexpr std::array kCounterNames = {
    "compiled",      "local_hits", "remote_hits", "remote_uploads",
    "remote_errors", "evictions",  "damaged",     "program_hits"};
using Counters = std::array<uint64_t, kCounterNames.size()>;

struct Totals {
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t max_bytes = uint64_t{10} << 30;
  uint64_t next_tick = 0;
  uint64_t oldest_tick = 0;  // Lets eviction skip RocksDB's tombstones.
  Counters counters = {};
};

// The figures that `ingot cache stats` prints.
Figures Describe(const Totals& totals, uint64_t disk_bytes);

// A run of chunks, under a random number that no other upload has.
struct Blob {
  uint64_t id = 0;
  uint64_t chunks = 0;
};

struct Usage {
  uint64_t tick = 0;
  uint64_t bytes = 0;  // What counts against the size limit.
  Blob blob = {};
};

// What an entry's record and bookkeeping count against the size limit.
uint64_t RecordBytes(std::string_view name, std::string_view record);

std::string EntryKey(std::string_view name);
std::string ChunkKey(uint64_t blob, uint64_t index);
std::optional<Usage> ReadUsage(Database& database, std::string_view name);
Totals ReadTotals(Database& database);

// One atomic change. Only one may exist at a time, and it does not see its own
// writes, so it may change each entry once.
class Ledger {
 public:
  explicit Ledger(Database& database)
      : database_(database), totals_(ReadTotals(database)) {}

  Totals& totals() { return totals_; }

  // Adds the next chunk to an upload.
  void AddChunk(const Blob& blob, std::string frame);
  void DiscardUpload(const Blob& blob);
  void DiscardAllUploads();

  // Adds or replaces an entry as the most recent, finishing its upload.
  void Insert(std::string_view name, std::string record, Usage usage);

  // These do nothing if there is no such entry.
  void Remove(std::string_view name);
  void Touch(std::string_view name);

  // Removes a bounded number of the least recently used entries, stopping when
  // the rest fits the limit.
  void EvictSome();

  void Commit();

 private:
  void RequireUpload(const Blob& blob);
  void DeleteChunks(const Blob& blob);
  void WriteUsage(std::string_view name, const Usage& usage);
  void WriteAsNewest(std::string_view name, Usage usage);

  Database& database_;
  Totals totals_;
  Database::Changes changes_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_LEDGER_H_
