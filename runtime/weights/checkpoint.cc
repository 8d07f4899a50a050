#include "runtime/weights/checkpoint.h"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <set>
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
constexpr size_t kMaxDepth = 4;  // Of a state dict among a checkpoint's dicts.

// In the order of DType.
constexpr std::array<std::string_view, kDTypeCount> kStorageTypes = {
    "FloatStorage", "DoubleStorage", "HalfStorage",  "BFloat16Storage",
    "LongStorage",  "IntStorage",    "ShortStorage", "CharStorage",
    "ByteStorage",  "BoolStorage"};

Status Refused(const std::string& detail) {
  return {StatusCode::kCorrupt,
          detail + "; save just model.state_dict() with torch.save"};
}

// As in "argparse.Namespace".
std::string ClassOf(const PickleObject& call) {
  const PickleObject& callee = *call.items[0];
  return std::string(callee.module) + "." + std::string(callee.text);
}

// The call that rebuilds a plain tensor or a parameter's data, or null. Any
// other class might stand for different numbers than its raw storage holds.
const PickleObject* AsTensor(const PickleObject* object) {
  const auto calls = [&](std::string_view name) {
    return object->kind == Kind::kCall &&
           object->items[0]->IsGlobal(kUtils, name) &&
           !object->items[1]->items.empty();
  };
  if (calls("_rebuild_parameter") || calls("_rebuild_parameter_with_state")) {
    object = object->items[1]->items[0];
  }
  const bool is_plain =
      calls("_rebuild_tensor_v2") || calls("_rebuild_tensor_v3");
  return is_plain ? object : nullptr;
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

bool IsExtraState(std::string_view name) {
  return name.substr(name.rfind('.') + 1) == "_extra_state";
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

// Training checkpoints keep the state dict beside the optimizer's, the epoch
// and much else. Breadth first, so that a dict goes by its shortest key.
Status ReadDicts(const Archive& archive, const PickleObject& top,
                 std::vector<TensorList>* lists) {
  std::set<const PickleObject*> seen = {&top};
  std::deque<std::pair<std::vector<std::string>, const PickleObject*>> queue;
  for (queue.emplace_back().second = &top; !queue.empty(); queue.pop_front()) {
    const auto& [keys, dict] = queue.front();
    TensorList list{keys, {}, {}};
    for (const auto& [name, value] : NamedMembers(*dict)) {
      if (const PickleObject* tensor = AsTensor(value)) {
        INGOT_RETURN_IF_ERROR(archive.ReadTensor(name, *tensor, &list));
      } else if (IsExtraState(name)) {
        list.unreadable.push_back({name, "a module's extra state"});
      } else if (value->kind == Kind::kCall) {
        const bool is_tensor = value->items[0]->text.rfind("_rebuild", 0) == 0;
        list.unreadable.push_back({name, "a " + ClassOf(*value), is_tensor});
      } else if (value->kind == Kind::kDict && keys.size() < kMaxDepth &&
                 seen.insert(value).second) {
        queue.emplace_back(keys, value).first.push_back(name);
      }
    }
    if (dict == &top || !list.tensors.empty()) {
      lists->push_back(std::move(list));
    }
  }
  return {};
}

}  // namespace

Status ReadCheckpoint(std::string_view file, std::vector<TensorList>* lists) {
  const Result<ZipDirectory> directory = ReadZipDirectory(file);
  if (!directory.ok()) return directory.status();
  const Archive archive(*directory);
  if (archive.Member("/constants.pkl").ok()) {
    return {StatusCode::kCorrupt,
            "the file is a TorchScript module; convert it with "
            "torch.save(torch.jit.load(path).state_dict(), 'weights.pt')"};
  }
  const Result<std::string_view> order = archive.Member("/byteorder");
  if (order.ok() && *order != "little") {
    return Refused("the checkpoint is big-endian");
  }
  const auto pickle = archive.Member(std::string(kPickleName));
  if (!pickle.ok()) return pickle.status();

  std::deque<PickleObject> objects;
  const Result<const PickleObject*> read = ReadPickle(*pickle, &objects);
  if (!read.ok()) return read.status();
  const PickleObject& top = **read;
  if (top.kind == Kind::kCall && AsTensor(&top) == nullptr) {
    return {StatusCode::kCorrupt,
            "the file holds a whole " + ClassOf(top) +
                ", whose code Ingot does not run; convert it with "
                "torch.save(torch.load(path, weights_only=False).state_dict(), "
                "'weights.pt')"};
  }
  if (top.kind != Kind::kDict) return Refused("the checkpoint is not a dict");
  return ReadDicts(archive, top, lists);
}

}  // namespace ingot::internal
