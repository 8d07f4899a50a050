#include "runtime/weights/pickle.h"

#include <cstddef>
#include <map>
#include <string>

#include "runtime/weights/cursor.h"

namespace ingot::internal {
namespace {

using Kind = PickleObject::Kind;

// The binary opcodes of protocols 2 to 5, named as in Python's pickletools.
enum class Op : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kLong4 = 0x8b,
  kShortBinUnicode = 0x8c,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kNewObjEx = 0x92,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

// Each step returns false if the pickle is malformed.
class Unpickler {
 public:
  Unpickler(std::string_view bytes, std::deque<PickleObject>* objects)
      : in_(bytes), objects_(objects) {}

  Result<const PickleObject*> Run() {
    for (;;) {
      const auto op = static_cast<Op>(in_.Read<uint8_t>());
      if (op == Op::kStop && stack_.size() == 1) return stack_.back();
      if (!(PushLeaf(op) || Combine(op)) || !in_.ok()) {
        return Status(StatusCode::kCorrupt,
                      "the checkpoint's pickle is damaged, or is older than "
                      "protocol 2 (opcode " +
                          std::to_string(static_cast<int>(op)) +
                          "); save model.state_dict() with torch.save");
      }
    }
  }

 private:
  PickleObject& Push(Kind kind) {
    stack_.push_back(&objects_->emplace_back());
    stack_.back()->kind = kind;
    return *stack_.back();
  }
  bool PushInteger(int64_t value) {
    Push(Kind::kInteger).integer = value;
    return true;
  }
  bool PushText(Kind kind, uint64_t length) {
    Push(kind).text = in_.Take(length);
    return true;
  }

  bool PushLong(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return PushText(Kind::kOther, 0);
    const bool negative = !bytes.empty() && (bytes.back() & 0x80) != 0;
    int64_t value = negative ? -1 : 0;
    bytes.copy(reinterpret_cast<char*>(&value), bytes.size());
    return PushInteger(value);
  }

  std::string_view Line() {
    const std::string_view line = in_.Take(in_.rest().find('\n'));
    in_.Take(1);
    return line;
  }

  // Handles the opcodes that push one object and pop none.
  bool PushLeaf(Op op) {
    switch (op) {
      case Op::kNone:
        return PushText(Kind::kOther, 0);
      case Op::kBinFloat:
        return PushText(Kind::kOther, sizeof(double));
      case Op::kBinBytes8:
      case Op::kByteArray8:
        return PushText(Kind::kOther, in_.Read<uint64_t>());
      case Op::kLong4:
      case Op::kBinBytes:
        return PushText(Kind::kOther, in_.Read<uint32_t>());
      case Op::kShortBinBytes:
        return PushText(Kind::kOther, in_.Read<uint8_t>());
      case Op::kBinUnicode:
        return PushText(Kind::kString, in_.Read<uint32_t>());
      case Op::kShortBinUnicode:
        return PushText(Kind::kString, in_.Read<uint8_t>());
      case Op::kNewTrue:
      case Op::kNewFalse:
        return PushInteger(op == Op::kNewTrue ? 1 : 0);
      case Op::kBinInt:
        return PushInteger(in_.Read<int32_t>());
      case Op::kBinInt1:
        return PushInteger(in_.Read<uint8_t>());
      case Op::kBinInt2:
        return PushInteger(in_.Read<uint16_t>());
      case Op::kLong1:
        return PushLong(in_.Take(in_.Read<uint8_t>()));
      case Op::kEmptyTuple:
      case Op::kEmptyList:
      case Op::kEmptySet:
        return Wrap(Kind::kSequence, 0);
      case Op::kEmptyDict:
        return Wrap(Kind::kDict, 0);
      case Op::kGlobal:
        Push(Kind::kGlobal).module = Line();
        stack_.back()->text = Line();
        return true;
      default:
        return false;
    }
  }

