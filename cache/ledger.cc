#include "cache/ledger.h"

#include <limits>
#include <utility>

#include "cache/decode.h"
#include "cache/error.h"
#include "cache/records.upb.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

using proto::Arena;

struct CounterField {
  uint64_t (*get)(const records_Totals*);
  void (*set)(records_Totals*, uint64_t);
};

// By Counter.
constexpr std::array kCounterFields = {
    CounterField{records_Totals_compiled, records_Totals_set_compiled},
    CounterField{records_Totals_local_hits, records_Totals_set_local_hits},
    CounterField{records_Totals_remote_hits, records_Totals_set_remote_hits},
    CounterField{records_Totals_remote_uploads,
                 records_Totals_set_remote_uploads},
    CounterField{records_Totals_remote_errors,
                 records_Totals_set_remote_errors},
    CounterField{records_Totals_evictions, records_Totals_set_evictions},
    CounterField{records_Totals_damaged, records_Totals_set_damaged},
    CounterField{records_Totals_program_hits, records_Totals_set_program_hits}};
static_assert(kCounterFields.size() == kCounterNames.size());

std::string UploadKey(uint64_t blob) { return 'p' + ToBigEndian(blob); }
std::string UsageKey(std::string_view name) { return 'u' + std::string(name); }
std::string OrderKey(uint64_t tick) { return 'o' + ToBigEndian(tick); }

std::string EncodeTotals(const Totals& totals) {
  const Arena arena;
  records_Totals* message = records_Totals_new(arena);
  records_Totals_set_entries(message, totals.entries);
  records_Totals_set_bytes(message, totals.bytes);
  records_Totals_set_max_bytes(message, totals.max_bytes);
  records_Totals_set_next_tick(message, totals.next_tick);
  records_Totals_set_oldest_tick(message, totals.oldest_tick);
  for (size_t i = 0; i < kCounterFields.size(); ++i) {
    kCounterFields[i].set(message, totals.counters[i]);
  }
  return arena.Encode(records_Totals_serialize, message);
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

uint64_t RecordBytes(std::string_view name, std::string_view record) {
  // Roughly what the bookkeeping takes on disk, beside the names.
  constexpr uint64_t kOverheadBytes = 96;
  return record.size() + 3 * name.size() + kOverheadBytes;
}

std::string EntryKey(std::string_view name) { return 'e' + std::string(name); }

std::string ChunkKey(uint64_t blob, uint64_t index) {
  return 'c' + ToBigEndian(blob) + ToBigEndian(index);
}

std::optional<Usage> ReadUsage(Database& database, std::string_view name) {
  const std::optional<std::string> record = database.Get(UsageKey(name));
  if (!record) return std::nullopt;
  const Arena arena;
  const auto* message = Decode(records_Usage_parse, *record, arena);
  return Usage{.tick = records_Usage_tick(message),
               .bytes = records_Usage_bytes(message),
               .blob = {.id = records_Usage_blob(message),
                        .chunks = records_Usage_chunks(message)}};
}

Totals ReadTotals(Database& database) {
  const std::optional<std::string> record = database.Get("t");
  if (!record) return {};
  const Arena arena;
  const auto* message = Decode(records_Totals_parse, *record, arena);
  Totals totals{.entries = records_Totals_entries(message),
                .bytes = records_Totals_bytes(message),
                .max_bytes = records_Totals_max_bytes(message),
                .next_tick = records_Totals_next_tick(message),
                .oldest_tick = records_Totals_oldest_tick(message)};
  for (size_t i = 0; i < kCounterFields.size(); ++i) {
    totals.counters[i] = kCounterFields[i].get(message);
  }
  return totals;
}

void Ledger::AddChunk(const Blob& blob, std::string frame) {
  RequireUpload(blob);
  changes_.emplace_back(ChunkKey(blob.id, blob.chunks), std::move(frame));
  const Arena arena;
  records_Upload* upload = records_Upload_new(arena);
  records_Upload_set_chunks(upload, blob.chunks + 1);
  changes_.emplace_back(UploadKey(blob.id),
                        arena.Encode(records_Upload_serialize, upload));
}

void Ledger::DiscardUpload(const Blob& blob) {
  DeleteChunks(blob);
  changes_.emplace_back(UploadKey(blob.id), std::nullopt);
}

void Ledger::DiscardAllUploads() {
  for (const auto& [id, record] :
       database_.Scan('p', "", std::numeric_limits<size_t>::max())) {
    const Arena arena;
    const auto* upload = Decode(records_Upload_parse, record, arena);
    DiscardUpload(
        {.id = FromBigEndian(id), .chunks = records_Upload_chunks(upload)});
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
  const Arena arena;
  records_Usage* message = records_Usage_new(arena);
  records_Usage_set_tick(message, usage.tick);
  records_Usage_set_bytes(message, usage.bytes);
  records_Usage_set_blob(message, usage.blob.id);
  records_Usage_set_chunks(message, usage.blob.chunks);
  changes_.emplace_back(UsageKey(name),
                        arena.Encode(records_Usage_serialize, message));
}

void Ledger::WriteAsNewest(std::string_view name, Usage usage) {
  usage.tick = totals_.next_tick++;
  WriteUsage(name, usage);
  changes_.emplace_back(OrderKey(usage.tick), name);
}

}  // namespace ingot::cache
