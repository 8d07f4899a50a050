// The numbers of fields are onnx.proto's, which never changes them.

#include "compiler/onnx/encoding.h"

#include <array>

#include "compiler/base/text.h"

namespace ingot::onnx {
namespace {

constexpr int64_t kIrVersion = 8;
constexpr int64_t kOperatorSet = 18;
constexpr std::string_view kModuleDomain = "ingot.modules";

enum AttributeType : uint8_t {
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kInts = 7,
};

std::string Varint(uint64_t value) {
  std::string bytes;
  while (value > 0x7f) {
    bytes += static_cast<char>((value & 0x7f) + 0x80);
    value >>= 7;
  }
  return bytes + static_cast<char>(value);
}

// ONNX tells a zero from an absent field, so unlike cache/wire.h this writes
// it.
std::string Int(uint64_t field, int64_t value) {
  return Varint(field * 8) + Varint(static_cast<uint64_t>(value));
}

std::string Ints(uint64_t field, const Integers& values) {
  std::string bytes;
  for (const int64_t value : values) bytes += Int(field, value);
  return bytes;
}

std::string StartOfBytes(uint64_t field, uint64_t size) {
  return Varint(field * 8 + 2) + Varint(size);
}

std::string Bytes(uint64_t field, std::string_view value) {
  return Cat(StartOfBytes(field, value.size()), value);
}

std::string Attribute(std::string_view name, AttributeType type,
                      const std::string& value) {
  return Bytes(1, name) + value + Int(20, type);
}

std::string TensorType(DType dtype, const Integers& shape) {
  return Ints(1, shape) + Int(2, TypeCode(dtype));
}

std::string OperatorSets(uint64_t field, bool with_modules) {
  return Bytes(field, Bytes(1, "") + Int(2, kOperatorSet)) +
         (with_modules ? Bytes(field, Bytes(1, kModuleDomain) + Int(2, 1))
                       : "");
}

std::string EncodePort(const Port& port, Names& names) {
  std::string shape;
  for (const Dimension& axis : port.shape) {
    const std::string name = axis.name.empty() ? "" : Bytes(2, axis.name);
    shape += Bytes(1, axis.size >= 0 ? Int(1, axis.size) : name);
  }
  const std::string tensor = Int(1, TypeCode(port.dtype)) + Bytes(2, shape);
  return Bytes(1, names.Of(port.id)) + Bytes(2, Bytes(1, tensor));
}

std::string EncodeNode(const Node& node, Names& names) {
  const std::string name =
      names.ForNode(node.name.empty() ? node.op : node.name);
  std::string bytes;
  for (const Id id : node.inputs) bytes += Bytes(1, names.Of(id));
  for (const Id id : node.outputs) bytes += Bytes(2, names.Of(id, name));
  bytes += Bytes(3, name) + Bytes(4, node.op);
  for (const std::string& attribute : node.attributes) {
    bytes += Bytes(5, attribute);
  }
  for (const Graph& graph : node.graphs) {
    bytes += Bytes(
        5, Attribute(graph.name, kGraph, Bytes(6, EncodeGraph(graph, names))));
  }
  return node.calls_module ? bytes + Bytes(7, kModuleDomain) : bytes;
}

}  // namespace

int64_t TypeCode(DType dtype) {
  constexpr std::array<int64_t, kDTypeCount> kCodes = {1, 11, 10, 16, 7,
                                                       6, 5,  3,  2,  9};
  return kCodes[static_cast<size_t>(dtype)];
}

std::string IntAttribute(std::string_view name, int64_t value) {
  return Attribute(name, kInt, Int(3, value));
}

std::string IntsAttribute(std::string_view name, const Integers& values) {
  return Attribute(name, kInts, Ints(8, values));
}

std::string TextAttribute(std::string_view name, std::string_view text) {
  return Attribute(name, kString, Bytes(4, text));
}

std::string TensorAttribute(std::string_view name, DType dtype,
                            const Integers& shape, std::string_view bytes) {
  return Attribute(name, kTensor,
                   Bytes(5, TensorType(dtype, shape) + Bytes(9, bytes)));
}

std::string Names::Take(const std::string& wanted, Taken& taken) {
  int& requests = taken[wanted];
  if (requests++ == 0) return wanted;
  while (!taken.emplace(Cat(wanted, "_", requests - 1), 1).second) ++requests;
  return Cat(wanted, "_", requests - 1);
}

void Names::Give(Id id, const std::string& wanted) {
  names_[id] = Take(wanted, of_values_);
}

const std::string& Names::Of(Id id, std::string_view hint) {
  if (!names_.contains(id)) Give(id, Cat("/", hint));
  return names_[id];
}

std::string Names::ForNode(const std::string& wanted) {
  return Take(wanted, of_nodes_);
}

std::string EncodeGraph(const Graph& graph, Names& names) {
  std::string bytes;
  for (const Node& node : graph.nodes) {
    bytes += Bytes(1, EncodeNode(node, names));
  }
  bytes += Bytes(2, graph.name);
  for (const Port& port : graph.inputs) {
    bytes += Bytes(11, EncodePort(port, names));
  }
  for (const Port& port : graph.outputs) {
    bytes += Bytes(12, EncodePort(port, names));
  }
  return bytes;
}

std::string EncodeFunctionBody(const Graph& body) {
  Names names;
  std::string bytes;
  for (const Port& port : body.inputs) {
    bytes += Bytes(4, names.Of(port.id, "input"));
  }
  for (const Port& port : body.outputs) {
    bytes += Bytes(5, names.Of(port.id, "output"));
  }
  for (const Node& node : body.nodes) {
    bytes += Bytes(7, EncodeNode(node, names));
  }
  return bytes + OperatorSets(9, true) + Bytes(10, kModuleDomain);
}

std::string EncodeFunctionName(std::string_view name) { return Bytes(1, name); }

std::string EncodeInlineInitializer(const Initializer& tensor) {
  const std::string fields = TensorType(tensor.dtype, tensor.shape) +
                             Bytes(8, tensor.name) +
                             StartOfBytes(9, tensor.bytes);
  return StartOfBytes(5, fields.size() + tensor.bytes) + fields;
}

std::string EncodeExternalInitializer(const Initializer& tensor,
                                      std::string_view file, int64_t offset) {
  constexpr int64_t kExternal = 1;
  const auto entry = [](std::string_view key, std::string_view value) {
    return Bytes(13, Bytes(1, key) + Bytes(2, value));
  };
  return Bytes(5, TensorType(tensor.dtype, tensor.shape) +
                      Bytes(8, tensor.name) + entry("location", file) +
                      entry("offset", Cat(offset)) +
                      entry("length", Cat(tensor.bytes)) + Int(14, kExternal));
}

std::string EncodeModel(const std::vector<std::string>& functions,
                        uint64_t graph_bytes) {
  std::string bytes = Int(1, kIrVersion) + Bytes(2, "ingot") +
                      OperatorSets(8, !functions.empty());
  for (const std::string& function : functions) bytes += Bytes(25, function);
  return bytes + StartOfBytes(7, graph_bytes);
}

}  // namespace ingot::onnx
