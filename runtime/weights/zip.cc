#include "runtime/weights/zip.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime/weights/crc32.h"
#include "runtime/weights/cursor.h"

namespace ingot::internal {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr size_t kEndBytes = 22;
constexpr size_t kLocatorBytes = 20;
constexpr size_t kMaxCommentBytes = 0xffff;
constexpr uint16_t kZip64Extra = 1;
constexpr uint64_t kSeeZip64 = 0xffffffff;

struct DirectoryPlace {
  uint64_t entries = 0;
  uint64_t offset = 0;
};

std::optional<DirectoryPlace> FindDirectory(std::string_view file) {
  if (file.size() < kEndBytes) return std::nullopt;
  const size_t tail =
      file.size() - std::min(file.size(), kEndBytes + kMaxCommentBytes);
  const size_t found =
      file.substr(tail).rfind(kEnd, file.size() - tail - kEndBytes);
  if (found == std::string_view::npos) return std::nullopt;
  const size_t end = tail + found;

  DirectoryPlace place;
  Cursor locator(file, end - kLocatorBytes);
  if (locator.Take(4) != kEnd64Locator) {
    place.entries = Cursor(file, end + 10).Read<uint16_t>();
    place.offset = Cursor(file, end + 16).Read<uint32_t>();
    return place;
  }
  locator.Take(4);
  Cursor end64(file, locator.Read<uint64_t>());
  if (end64.Take(4) != kEnd64) return std::nullopt;
  end64.Take(28);
  place.entries = end64.Read<uint64_t>();
  end64.Take(8);
  place.offset = end64.Read<uint64_t>();
  if (!end64.ok()) return std::nullopt;
  return place;
}

std::string_view Zip64Field(std::string_view extras) {
  for (Cursor cursor(extras); !cursor.rest().empty();) {
    const auto id = cursor.Read<uint16_t>();
    const std::string_view field = cursor.Take(cursor.Read<uint16_t>());
    if (id == kZip64Extra) return field;
  }
  return {};
}

bool ReadEntry(std::string_view file, Cursor& entry, ZipDirectory* directory) {
  if (entry.Take(4) != kDirectoryEntry) return false;
  entry.Take(6);
  const auto method = entry.Read<uint16_t>();
  entry.Take(4);
  const auto crc = entry.Read<uint32_t>();
  uint64_t stored_size = entry.Read<uint32_t>();
  uint64_t full_size = entry.Read<uint32_t>();
  const auto name_bytes = entry.Read<uint16_t>();
  const auto extra_bytes = entry.Read<uint16_t>();
  const auto comment_bytes = entry.Read<uint16_t>();
  entry.Take(8);
  uint64_t offset = entry.Read<uint32_t>();
  const std::string_view name = entry.Take(name_bytes);
  Cursor wide(Zip64Field(entry.Take(extra_bytes)));
  entry.Take(comment_bytes);
  for (uint64_t* field : {&full_size, &stored_size, &offset}) {
    if (*field == kSeeZip64) *field = wide.Read<uint64_t>();
  }

  Cursor local(file, offset);
  if (local.Take(4) != kLocalHeader) return false;
  local.Take(22);
  const uint64_t local_name_bytes = local.Read<uint16_t>();
  local.Take(local_name_bytes + local.Read<uint16_t>());
  (*directory)[name] = {local.Take(stored_size), method != 0, crc};
  return entry.ok() && wide.ok() && local.ok();
}

}  // namespace

bool LooksLikeZip(std::string_view file) {
  return file.substr(0, 4) == kLocalHeader;
}

Result<ZipDirectory> ReadZipDirectory(std::string_view file) {
  const Status damaged(
      StatusCode::kCorrupt,
      "the checkpoint is truncated or damaged; download or save it again");
  const std::optional<DirectoryPlace> place = FindDirectory(file);
  if (!place) return damaged;
  ZipDirectory directory;
  Cursor entries(file, place->offset);
  for (uint64_t i = 0; i < place->entries; ++i) {
    if (!ReadEntry(file, entries, &directory)) return damaged;
  }
  return directory;
}

Status VerifyZip(std::string_view file) {
  const Result<ZipDirectory> directory = ReadZipDirectory(file);
  if (!directory.ok()) return directory.status();
  for (const auto& [name, member] : *directory) {
    // torch.serialization.set_crc32_options(False) writes zeros.
    if (member.compressed || member.crc == 0) continue;
    if (Crc32(member.bytes) == member.crc) continue;
    return {StatusCode::kCorrupt,
            "the checkpoint is damaged: the checksum of " + std::string(name) +
                " is wrong; download or save it again"};
  }
  return {};
}

}  // namespace ingot::internal
