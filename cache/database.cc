#include "cache/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <filesystem>

#include "cache/codec.h"
#include "cache/error.h"

namespace ingot::cache {
namespace {

// Reopening replays the log, which is too dear to do for every failed write.
constexpr std::chrono::seconds kReopenInterval(1);

// Where Replace() works, and where RocksDB's repair puts what it cannot use.
constexpr const char* kDraftFolder = "/draft";
constexpr const char* kLostFolder = "/lost";

// The log, each table and each level's backlog are multiples of this, and all
// of them hold deleted records. RocksDB's defaults suit only a large store.
uint64_t BufferBytes(uint64_t budget) {
  return std::clamp(budget / 16, uint64_t{1} << 20, uint64_t{32} << 20);
}

uint64_t CompactionBytes(uint64_t budget) {
  return std::clamp(budget / 4, uint64_t{4} << 20, uint64_t{1600} << 20);
}

// RocksDB's own log would grow outside the size limit.
class SilentLogger : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options MakeOptions(uint64_t budget) {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 6;  // Fixed, so older releases read what newer write.
  table.block_cache = rocksdb::NewLRUCache(size_t{64} << 20);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.create_if_missing = true;
  options.compression = rocksdb::kNoCompression;  // Values arrive compressed.
  options.write_buffer_size = BufferBytes(budget);
  // A buffer counts as full when it has no room for another block.
  options.arena_block_size = BufferBytes(budget) / 32;
  options.target_file_size_base = 2 * BufferBytes(budget);
  options.max_bytes_for_level_base = 8 * BufferBytes(budget);
  // A compaction keeps its inputs until its outputs are whole.
  options.max_compaction_bytes = CompactionBytes(budget);
  options.max_manifest_file_size = size_t{256} << 10;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.allow_fallocate = false;
  options.max_file_opening_threads = 2;
  options.db_host_id = "";
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  return options;
}

// Anything but trouble with the disk: a flipped byte can also pass for a
// missing file or an unknown option.
bool IsDamage(const rocksdb::Status& status) {
  return !status.ok() && (!status.IsIOError() || status.IsPathNotFound());
}

// An iterator stops at a damaged block, so this comes from both ends.
void CollectKeys(const std::function<rocksdb::Iterator*()>& iterate,
                 char prefix, std::set<std::string>& keys) {
  const std::string start(1, prefix);
  std::unique_ptr<rocksdb::Iterator> at(iterate());
  for (at->Seek(start); at->Valid() && at->key().starts_with(start);
       at->Next()) {
    keys.emplace(at->key().ToStringView().substr(1));
  }
  if (at->status().ok()) return;
  at.reset(iterate());
  for (at->SeekForPrev(start + std::string(256, '\xff'));
       at->Valid() && at->key().starts_with(start); at->Prev()) {
    keys.emplace(at->key().ToStringView().substr(1));
  }
}

void RemoveFolder(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace

Database::Database(std::string path) : path_(std::move(path)) {
  RemoveFolder(path_ + kDraftFolder);
  Open();
}

// Damage to a table costs one block, but to the log all that follows it.
Database::~Database() {
  if (db_ && !write_failed_ && !corrupt_) db_->Flush({}).PermitUncheckedError();
}

std::optional<std::string> Database::Get(std::string_view key) {
  const std::shared_lock lock(mutex_);
  std::string sealed;
  const rocksdb::Status status = Handle().Get({}, key, &sealed);
  if (status.IsNotFound()) return std::nullopt;
  Check(status);
  return Unseal(key, std::move(sealed));
}

std::vector<std::pair<std::string, std::string>> Database::Scan(
    char prefix, std::string_view start, size_t limit) {
  const std::shared_lock lock(mutex_);
  const char next_prefix = static_cast<char>(prefix + 1);
  const rocksdb::Slice end(&next_prefix, 1);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &end;
  const std::unique_ptr<rocksdb::Iterator> at(Handle().NewIterator(options));
  std::vector<std::pair<std::string, std::string>> records;
  for (at->Seek(prefix + std::string(start));
       at->Valid() && records.size() < limit; at->Next()) {
    const std::string_view key = at->key().ToStringView();
    records.emplace_back(key.substr(1), Unseal(key, at->value().ToString()));
  }
  Check(at->status());
  return records;
}

// Each table by itself: in the merged view, one damaged block can hide the keys
// of all the other tables.
std::set<std::string> Database::SalvageKeys(char prefix) {
  const std::shared_lock lock(mutex_);
  rocksdb::DB& db = Handle();
  std::set<std::string> keys;
  db.PauseBackgroundWork().PermitUncheckedError();  // Or keys could move away.
  rocksdb::ReadOptions in_memory;
  in_memory.read_tier = rocksdb::kMemtableTier;
  CollectKeys([&] { return db.NewIterator(in_memory); }, prefix, keys);
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(path_, ignored)) {
    if (file.path().extension() != ".sst") continue;
    rocksdb::SstFileReader table(MakeOptions(budget_));
    if (!table.Open(file.path()).ok()) continue;
    CollectKeys([&] { return table.NewIterator({}); }, prefix, keys);
  }
  db.ContinueBackgroundWork().PermitUncheckedError();
  return keys;
}

void Database::Write(const Changes& changes) {
  rocksdb::WriteBatch batch;
  for (const auto& [key, value] : changes) {
    Check(value ? batch.Put(key, Seal(key, *value)) : batch.Delete(key));
  }
  if (write_failed_) {
    const std::scoped_lock lock(mutex_);
    if (write_failed_ && Clock::now() - opened_at_ > kReopenInterval) Open();
  }
  const std::shared_lock lock(mutex_);
  const rocksdb::Status status = Handle().Write({}, &batch);
  unmeasured_bytes_ += batch.GetDataSize();
  if (!status.ok()) write_failed_ = true;
  if (status.IsNoSpace() || status.IsNotSupported()) {
    throw Error("cannot write to the store: its disk is full or read-only");
  }
  Check(status);
}

void Database::Compact() {
  const std::shared_lock lock(mutex_);
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction =
      rocksdb::BottommostLevelCompaction::kForceOptimized;
  Check(Handle().CompactRange(options, nullptr, nullptr));
}

void Database::SetBudget(uint64_t bytes) {
  const uint64_t before = budget_.exchange(bytes);
  {
    const std::scoped_lock lock(budget_mutex_);
    compacted_bytes_ = 0;
  }
  if (CompactionBytes(bytes) == CompactionBytes(before)) return;
  const rocksdb::Options options = MakeOptions(bytes);
  const std::shared_lock lock(mutex_);
  // It fails on a store that cannot be written. Open() applies them again.
  Handle()
      .SetOptions(
          {{"write_buffer_size", std::to_string(options.write_buffer_size)},
           {"arena_block_size", std::to_string(options.arena_block_size)},
           {"target_file_size_base",
            std::to_string(options.target_file_size_base)},
           {"max_bytes_for_level_base",
            std::to_string(options.max_bytes_for_level_base)},
           {"max_compaction_bytes",
            std::to_string(options.max_compaction_bytes)}})
      .PermitUncheckedError();
}

void Database::KeepToBudget() {
  const uint64_t budget = budget_;
  if (unmeasured_bytes_ < BufferBytes(budget)) return;
  const std::scoped_lock lock(budget_mutex_);
  if (unmeasured_bytes_ < BufferBytes(budget)) return;
  // Unfinished uploads come on top of the budget, and no compaction frees them.
  const uint64_t slack = std::max(budget / 4, 2 * BufferBytes(budget));
  if (DiskBytes() > std::max(budget, compacted_bytes_) + slack) {
    Compact();
    compacted_bytes_ = DiskBytes();
  }
  unmeasured_bytes_ = 0;
}

void Database::CheckTables() {
  const std::shared_lock lock(mutex_);
  if (IsDamage(Handle().VerifyChecksum())) corrupt_ = true;
}

void Database::Replace(const std::function<void(Database&)>& fill) {
  const std::string draft = path_ + kDraftFolder;
  fill(*std::make_unique<Database>(draft));

  const std::scoped_lock lock(mutex_);
  DeleteFiles();
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(draft, ignored)) {
    const std::string name = file.path().filename();
    if (name != "CURRENT")
      std::filesystem::rename(file, path_ + "/" + name, ignored);
  }
  // Last, as it names the others.
  std::filesystem::rename(draft + "/CURRENT", path_ + "/CURRENT", ignored);
  RemoveFolder(draft);
  Open();
}

void Database::Reset() {
  RemoveFolder(path_ + kDraftFolder);
  const std::scoped_lock lock(mutex_);
  DeleteFiles();
  Open();
}

uint64_t Database::DiskBytes() const {
  uint64_t total = 0;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(path_, error)) {
    const uint64_t size = file.file_size(error);
    if (!error) total += size;
  }
  return total;
}

