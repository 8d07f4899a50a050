#include "cache/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>

#include <filesystem>
#include <mutex>

#include "cache/codec.h"
#include "cache/error.h"

namespace ingot::cache {
namespace {

// Reopening replays the log, which is too dear to do for every failed write.
constexpr std::chrono::seconds kReopenInterval(1);

// RocksDB's own log would grow outside the size limit.
class SilentLogger : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options MakeOptions() {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 6;  // Fixed, so older releases read what newer write.
  table.block_cache = rocksdb::NewLRUCache(size_t{64} << 20);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.create_if_missing = true;
  options.compression = rocksdb::kNoCompression;  // Values arrive compressed.
  options.write_buffer_size = size_t{32} << 20;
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

}  // namespace

Database::Database(std::string path) : path_(std::move(path)) { Open(); }

Database::~Database() = default;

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

void Database::CheckTables() {
  const std::shared_lock lock(mutex_);
  if (IsDamage(Handle().VerifyChecksum())) corrupt_ = true;
}

void Database::Reset() {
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
  const rocksdb::Options options = MakeOptions();
  rocksdb::Status status = rocksdb::DB::Open(options, path_, &db_);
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
    std::filesystem::remove(file.path(), ignored);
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
