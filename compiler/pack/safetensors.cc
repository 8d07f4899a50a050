#include "compiler/pack/safetensors.h"

#include <algorithm>
#include <cstdint>

#include "compiler/base/text.h"
#include "compiler/pack/output_file.h"
#include "runtime/format/little_endian.h"
#include "runtime/weights/json.h"
#include "runtime/weights/safetensors.h"

namespace ingot::pack {
namespace {

size_t BytesOf(const AnyView& view) {
  return static_cast<size_t>(ByteSize(view.dtype, view.shape).value_or(0));
}

}  // namespace

void WriteSafetensors(const std::string& path,
                      const std::vector<NamedView>& tensors) {
  // The format allows no padding, so only this order keeps tensors aligned.
  std::vector<NamedView> widest_first = tensors;
  std::ranges::stable_sort(widest_first, {}, [](const NamedView& tensor) {
    return -DTypeBytes(tensor.view.dtype);
  });
  std::vector<std::string> entries;
  size_t offset = 0;
  for (const auto& [name, view] : widest_first) {
    entries.push_back(Cat(internal::QuoteJson(name), R"(:{"dtype":")",
                          internal::SafetensorsTypeName(view.dtype),
                          R"(","shape":)", view.shape.ToString(),
                          R"(,"data_offsets":[)", offset, ",",
                          offset + BytesOf(view), "]}"));
    offset += BytesOf(view);
  }
  std::string header = Cat("{", Join(entries, ","), "}");
  header.append(-header.size() % sizeof(uint64_t), ' ');
  std::string length;
  format::AppendLittle(length, uint64_t{header.size()});

  OutputFile file(path);
  file.Append(length + header);
  for (const auto& [name, view] : widest_first) {
    file.Append({static_cast<const char*>(view.data), BytesOf(view)});
  }
  file.Commit();
}

}  // namespace ingot::pack
