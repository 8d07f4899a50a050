#include "cache/salvage.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "cache/decode.h"
#include "cache/error.h"
#include "cache/ledger.h"
#include "cache/records.upb.h"

namespace ingot::cache {
namespace {

uint64_t LastUse(Database& database, const std::string& name) {
  try {
    return ReadUsage(database, name).value_or(Usage{}).tick;
  } catch (const Damaged&) {
    return 0;
  }
}

// Throws Damaged, and leaves an unfinished upload if it does.
void CopyEntry(Database& from, Database& to, const std::string& name) {
  std::optional<std::string> record = from.Get(EntryKey(name));
  if (!record) return;  // Evicted.
  const proto::Arena arena;
  const auto* entry = Decode(records_Entry_parse, *record, arena);
  Usage usage{.bytes = RecordBytes(name, *record),
              .blob = {.id = records_Entry_blob(entry)}};
  for (; usage.blob.chunks < records_Entry_chunks(entry); ++usage.blob.chunks) {
    std::optional<std::string> frame =
        from.Get(ChunkKey(usage.blob.id, usage.blob.chunks));
    if (!frame) throw Damaged("an entry lacks a chunk");
    usage.bytes += frame->size();
    Ledger ledger(to);
    ledger.AddChunk(usage.blob, std::move(*frame));
    ledger.Commit();
  }
  Ledger ledger(to);
  ledger.Insert(name, std::move(*record), usage);
  ledger.Commit();
}

}  // namespace

uint64_t CopyIntactEntries(Database& damaged, Database& fresh) {
  // Both kinds of record have the name, and they are seldom in one block.
  std::set<std::string> names = damaged.SalvageKeys('e');
  names.merge(damaged.SalvageKeys('u'));
  std::vector<std::pair<uint64_t, const std::string*>> by_use;
  by_use.reserve(names.size());
  for (const std::string& name : names)
    by_use.emplace_back(LastUse(damaged, name), &name);
  std::ranges::stable_sort(by_use, {},
                           [](const auto& use) { return use.first; });

  uint64_t lost = 0;
  for (const auto& [tick, name] : by_use) {
    try {
      CopyEntry(damaged, fresh, *name);
    } catch (const Damaged&) {
      ++lost;
    }
  }
  Ledger ledger(fresh);
  ledger.DiscardAllUploads();
  ledger.Commit();
  return lost;
}

}  // namespace ingot::cache