void Database::Open() {
  db_.reset();
  opened_at_ = Clock::now();
  const rocksdb::Options options = MakeOptions(budget_);
  rocksdb::Status status = rocksdb::DB::Open(options, path_, &db_);
  if (IsDamage(status)) {
    if (rocksdb::RepairDB(path_, options).ok()) {
      status = rocksdb::DB::Open(options, path_, &db_);
    }
    RemoveFolder(path_ + kLostFolder);
    corrupt_ = true;  // Records are missing, and deleted ones may be back.
  }
  if (IsDamage(status)) {
    DeleteFiles();
    status = rocksdb::DB::Open(options, path_, &db_);
  }
  write_failed_ = !status.ok();
  if (!status.ok() &&
      !rocksdb::DB::OpenForReadOnly(options, path_, &db_).ok()) {
    throw Error("cannot open the store: " + status.ToString());
  }
}

void Database::DeleteFiles() {
  db_.reset();
  corrupt_ = false;
  write_failed_ = true;
  // First, so that a crash half-way leaves no index of missing files.
  std::error_code ignored;
  std::filesystem::remove(path_ + "/CURRENT", ignored);
  for (const auto& file : std::filesystem::directory_iterator(path_, ignored)) {
    if (file.is_regular_file(ignored)) std::filesystem::remove(file, ignored);
  }
}

rocksdb::DB& Database::Handle() {
  if (!db_) throw Error("the store is not open");
  return *db_;
}

void Database::Check(const rocksdb::Status& status) {
  if (status.ok()) return;
  if (!status.IsCorruption()) {
    throw Error("the store failed: " + status.ToString());
  }
  corrupt_ = true;
  throw Damaged("the store's files are damaged");
}

}  // namespace ingot::cache
