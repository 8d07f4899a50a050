#include "compiler/onnx/model_file.h"

#include <optional>

#include "compiler/base/error.h"
#include "compiler/base/output_file.h"

namespace ingot::onnx {
namespace {

constexpr uint64_t kMostBytes = (uint64_t{1} << 31) - 1;
constexpr int64_t kPageBytes = 4096;  // So that a runtime can map the data.
constexpr int64_t kLeastExternalBytes = 1024;

struct Layout {
  struct Part {
    std::string fields;
    std::optional<int64_t> external_offset;
  };
  std::string start;
  std::vector<Part> parts;  // By initializer.
  uint64_t bytes = 0;
};

// With no `data_name`, every tensor is inline.
Layout LayOut(const Converted& converted, const std::string& data_name) {
  Layout layout{.bytes = converted.graph.size()};
  int64_t offset = 0;
  for (const Initializer& tensor : converted.initializers) {
    if (data_name.empty() || tensor.bytes < kLeastExternalBytes) {
      layout.parts.push_back({EncodeInlineInitializer(tensor)});
      layout.bytes += tensor.bytes;
    } else {
      layout.parts.push_back(
          {EncodeExternalInitializer(tensor, data_name, offset), offset});
      offset += (tensor.bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
    }
    layout.bytes += layout.parts.back().fields.size();
  }
  layout.start = EncodeModel(converted.functions, layout.bytes);
  layout.bytes += layout.start.size();
  return layout;
}

}  // namespace

void WriteModel(const Converted& converted, const inspect::ProgramFile& program,
                const std::string& path, ExternalData external_data) {
  const std::string data_path = path + ".data";
  Layout layout = LayOut(converted, "");
  const bool is_split =
      external_data == ExternalData::kAlways || layout.bytes > kMostBytes;
  if (is_split) {
    layout = LayOut(converted, data_path.substr(data_path.rfind('/') + 1));
  }
  if (layout.bytes > kMostBytes) {
    throw UserError("the graph is over ONNX's limit of 2 GiB, weights aside");
  }

  OutputFile file(path);
  std::optional<OutputFile> data;
  if (is_split || external_data == ExternalData::kIfNeededElseEmpty) {
    data.emplace(data_path);
  }
  file.Append(layout.start);
  file.Append(converted.graph);
  for (size_t i = 0; i < layout.parts.size(); ++i) {
    const std::optional<int64_t> offset = layout.parts[i].external_offset;
    OutputFile& target = offset && data ? *data : file;
    file.Append(layout.parts[i].fields);
    if (offset) target.PadTo(*offset);
    program.ReadTensor(converted.initializers[i].stored_index,
                       [&](std::string_view bytes) { target.Append(bytes); });
  }
  file.Close();
  if (data) {
    data->Close();
    data->Commit();
  }
  file.Commit();
}

}  // namespace ingot::onnx