  bool Combine(Op op) {
    switch (op) {
      case Op::kProto:
      case Op::kFrame:
        in_.Take(op == Op::kProto ? 1 : 8);
        return true;
      case Op::kMark:
        marks_.push_back(stack_.size());
        return true;
      case Op::kBinPut:
        return Remember(in_.Read<uint8_t>());
      case Op::kLongBinPut:
        return Remember(in_.Read<uint32_t>());
      case Op::kMemoize:
        return Remember(memo_.size());
      case Op::kBinGet:
        return Recall(in_.Read<uint8_t>());
      case Op::kLongBinGet:
        return Recall(in_.Read<uint32_t>());
      case Op::kTuple1:
        return Wrap(Kind::kSequence, 1);
      case Op::kTuple2:
        return Wrap(Kind::kSequence, 2);
      case Op::kTuple3:
        return Wrap(Kind::kSequence, 3);
      case Op::kTuple:
      case Op::kFrozenSet:
        return Wrap(Kind::kSequence, CountSinceMark());
      case Op::kAppend:
        return Extend(Kind::kSequence, 1);
      case Op::kAppends:
      case Op::kAddItems:
        return Extend(Kind::kSequence, CountSinceMark());
      case Op::kSetItem:
        return Extend(Kind::kDict, 2);
      case Op::kSetItems:
        return Extend(Kind::kDict, CountSinceMark());
      case Op::kBinPersId:
        return Wrap(Kind::kPersistent, 1);
      case Op::kStackGlobal:
        return StackGlobal();
      case Op::kReduce:
      case Op::kNewObj:
        return Call();
      case Op::kNewObjEx:
        return Drop(1) && Call();
      case Op::kBuild:  // Attributes, such as a state dict's _metadata.
      case Op::kPop:
        return Drop(1);
      case Op::kPopMark:
        return Drop(CountSinceMark());
      default:
        return false;
    }
  }

  // Too large for any stack if there is no mark.
  size_t CountSinceMark() {
    if (marks_.empty() || marks_.back() > stack_.size()) return SIZE_MAX;
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void MoveItems(size_t count, PickleObject& into) {
    const auto first = stack_.end() - static_cast<std::ptrdiff_t>(count);
    into.items.insert(into.items.end(), first, stack_.end());
    stack_.erase(first, stack_.end());
  }

  bool Drop(size_t count) {
    if (count > stack_.size()) return false;
    stack_.resize(stack_.size() - count);
    return true;
  }

  bool Wrap(Kind kind, size_t count) {
    if (count > stack_.size()) return false;
    PickleObject& object = objects_->emplace_back();
    object.kind = kind;
    MoveItems(count, object);
    stack_.push_back(&object);
    return true;
  }

  bool Extend(Kind kind, size_t count) {
    if (count >= stack_.size()) return false;
    PickleObject& object = *stack_[stack_.size() - count - 1];
    if (object.kind == Kind::kCall) {  // A subclass, such as OrderedDict.
      object.kind = kind;
      object.items.clear();
    }
    if (object.kind != kind || (kind == Kind::kDict && count % 2 != 0)) {
      return false;
    }
    MoveItems(count, object);
    return true;
  }

  bool Remember(uint64_t slot) {
    if (stack_.empty()) return false;
    memo_[slot] = stack_.back();
    return true;
  }

  bool Recall(uint64_t slot) {
    const auto found = memo_.find(slot);
    if (found == memo_.end()) return false;
    stack_.push_back(found->second);
    return true;
  }

  bool StackGlobal() {
    if (!Wrap(Kind::kGlobal, 2)) return false;
    PickleObject& global = *stack_.back();
    global.module = global.items[0]->text;
    global.text = global.items[1]->text;
    return true;
  }

  bool Call() { return Wrap(Kind::kCall, 2); }

  Cursor in_;
  std::deque<PickleObject>* objects_;
  std::vector<PickleObject*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, PickleObject*> memo_;
};

}  // namespace

Result<const PickleObject*> ReadPickle(std::string_view bytes,
                                       std::deque<PickleObject>* objects) {
  return Unpickler(bytes, objects).Run();
}

}  // namespace ingot::internal
