#include "runtime/weights/safetensors.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/byte_size.h"
#include "runtime/dtype.h"
#include "runtime/format/little_endian.h"
#include "runtime/weights/json.h"

namespace ingot::internal {
namespace {

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

std::string_view SafetensorsTypeName(DType dtype) {
  constexpr std::array<std::string_view, kDTypeCount> kNames = {
      "F32", "F64", "F16", "BF16", "I64", "I32", "I16", "I8", "U8", "BOOL"};
  return kNames[static_cast<size_t>(dtype)];
}

Status Damaged(const std::string& detail) {
  return {StatusCode::kCorrupt, "the safetensors file is damaged: " + detail +
                                    "; download or save it again"};
}

std::optional<std::vector<int64_t>> Naturals(const Json* array) {
  if (array == nullptr || array->kind != Json::Kind::kArray) {
    return std::nullopt;
  }
  std::vector<int64_t> numbers;
  for (const Json& item : array->items) {
    numbers.push_back(item.AsInteger().value_or(-1));
    if (numbers.back() < 0) return std::nullopt;
  }
  return numbers;
}

Status ReadTensor(const Json& entry, std::string_view data, TensorList* list) {
  const Json* type = entry.Find("dtype");
  const auto shape = Naturals(entry.Find("shape"));
  const auto offsets = Naturals(entry.Find("data_offsets"));
  if (type == nullptr || !shape || !offsets || offsets->size() != 2 ||
      offsets->front() > offsets->back()) {
    return Damaged("the entry for '" + entry.key + "' is malformed");
  }
  if (static_cast<uint64_t>(offsets->back()) > data.size()) {
    return Damaged("it is truncated before the end of '" + entry.key + "'");
  }
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (type->text != SafetensorsTypeName(dtype)) continue;
    if (!Shape(*shape).valid()) {
      list->unreadable.push_back({entry.key, "of a rank over 16"});
      return {};
    }
    if (ByteSize(dtype, *shape) != offsets->back() - offsets->front()) {
      return Damaged("the size of '" + entry.key + "' does not match " +
                     TypeText(dtype, *shape));
    }
    list->tensors.push_back(
        {entry.key, AnyView(dtype, data.data() + offsets->front(), *shape)});
    return {};
  }
  list->unreadable.push_back({entry.key, type->text});
  return {};
}

}  // namespace

bool LooksLikeSafetensors(std::string_view file) {
  return file.size() > kLengthBytes && file[kLengthBytes] == '{' &&
         format::LoadLittle<uint64_t>(file.data()) <= kMaxHeaderBytes;
}

Status ReadSafetensors(std::string_view file, TensorList* list) {
  if (!LooksLikeSafetensors(file)) return Damaged("it has no header");
  const auto header_bytes = format::LoadLittle<uint64_t>(file.data());
  file.remove_prefix(kLengthBytes);
  if (header_bytes > file.size()) return Damaged("it is truncated");
  const std::optional<Json> header = Json::Parse(file.substr(0, header_bytes));
  if (!header) return Damaged("its header is not JSON");
  for (const Json& entry : header->items) {
    if (entry.key == "__metadata__") continue;
    INGOT_RETURN_IF_ERROR(ReadTensor(entry, file.substr(header_bytes), list));
  }
  return {};
}

void WriteSafetensors(std::vector<NamedView> tensors,
                      const std::function<void(std::string_view)>& append) {
  const auto bytes_of = [](const AnyView& view) {
    return static_cast<size_t>(ByteSize(view.dtype, view.shape).value_or(0));
  };
  // The format allows no padding, so only this order keeps tensors aligned.
  std::stable_sort(tensors.begin(), tensors.end(),
                   [](const NamedView& a, const NamedView& b) {
                     return DTypeBytes(a.view.dtype) > DTypeBytes(b.view.dtype);
                   });
  std::string header = "{";
  size_t offset = 0;
  for (const auto& [name, view] : tensors) {
    header += (header.size() == 1 ? "" : ",") + QuoteJson(name) +
              R"(:{"dtype":")" + std::string(SafetensorsTypeName(view.dtype)) +
              R"(","shape":)" + view.shape.ToString() + R"(,"data_offsets":[)" +
              std::to_string(offset) + "," +
              std::to_string(offset + bytes_of(view)) + "]}";
    offset += bytes_of(view);
  }
  header += '}';
  header.append(-header.size() % sizeof(uint64_t), ' ');
  std::string length;
  format::AppendLittle(length, uint64_t{header.size()});
  append(length + header);
  for (const auto& [name, view] : tensors) {
    append({static_cast<const char*>(view.data), bytes_of(view)});
  }
}

}  // namespace ingot::internal
