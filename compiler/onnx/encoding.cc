#include "compiler/onnx/encoding.h"

#include <array>

#include "compiler/base/text.h"
#include "compiler/onnx/onnx.upb.h"
#include "third_party/upb/arena.h"

namespace ingot::onnx {
namespace {

using proto::Arena;

constexpr int64_t kIrVersion = 8;
constexpr int64_t kOperatorSet = 18;
constexpr std::string_view kDefaultDomain;
constexpr std::string_view kModuleDomain = "ingot.modules";

enum AttributeType : uint8_t {
  kInt = 2,
  kString = 3,
  kTensor = 4,
  kGraph = 5,
  kInts = 7,
};

// The start of a field whose `bytes` follow. upb encodes only whole messages,
// but that start is an integer field's encoding with another wire type.
std::string StartOf(void (*set_length)(onnx_Length*, uint64_t),
                    uint64_t bytes) {
  constexpr char kLengthDelimited = 2;
  const Arena arena;
  onnx_Length* length = onnx_Length_new(arena);
  set_length(length, bytes);
  std::string start = arena.Encode(onnx_Length_serialize, length);
  start[0] |= kLengthDelimited;
  return start;
}

template <typename SetValue>
std::string Attribute(std::string_view name, AttributeType type,
                      SetValue set_value) {
  const Arena arena;
  onnx_Attribute* attribute = onnx_Attribute_new(arena);
  onnx_Attribute_set_name(attribute, arena.Copy(name));
  onnx_Attribute_set_type(attribute, type);
  set_value(attribute, arena);
  return arena.Encode(onnx_Attribute_serialize, attribute);
}

std::string GraphAttribute(const Graph& graph, Names& names) {
  return Attribute(
      graph.name, kGraph, [&](auto* attribute, const Arena& arena) {
        onnx_Attribute_set_g(attribute, arena.Copy(EncodeGraph(graph, names)));
      });
}

void SetType(onnx_Tensor* tensor, DType dtype, const Integers& shape,
             const Arena& arena) {
  for (const int64_t size : shape) onnx_Tensor_add_dims(tensor, size, arena);
  onnx_Tensor_set_data_type(tensor, TypeCode(dtype));
}

void SetOperators(onnx_OperatorSet* set, std::string_view domain,
                  const Arena& arena) {
  onnx_OperatorSet_set_domain(set, arena.Copy(domain));
  onnx_OperatorSet_set_version(set,
                               domain == kDefaultDomain ? kOperatorSet : 1);
}

void SetPort(onnx_ValueInfo* value, const Port& port, Names& names,
             const Arena& arena) {
  onnx_ValueInfo_set_name(value, arena.Copy(names.Of(port.id)));
  onnx_TensorType* type = onnx_Type_mutable_tensor_type(
      onnx_ValueInfo_mutable_type(value, arena), arena);
  onnx_TensorType_set_elem_type(type, TypeCode(port.dtype));
  onnx_Shape* shape = onnx_TensorType_mutable_shape(type, arena);
  for (const Dimension& axis : port.shape) {
    onnx_Dimension* dimension = onnx_Shape_add_dim(shape, arena);
    if (axis.size >= 0) {
      onnx_Dimension_set_dim_value(dimension, axis.size);
    } else if (!axis.name.empty()) {
      onnx_Dimension_set_dim_param(dimension, arena.Copy(axis.name));
    }
  }
}

void SetNode(onnx_Node* message, const Node& node, Names& names,
             const Arena& arena) {
  const std::string name =
      names.ForNode(node.name.empty() ? node.op : node.name);
  for (const Id id : node.inputs) {
    onnx_Node_add_input(message, arena.Copy(names.Of(id)), arena);
  }
  for (const Id id : node.outputs) {
    onnx_Node_add_output(message, arena.Copy(names.Of(id, name)), arena);
  }
  onnx_Node_set_name(message, arena.Copy(name));
  onnx_Node_set_op_type(message, arena.Copy(node.op));
  for (const std::string& attribute : node.attributes) {
    onnx_Node_add_attribute(message, arena.Copy(attribute), arena);
  }
  for (const Graph& graph : node.graphs) {
    onnx_Node_add_attribute(message, arena.Copy(GraphAttribute(graph, names)),
                            arena);
  }
  if (node.calls_module)
    onnx_Node_set_domain(message, arena.Copy(kModuleDomain));
}

}  // namespace

int64_t TypeCode(DType dtype) {
  constexpr std::array<int64_t, kDTypeCount> kCodes = {1, 11, 10, 16, 7,
                                                       6, 5,  3,  2,  9};
  return kCodes[static_cast<size_t>(dtype)];
}

std::string IntAttribute(std::string_view name, int64_t value) {
  return Attribute(name, kInt, [&](auto* attribute, const Arena&) {
    onnx_Attribute_set_i(attribute, value);
  });
}

std::string IntsAttribute(std::string_view name, const Integers& values) {
  return Attribute(name, kInts, [&](auto* attribute, const Arena& arena) {
    for (const int64_t value : values) {
      onnx_Attribute_add_ints(attribute, value, arena);
    }
  });
}

std::string TextAttribute(std::string_view name, std::string_view text) {
  return Attribute(name, kString, [&](auto* attribute, const Arena& arena) {
    onnx_Attribute_set_s(attribute, arena.Copy(text));
  });
}

std::string TensorAttribute(std::string_view name, DType dtype,
                            const Integers& shape, std::string_view bytes) {
  return Attribute(name, kTensor, [&](auto* attribute, const Arena& arena) {
    onnx_Tensor* tensor = onnx_Attribute_mutable_t(attribute, arena);
    SetType(tensor, dtype, shape, arena);
    onnx_Tensor_set_raw_data(tensor, arena.Copy(bytes));
  });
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
  const Arena arena;
  onnx_Graph* message = onnx_Graph_new(arena);
  for (const Node& node : graph.nodes) {
    SetNode(onnx_Graph_add_node(message, arena), node, names, arena);
  }
  onnx_Graph_set_name(message, arena.Copy(graph.name));
  for (const Port& port : graph.inputs) {
    SetPort(onnx_Graph_add_input(message, arena), port, names, arena);
  }
  for (const Port& port : graph.outputs) {
    SetPort(onnx_Graph_add_output(message, arena), port, names, arena);
  }
  return arena.Encode(onnx_Graph_serialize, message);
}

std::string EncodeFunctionBody(const Graph& body) {
  const Arena arena;
  onnx_Function* function = onnx_Function_new(arena);
  Names names;
  for (const Port& port : body.inputs) {
    onnx_Function_add_input(function, arena.Copy(names.Of(port.id, "input")),
                            arena);
  }
  for (const Port& port : body.outputs) {
    onnx_Function_add_output(function, arena.Copy(names.Of(port.id, "output")),
                             arena);
  }
  for (const Node& node : body.nodes) {
    SetNode(onnx_Function_add_node(function, arena), node, names, arena);
  }
  for (const std::string_view domain : {kDefaultDomain, kModuleDomain}) {
    SetOperators(onnx_Function_add_opset_import(function, arena), domain,
                 arena);
  }
  onnx_Function_set_domain(function, arena.Copy(kModuleDomain));
  return arena.Encode(onnx_Function_serialize, function);
}

std::string EncodeFunctionName(std::string_view name) {
  const Arena arena;
  onnx_Function* function = onnx_Function_new(arena);
  onnx_Function_set_name(function, arena.Copy(name));
  return arena.Encode(onnx_Function_serialize, function);
}

std::string EncodeInlineInitializer(const Initializer& tensor) {
  const Arena arena;
  onnx_Tensor* message = onnx_Tensor_new(arena);
  SetType(message, tensor.dtype, tensor.shape, arena);
  onnx_Tensor_set_name(message, arena.Copy(tensor.name));
  const std::string fields = arena.Encode(onnx_Tensor_serialize, message) +
                             StartOf(onnx_Length_set_raw_data, tensor.bytes);
  return StartOf(onnx_Length_set_initializer, fields.size() + tensor.bytes) +
         fields;
}

std::string EncodeExternalInitializer(const Initializer& tensor,
                                      std::string_view file, int64_t offset) {
  constexpr int32_t kExternal = 1;
  const Arena arena;
  onnx_Graph* graph = onnx_Graph_new(arena);
  onnx_Tensor* message = onnx_Graph_add_initializer(graph, arena);
  SetType(message, tensor.dtype, tensor.shape, arena);
  onnx_Tensor_set_name(message, arena.Copy(tensor.name));
  const auto add = [&](std::string_view key, std::string_view value) {
    onnx_Entry* entry = onnx_Tensor_add_external_data(message, arena);
    onnx_Entry_set_key(entry, arena.Copy(key));
    onnx_Entry_set_value(entry, arena.Copy(value));
  };
  add("location", file);
  add("offset", Cat(offset));
  add("length", Cat(tensor.bytes));
  onnx_Tensor_set_data_location(message, kExternal);
  return arena.Encode(onnx_Graph_serialize, graph);
}

std::string EncodeModel(const std::vector<std::string>& functions,
                        uint64_t graph_bytes) {
  const Arena arena;
  onnx_Model* model = onnx_Model_new(arena);
  onnx_Model_set_ir_version(model, kIrVersion);
  onnx_Model_set_producer_name(model, arena.Copy("ingot"));
  SetOperators(onnx_Model_add_opset_import(model, arena), kDefaultDomain,
               arena);
  if (!functions.empty()) {
    SetOperators(onnx_Model_add_opset_import(model, arena), kModuleDomain,
                 arena);
  }
  for (const std::string& function : functions) {
    onnx_Model_add_functions(model, arena.Copy(function), arena);
  }
  return arena.Encode(onnx_Model_serialize, model) +
         StartOf(onnx_Length_set_graph, graph_bytes);
}

}  // namespace ingot::onnx
