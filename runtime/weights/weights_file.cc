#include "runtime/weights/weights_file.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>
#include <utility>

#include "runtime/weights/checkpoint.h"
#include "runtime/weights/json.h"
#include "runtime/weights/safetensors.h"
#include "runtime/weights/zip.h"

namespace ingot {
namespace {

using internal::Json;
using internal::Mapping;

bool StartsWith(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

// Without the byte-order mark and the space that an editor may have added.
std::string_view TrimText(std::string_view text) {
  if (StartsWith(text, "\xef\xbb\xbf")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

const char* ExplainUnknown(std::string_view file) {
  if (file.empty()) return "the file is empty; download or save it again";
  if (StartsWith(file, "version https://git-lfs")) {
    return "the file is only a Git LFS pointer; run `git lfs pull`";
  }
  if (StartsWith(file, "\x80")) {
    return "the file is a bare pickle, as PyTorch wrote before 1.6; convert it "
           "with torch.save(torch.load(path), 'weights.pt')";
  }
  if (StartsWith(file, "\xff\xfe") || StartsWith(file, "\xfe\xff")) {
    return "the file is UTF-16 text; save an index as UTF-8";
  }
  return "the file is not safetensors, a checkpoint from torch.save, or an "
         "index.json of shards";
}

}  // namespace

Status internal::ReadTensors(std::string_view file,
                             std::vector<TensorList>* lists) {
  if (LooksLikeSafetensors(file)) {
    return ReadSafetensors(file, &lists->emplace_back());
  }
  if (LooksLikeZip(file)) return ReadCheckpoint(file, lists);
  return {StatusCode::kCorrupt, ExplainUnknown(file)};
}

Result<WeightsFile> WeightsFile::Open(const std::vector<std::string>& paths,
                                      bool map) {
  WeightsFile weights;
  weights.map_ = map;
  for (const std::string& path : paths) {
    INGOT_RETURN_IF_ERROR(weights.Add(path, /*may_be_index=*/true));
  }
  weights.name_ = paths.empty() ? "no weights file" : paths.front();
  if (paths.size() > 1) weights.name_ += " and the other weights files";
  return weights;
}

std::vector<NamedView> WeightsFile::tensors() const {
  std::vector<NamedView> all;
  for (const Shard& shard : shards_) {
    const std::vector<NamedView>& top = shard.lists.front().tensors;
    all.insert(all.end(), top.begin(), top.end());
  }
  return all;
}

// NOLINTBEGIN(misc-no-recursion): a shard is never an index.
Status WeightsFile::Add(const std::string& path, bool may_be_index) {
  // A shard may be named both by the caller and by its index.
  std::array<char, PATH_MAX> real{};
  if (realpath(path.c_str(), real.data()) != nullptr &&
      !real_paths_.insert(real.data()).second) {
    return {};
  }
  Result<Mapping> mapping =
      map_ ? Mapping::OfFile(path) : Mapping::CopyOfFile(path);
  if (!mapping.ok()) return mapping.status();
  const std::string_view file = mapping->bytes();
  files_.push_back(std::move(*mapping));
  if (may_be_index && !internal::LooksLikeSafetensors(file) &&
      StartsWith(TrimText(file), "{")) {
    return AddShards(path, TrimText(file)).WithContext(path);
  }
  Shard& shard = shards_.emplace_back();
  shard.path = path;
  shard.is_checkpoint = internal::LooksLikeZip(file);
  if (shard.is_checkpoint && !map_) {
    INGOT_RETURN_IF_ERROR(internal::VerifyZip(file).WithContext(path));
  }
  return internal::ReadTensors(file, &shard.lists).WithContext(path);
}

Status WeightsFile::AddShards(const std::string& path, std::string_view index) {
  const std::optional<Json> json = Json::Parse(index);
  if (!json) return {StatusCode::kCorrupt, "the index is not valid JSON"};
  const Json* map = json->Find("weight_map");
  if (map == nullptr) {
    return {StatusCode::kCorrupt,
            "the file has no \"weight_map\", so it is not an index of shards"};
  }
  std::set<std::string> shards;
  for (const Json& shard : map->items) shards.insert(shard.text);
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  for (const std::string& shard : shards) {
    if (shard.empty() || shard.front() == '/' ||
        ("/" + shard).find("/../") != std::string::npos) {
      return {StatusCode::kCorrupt,
              "the shard '" + shard + "' is not in the index's folder"};
    }
    const Status status = Add(folder + shard, /*may_be_index=*/false);
    if (status.code() == StatusCode::kIo) {
      return {status.code(),
              status.message() + "; supply every shard with its index"};
    }
    INGOT_RETURN_IF_ERROR(status);
  }
  return {};
}
// NOLINTEND(misc-no-recursion)

}  // namespace ingot
