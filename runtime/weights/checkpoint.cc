#include "runtime/weights/checkpoint.h"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/strided.h"
#include "runtime/weights/pickle.h"
#include "runtime/weights/zip.h"

namespace ingot::internal {
namespace {

using Kind = PickleObject::Kind;

constexpr std::string_view kUtils = "torch._utils";
constexpr std::string_view kPickleName = "/data.pkl";

// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kStorageTypes = {
    "FloatStorage", "DoubleStorage", "HalfStorage",  "BFloat16Storage",
    "LongStorage",  "IntStorage",    "ShortStorage", "CharStorage",
    "ByteStorage",  "BoolStorage"};

Status Refused(const std::string& detail) {
  return {StatusCode::kCorrupt,
          detail + "; save just model.state_dict() with torch.save"};
}

// Nothing is ever called, so this list guards the meaning, not the process: any
// other class might stand for different numbers than its raw storage holds.
bool IsPlainData(const PickleObject& global) {
  const std::string_view name = global.text;
  if (global.module == "torch") return true;  // Storage types, dtypes, Size.
  if (global.module == kUtils) {
    return name == "_rebuild_tensor_v2" || name == "_rebuild_tensor_v3" ||
           name == "_rebuild_parameter" ||
           name == "_rebuild_parameter_with_state";
  }
  return global.IsGlobal("collections", "OrderedDict") ||
         global.IsGlobal("collections", "Counter") ||
         global.IsGlobal("torch.storage", "UntypedStorage") ||
         global.IsGlobal("_codecs", "encode") ||
         global.IsGlobal("__builtin__", "set");
}

// The call that rebuilds a tensor or a parameter's data, or null.
const PickleObject* AsTensor(const PickleObject* object) {
  const auto calls = [&](std::string_view prefix) {
    return object->kind == Kind::kCall && object->items[0]->module == kUtils &&
           object->items[0]->text.substr(0, prefix.size()) == prefix &&
           !object->items[1]->items.empty();
  };
  if (calls("_rebuild_parameter")) object = object->items[1]->items[0];
  return calls("_rebuild_tensor") ? object : nullptr;
}

using Members = std::vector<std::pair<std::string, const PickleObject*>>;

Members NamedMembers(const PickleObject& dict) {
  Members members;
  if (dict.kind != Kind::kDict) return members;
  for (size_t i = 0; i < dict.items.size(); i += 2) {
    if (dict.items[i]->kind != Kind::kString) continue;
    members.emplace_back(dict.items[i]->text, dict.items[i + 1]);
  }
  return members;
}

bool HoldsTensors(const PickleObject& dict) {
  const Members members = NamedMembers(dict);
  return std::any_of(members.begin(), members.end(), [](const auto& member) {
    return AsTensor(member.second) != nullptr;
  });
}

// Training checkpoints keep the state dict beside the optimizer's and the
// epoch.
Result<const PickleObject*> FindStateDict(const PickleObject& top) {
  if (top.kind != Kind::kDict) return Refused("the checkpoint is not a dict");
  Members nested;
  for (const auto& member : NamedMembers(top)) {
    // A module's extra state is a part of its state dict.
    if (member.first.find("_extra_state") != std::string::npos) return &top;
    if (HoldsTensors(*member.second)) nested.push_back(member);
    if (nested.size() > 1) {
      return Refused("the checkpoint holds several state dicts, such as '" +
                     nested[0].first + "' and '" + nested[1].first + "'");
    }
  }
  return nested.empty() ? &top : nested.front().second;
}

std::optional<Shape> Naturals(const PickleObject& tuple) {
  std::vector<int64_t> numbers;
  for (const PickleObject* item : tuple.items) {
    if (item->kind != Kind::kInteger || item->integer < 0) return std::nullopt;
    numbers.push_back(item->integer);
  }
  if (tuple.kind != Kind::kSequence) return std::nullopt;
  return Shape(numbers);
}

class Archive {
 public:
  explicit Archive(const ZipDirectory& directory) : directory_(directory) {
    for (const auto& [name, member] : directory) {
      const size_t slash = name.find('/');
      if (slash != std::string_view::npos &&
          name.substr(slash) == kPickleName) {
        folder_ = name.substr(0, slash);
      }
    }
  }

