#include "cache/store.h"

#include <algorithm>
#include <random>
#include <vector>

#include "cache/codec.h"
#include "cache/decode.h"
#include "cache/error.h"
#include "cache/records.upb.h"
#include "cache/salvage.h"

namespace ingot::cache {
namespace {

uint64_t NewBlobId() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

// For upkeep that must not fail the call it is part of. Whatever stopped it,
// such as a full disk, the next write reports.
void Attempt(const std::function<void()>& upkeep) {
  try {
    upkeep();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

std::optional<std::string> Store::Download::Part(uint64_t index) const {
  try {
    if (index == blob_.chunks) return Decompress(last_frame_, kPartBytes);
    if (const auto frame = store_->database_.Get(ChunkKey(blob_.id, index))) {
      return Decompress(*frame, kPartBytes);
    }
    const std::optional<Download> current = store_->Peek(name_);
    if (current && current->blob_.id == blob_.id) store_->Discard(name_);
  } catch (const Damaged&) {
    store_->Discard(name_);
  }
  return std::nullopt;
}

std::optional<std::string> Store::Download::Whole() const {
  std::optional<std::string> whole = Part(0);
  for (uint64_t index = 1; whole && index <= blob_.chunks; ++index) {
    const std::optional<std::string> part = Part(index);
    if (!part) return std::nullopt;
    *whole += *part;
  }
  return whole;
}

Store::Upload::~Upload() {
  if (unfinished_bytes_ == 0) return;
  const std::scoped_lock lock(store_.write_mutex_);
  store_.unfinished_bytes_ -= unfinished_bytes_;
  Attempt([&] {
    store_.Change([&](Ledger& ledger) { ledger.DiscardUpload(usage_.blob); });
  });
}

void Store::Upload::Append(std::string_view bytes) {
  while (buffer_.size() + bytes.size() > kPartBytes) {
    const size_t room = kPartBytes - buffer_.size();
    std::string frame = Compress(buffer_.append(bytes.substr(0, room)));
    bytes.remove_prefix(room);
    buffer_.clear();
    if (usage_.blob.chunks == 0) usage_.blob.id = NewBlobId();

    store_.KeepToBudget();
    const std::scoped_lock lock(store_.write_mutex_);
    Charge(frame.size());
    if (store_.unfinished_bytes_ + frame.size() > store_.totals_.max_bytes) {
      throw Overloaded("the uploads under way fill the cache's size limit");
    }
    store_.unfinished_bytes_ += frame.size();
    unfinished_bytes_ += frame.size();
    store_.Change([&](Ledger& ledger) {
      ledger.AddChunk(usage_.blob, std::move(frame));
    });
    usage_.blob.chunks += 1;
  }
  buffer_ += bytes;
}

void Store::Upload::Commit(bool replace) {
  const proto::Arena arena;
  records_Entry* entry = records_Entry_new(arena);
  records_Entry_set_size(entry,
                         usage_.blob.chunks * kPartBytes + buffer_.size());
  records_Entry_set_blob(entry, usage_.blob.id);
  records_Entry_set_chunks(entry, usage_.blob.chunks);
  records_Entry_set_last_frame(entry, arena.Copy(Compress(buffer_)));
  std::string record = arena.Encode(records_Entry_serialize, entry);
  store_.KeepToBudget();
  const std::scoped_lock lock(store_.write_mutex_);
  Charge(RecordBytes(name_, record));
  store_.WritePending();
  store_.Change([&](Ledger& ledger) {
    if (!replace && ReadUsage(store_.database_, name_)) {
      ledger.DiscardUpload(usage_.blob);
      ledger.Touch(name_);
    } else {
      ledger.Insert(name_, std::move(record), usage_);
    }
  });
  usage_ = {};
  store_.unfinished_bytes_ -= std::exchange(unfinished_bytes_, 0);
  store_.EvictToLimit();
}

void Store::Upload::Charge(uint64_t bytes) {
  usage_.bytes += bytes;
  if (usage_.bytes > store_.totals_.max_bytes) {
    throw Error("an entry is larger than the cache's size limit");
  }
}

Store::Store(std::string path) : database_(std::move(path)) {
  Attempt([&] { totals_ = ReadTotals(database_); });
  Attempt([&] { Change([](Ledger& ledger) { ledger.DiscardAllUploads(); }); });
  database_.SetBudget(totals_.max_bytes);
}

Store::~Store() { Flush(); }

std::optional<Store::Download> Store::Find(std::string_view name) {
  std::optional<Download> download = Peek(name);
  if (download) Touch(name);
  return download;
}

std::optional<std::string> Store::Get(std::string_view name) {
  const std::optional<Download> download = Find(name);
  return download ? download->Whole() : std::nullopt;
}

void Store::Count(Counter counter, uint64_t amount) {
  const std::scoped_lock lock(pending_mutex_);
  pending_.counters[static_cast<size_t>(counter)] += amount;
}

void Store::Flush() {
  const std::scoped_lock lock(write_mutex_);
  Attempt([&] { WritePending(); });
}

Figures Store::Stats() {
  const uint64_t disk_bytes = database_.DiskBytes();
  const std::scoped_lock lock(write_mutex_, pending_mutex_);
  Totals totals = totals_;
  for (size_t i = 0; i < totals.counters.size(); ++i) {
    totals.counters[i] += pending_.counters[i];
  }
  return Describe(totals, disk_bytes);
}

void Store::SetMaxBytes(uint64_t max_bytes) {
  const std::scoped_lock lock(write_mutex_);
  WritePending();
  Change([&](Ledger& ledger) { ledger.totals().max_bytes = max_bytes; });
  database_.SetBudget(max_bytes);
  EvictToLimit();
}

uint64_t Store::MaxBytes() {
  const std::scoped_lock lock(write_mutex_);
  return totals_.max_bytes;
}

void Store::Compact() { database_.Compact(); }

Figures Store::Verify() {
  uint64_t intact = 0;
  uint64_t removed = 0;
  const auto read_all = [&] {
    intact = 0;
    for (std::string start;;) {
      const auto page = database_.Scan('u', start, 1024);
      if (page.empty()) return;
      for (const auto& record : page)
        ++(IsIntact(record.first) ? intact : removed);
      start = page.back().first + '\0';
    }
  };
  database_.CheckTables();
  try {
    if (database_.corrupt()) throw Damaged("a table is damaged");
    read_all();
  } catch (const Damaged&) {
    std::unique_lock lock(write_mutex_);
    Rebuild();
    lock.unlock();
    read_all();
  }
  const std::scoped_lock lock(write_mutex_);
  removed += std::exchange(lost_in_rebuilds_, 0);
  return {{"checked", intact + removed},
          {"removed", removed},
          {"rebuilt", std::exchange(rebuilds_, 0)}};
}

void Store::Clear() {
  const std::scoped_lock lock(write_mutex_);
  Reset();
}

std::optional<Store::Download> Store::Peek(std::string_view name) {
  try {
    const std::optional<std::string> record = database_.Get(EntryKey(name));
    if (!record) return std::nullopt;
    const proto::Arena arena;
    const auto* entry = Decode(records_Entry_parse, *record, arena);
    Download download;
    download.store_ = this;
    download.name_ = name;
    download.size_ = records_Entry_size(entry);
    download.blob_ = {.id = records_Entry_blob(entry),
                      .chunks = records_Entry_chunks(entry)};
    download.last_frame_ = proto::View(records_Entry_last_frame(entry));
    return download;
  } catch (const Damaged&) {
    Discard(name);
    return std::nullopt;
  }
}

bool Store::IsIntact(std::string_view name) {
  const bool was_listed = ReadUsage(database_, name).has_value();
  const std::optional<Download> download = Peek(name);
  if (!download) return !was_listed;
  for (uint64_t index = 0; index <= download->blob_.chunks; ++index) {
    if (!download->Part(index)) return false;
  }
  return true;
}

void Store::Discard(std::string_view name) {
  Count(Counter::kDamaged);
  const std::scoped_lock lock(write_mutex_);
  Attempt([&] { Change([&](Ledger& ledger) { ledger.Remove(name); }); });
}

void Store::Touch(std::string_view name) {
  const std::scoped_lock lock(pending_mutex_);
  pending_.last_use[std::string(name)] = pending_.clock++;
}

void Store::KeepToBudget() {
  Attempt([&] { database_.KeepToBudget(); });
}

void Store::Change(const std::function<void(Ledger&)>& change) {
  if (database_.corrupt()) Rebuild();
  try {
    Ledger ledger(database_);
    change(ledger);
    ledger.Commit();
    totals_ = ledger.totals();
  } catch (const Damaged&) {
    Rebuild();
    throw Error("the store was damaged, and has been repaired");
  }
}

void Store::WritePending() {
  std::vector<std::pair<uint64_t, std::string>> uses;
  Counters counters;
  {
    const std::scoped_lock lock(pending_mutex_);
    for (const auto& [name, when] : std::exchange(pending_.last_use, {})) {
      uses.emplace_back(when, name);
    }
    counters = pending_.counters;
  }
  if (uses.empty() && counters == Counters{}) return;
  std::ranges::sort(uses);
  Change([&](Ledger& ledger) {
    for (const auto& use : uses) ledger.Touch(use.second);
    for (size_t i = 0; i < counters.size(); ++i) {
      ledger.totals().counters[i] += counters[i];
    }
  });
  const std::scoped_lock lock(pending_mutex_);
  for (size_t i = 0; i < counters.size(); ++i) {
    pending_.counters[i] -= counters[i];
  }
}

void Store::EvictToLimit() {
  while (totals_.bytes > totals_.max_bytes) {
    Change([](Ledger& ledger) { ledger.EvictSome(); });
  }
}

void Store::Rebuild() {
  const Totals before = totals_;
  uint64_t lost = 0;
  try {
    database_.Replace([&](Database& fresh) {
      lost = CopyIntactEntries(database_, fresh);
      Ledger ledger(fresh);
      // The limit itself may have been lost, and the default be far too low.
      ledger.totals().max_bytes =
          before.entries > 0
              ? before.max_bytes
              : std::max(before.max_bytes, ledger.totals().bytes);
      ledger.totals().counters = before.counters;
      ledger.Commit();
    });
    totals_ = ReadTotals(database_);
  } catch (const Error&) {
    Reset();  // As when the disk has no room for the copy.
  }
  // That count misses entries whose names are lost, and has some evicted ones.
  if (before.entries > 0)
    lost = before.entries - std::min(before.entries, totals_.entries);
  rebuilds_ += 1;
  lost_in_rebuilds_ += lost;
  Count(Counter::kDamaged, std::max<uint64_t>(lost, 1));
}

void Store::Reset() {
  totals_ = {.max_bytes = totals_.max_bytes, .counters = totals_.counters};
  database_.Reset();
  Ledger ledger(database_);
  ledger.totals() = totals_;
  ledger.Commit();
}

}  // namespace ingot::cache
