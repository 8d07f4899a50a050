#include "cache/ledger.h"

#include <limits>
#include <utility>

#include "cache/error.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

constexpr int kFirstCounterField = 16;

std::string UploadKey(uint64_t blob) { return 'p' + ToBigEndian(blob); }
std::string UsageKey(std::string_view name) { return 'u' + std::string(name); }
std::string OrderKey(uint64_t tick) { return 'o' + ToBigEndian(tick); }

std::string EncodeTotals(const Totals& totals) {
  MessageWriter message;
  message.Int(1, totals.entries)
      .Int(2, totals.bytes)
      .Int(3, totals.max_bytes)
      .Int(4, totals.next_tick)
      .Int(5, totals.oldest_tick);
  int field = kFirstCounterField;
  for (const uint64_t count : totals.counters) message.Int(field++, count);
  return message.Take();
}

}  // namespace

Figures Describe(const Totals& totals, uint64_t disk_bytes) {
  Figures figures = {{"entries", totals.entries},
                     {"bytes", totals.bytes},
                     {"max_bytes", totals.max_bytes},
                     {"disk_bytes", disk_bytes}};
  for (size_t i = 0; i < kCounterNames.size(); ++i) {
    figures.emplace_back(kCounterNames[i], totals.counters[i]);
  }
  return figures;
}

std::string EntryKey(std::string_view name) { return 'e' + std::string(name); }

std::string ChunkKey(uint64_t blob, uint64_t index) {
  return 'c' + ToBigEndian(blob) + ToBigEndian(index);
}

std::optional<Usage> ReadUsage(Database& database, std::string_view name) {
  const std::optional<std::string> record = database.Get(UsageKey(name));
  if (!record) return std::nullopt;
  const MessageReader message(*record);
  return Usage{.tick = message.Int(1),
               .bytes = message.Int(2),
               .blob = {.id = message.Int(3), .chunks = message.Int(4)},
               .shared_with = message.Int(5)};
}

Totals ReadTotals(Database& database) {
  const std::optional<std::string> record = database.Get("t");
  if (!record) return {};
  const MessageReader message(*record);
  Totals totals{.entries = message.Int(1),
                .bytes = message.Int(2),
                .max_bytes = message.Int(3),
                .next_tick = message.Int(4),
                .oldest_tick = message.Int(5)};
  int field = kFirstCounterField;
  for (uint64_t& count : totals.counters) count = message.Int(field++);
  return totals;
}

void Ledger::AddChunk(const Blob& blob, std::string frame) {
  RequireUpload(blob);
  changes_.emplace_back(ChunkKey(blob.id, blob.chunks), std::move(frame));
  changes_.emplace_back(UploadKey(blob.id),
                        MessageWriter().Int(1, blob.chunks + 1).Take());
}

void Ledger::DiscardUpload(const Blob& blob) {
  DeleteChunks(blob);
  changes_.emplace_back(UploadKey(blob.id), std::nullopt);
}

void Ledger::DiscardAllUploads() {
  for (const auto& [id, record] :
       database_.Scan('p', "", std::numeric_limits<size_t>::max())) {
    DiscardUpload(
        {.id = FromBigEndian(id), .chunks = MessageReader(record).Int(1)});
  }
}

void Ledger::Insert(std::string_view name, std::string record, Usage usage) {
  RequireUpload(usage.blob);
  Remove(name);
  if (usage.blob.chunks > 0) {
    changes_.emplace_back(UploadKey(usage.blob.id), std::nullopt);
  }
  changes_.emplace_back(EntryKey(name), std::move(record));
  WriteAsNewest(name, usage);
  totals_.entries += 1;
  totals_.bytes += usage.bytes;
}

void Ledger::Remove(std::string_view name) {
  changes_.emplace_back(EntryKey(name), std::nullopt);
  const std::optional<Usage> usage = ReadUsage(database_, name);
  if (!usage) return;
  DeleteChunks(usage->blob);
  changes_.emplace_back(UsageKey(name), std::nullopt);
  changes_.emplace_back(OrderKey(usage->tick), std::nullopt);
  totals_.entries -= 1;
  totals_.bytes -= usage->bytes;
}

void Ledger::Touch(std::string_view name) {
  if (const std::optional<Usage> usage = ReadUsage(database_, name)) {
    changes_.emplace_back(OrderKey(usage->tick), std::nullopt);
    WriteAsNewest(name, *usage);
  }
}

void Ledger::MarkShared(std::string_view name, uint64_t remote) {
  if (std::optional<Usage> usage = ReadUsage(database_, name)) {
    usage->shared_with = remote;
    WriteUsage(name, *usage);
  }
}

void Ledger::EvictSome() {
  constexpr size_t kMostAtOnce = 16;
  const uint64_t entries_before = totals_.entries;
  for (const auto& [tick, name] :
       database_.Scan('o', ToBigEndian(totals_.oldest_tick), kMostAtOnce)) {
    if (totals_.bytes <= totals_.max_bytes) break;
    Remove(name);
    totals_.oldest_tick = FromBigEndian(tick) + 1;
    totals_.counters[static_cast<size_t>(Counter::kEvictions)] += 1;
  }
  if (totals_.bytes > totals_.max_bytes && totals_.entries == entries_before) {
    throw Damaged("the store's totals do not match its entries");
  }
}

void Ledger::Commit() {
  changes_.emplace_back("t", EncodeTotals(totals_));
  database_.Write(std::exchange(changes_, {}));
}

void Ledger::RequireUpload(const Blob& blob) {
  if (blob.chunks > 0 && !database_.Get(UploadKey(blob.id))) {
    throw Error("the store was cleared during the upload");
  }
}

void Ledger::DeleteChunks(const Blob& blob) {
  for (uint64_t index = 0; index < blob.chunks; ++index) {
    changes_.emplace_back(ChunkKey(blob.id, index), std::nullopt);
  }
}

void Ledger::WriteUsage(std::string_view name, const Usage& usage) {
  changes_.emplace_back(UsageKey(name), MessageWriter()
                                            .Int(1, usage.tick)
                                            .Int(2, usage.bytes)
                                            .Int(3, usage.blob.id)
                                            .Int(4, usage.blob.chunks)
                                            .Int(5, usage.shared_with)
                                            .Take());
}

void Ledger::WriteAsNewest(std::string_view name, Usage usage) {
  usage.tick = totals_.next_tick++;
  WriteUsage(name, usage);
  changes_.emplace_back(OrderKey(usage.tick), name);
}

}  // namespace ingot::cache
