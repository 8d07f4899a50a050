#include "runtime/weights/state_dicts.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "runtime/weights/json.h"

namespace ingot::internal {
namespace {

std::string KeyOf(const TensorList& list) {
  std::string key = kTopKey;
  for (const std::string& name : list.keys) key = JoinKeys(key, name);
  return key;
}

std::string ReaderOf(const WeightsFile::Shard& shard, const TensorList& list) {
  const std::string path = QuoteJson(shard.path);
  if (!shard.is_checkpoint) return "safetensors.torch.load_file(" + path + ")";
  if (list.keys.empty()) return "torch.load(" + path + ")";
  std::string reader = "torch.load(" + path + ", weights_only=False)";
  for (const std::string& key : list.keys) reader += "[" + QuoteJson(key) + "]";
  return reader;
}

void Add(const TensorList& list, StateDict* dict) {
  for (const auto& [name, view] : list.tensors) {
    if (!dict->members.emplace(name, Member{&view, nullptr}).second) {
      dict->repeated = name;
    }
  }
  for (const UnreadableTensor& value : list.unreadable) {
    dict->members.emplace(value.name, Member{nullptr, &value});
  }
}

}  // namespace

std::vector<StateDict> StateDictsOf(const WeightsFile& files) {
  std::vector<StateDict> dicts;
  std::set<std::string> keys;
  for (const WeightsFile::Shard& shard : files.shards()) {
    for (const TensorList& list : shard.lists) {
      if (keys.insert(KeyOf(list)).second)
        dicts.emplace_back().key = KeyOf(list);
    }
  }
  for (const WeightsFile::Shard& shard : files.shards()) {
    std::map<std::string, const TensorList*> by_key;
    for (const TensorList& list : shard.lists) by_key[KeyOf(list)] = &list;
    const TensorList& largest = *std::max_element(
        shard.lists.begin(), shard.lists.end(),
        [](auto& a, auto& b) { return a.tensors.size() < b.tensors.size(); });
    for (StateDict& dict : dicts) {
      const auto found = by_key.find(dict.key);
      const TensorList& list = found == by_key.end() ? largest : *found->second;
      Add(list, &dict);
      if (files.shards().size() == 1) dict.reader = ReaderOf(shard, list);
    }
  }
  if (dicts.empty()) dicts.emplace_back().key = kTopKey;
  return dicts;
}

StateDict PartOf(const StateDict& dict, const std::string& key) {
  StateDict part{JoinKeys(dict.key, key), {}, dict.repeated, ""};
  const std::string prefix = key + ".";
  for (const auto& [name, member] : dict.members) {
    if (name.substr(0, prefix.size()) != prefix) continue;
    part.members.emplace(name.substr(prefix.size()), member);
  }
  return part;
}

std::string JoinKeys(const std::string& outer, const std::string& name) {
  return outer == kTopKey ? name : outer + "." + name;
}

}  // namespace ingot::internal