  Result<std::string_view> Member(const std::string& name) const {
    const auto found = directory_.find(folder_ + name);
    if (found == directory_.end()) {
      return Refused("the archive is not a whole checkpoint: it lacks " +
                     name.substr(1));
    }
    if (found->second.compressed) {
      return Refused("the checkpoint was compressed after it was saved");
    }
    return found->second.bytes;
  }

  // `call` has the arguments (storage, offset, size, stride, requires_grad,
  // hooks, ...), and the storage's id is ("storage", type, key, device, count).
  Status ReadTensor(const std::string& name, const PickleObject& call,
                    TensorList* list) const {
    const Status malformed = Refused("the tensor '" + name + "' is malformed");
    const auto& arguments = call.items[1]->items;
    if (arguments.size() < 6 || arguments[0]->kind != Kind::kPersistent ||
        arguments[0]->items[0]->items.size() != 5) {
      return malformed;
    }
    const auto& id = arguments[0]->items[0]->items;
    const auto* type =
        std::find(kStorageTypes.begin(), kStorageTypes.end(), id[1]->text);
    if (type == kStorageTypes.end() || arguments.size() > 6) {
      // The seventh is a newer dtype, or else flags such as a lazy negation.
      const std::string_view what =
          arguments.size() > 6 ? arguments[6]->text : id[1]->text;
      list->unreadable.push_back(
          {name, std::string(what.empty() ? "a lazy view" : what)});
      return {};
    }
    const Result<std::string_view> storage =
        Member("/data/" + std::string(id[2]->text));
    if (!storage.ok()) return storage.status();

    const auto dtype = static_cast<DType>(type - kStorageTypes.begin());
    const std::optional<Shape> shape = Naturals(*arguments[2]);
    const auto width = static_cast<size_t>(DTypeBytes(dtype));
    const auto offset = static_cast<size_t>(arguments[1]->integer);
    if (!shape || arguments[1]->kind != Kind::kInteger) return malformed;
    const size_t start = std::min(offset, storage->size() / width) * width;
    AnyView view(dtype, storage->data() + start, *shape);
    if (const auto strides = Naturals(*arguments[3])) view.strides = *strides;
    Footprint footprint;
    if (!view.strides || !Measure(view, &footprint).ok() ||
        footprint.range.end - footprint.range.begin > storage->size() - start) {
      return malformed;
    }
    list->tensors.push_back({name, view});
    return {};
  }

 private:
  const ZipDirectory& directory_;
  std::string folder_;
};

}  // namespace

Status ReadCheckpoint(std::string_view file, TensorList* list) {
  const Result<ZipDirectory> directory = ReadZipDirectory(file);
  if (!directory.ok()) return directory.status();
  const Archive archive(*directory);
  const Result<std::string_view> order = archive.Member("/byteorder");
  if (order.ok() && *order != "little") {
    return Refused("the checkpoint is big-endian");
  }
  const auto pickle = archive.Member(std::string(kPickleName));
  if (!pickle.ok()) return pickle.status();

  std::deque<PickleObject> objects;
  const Result<const PickleObject*> top = ReadPickle(*pickle, &objects);
  for (const PickleObject& object : objects) {
    if (object.kind == Kind::kGlobal && !object.text.empty() &&
        !IsPlainData(object)) {
      return Refused("the checkpoint holds a " + std::string(object.module) +
                     "." + std::string(object.text) +
                     ", and only weights are loaded");
    }
  }
  if (!top.ok()) return top.status();
  const Result<const PickleObject*> state_dict = FindStateDict(**top);
  if (!state_dict.ok()) return state_dict.status();
  for (const auto& [name, value] : NamedMembers(**state_dict)) {
    if (const PickleObject* tensor = AsTensor(value)) {
      INGOT_RETURN_IF_ERROR(archive.ReadTensor(name, *tensor, list));
    }
  }
  return {};
}

}  // namespace ingot::internal
