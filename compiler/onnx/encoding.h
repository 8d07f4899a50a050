// The messages of onnx.proto, as bytes.

#ifndef COMPILER_ONNX_ENCODING_H_
#define COMPILER_ONNX_ENCODING_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/graph.h"

namespace ingot::onnx {

using Integers = std::vector<int64_t>;

// TensorProto.DataType.
int64_t TypeCode(DType dtype);

std::string IntAttribute(std::string_view name, int64_t value);
std::string IntsAttribute(std::string_view name, const Integers& values);
std::string TextAttribute(std::string_view name, std::string_view text);
std::string TensorAttribute(std::string_view name, DType dtype,
                            const Integers& shape, std::string_view bytes);

// Gives each value, and each node, a name of its own.
class Names {
 public:
  // Takes the name, or if another has it, one like it.
  void Give(Id id, const std::string& wanted);
  // Makes one up from `hint` for a value that has none.
  const std::string& Of(Id id, std::string_view hint = "value");
  std::string ForNode(const std::string& wanted);

 private:
  // How often each name has been asked for.
  using Taken = std::map<std::string, int>;
  static std::string Take(const std::string& wanted, Taken& taken);

  std::map<Id, std::string> names_ = {{kOmitted, ""}};
  Taken of_values_ = {{"", 1}};
  Taken of_nodes_;
};

// A GraphProto, without initializers.
std::string EncodeGraph(const Graph& graph, Names& names);

// A FunctionProto, without its name. Equal bodies give equal bytes.
std::string EncodeFunctionBody(const Graph& body);
std::string EncodeFunctionName(std::string_view name);

struct Initializer {
  std::string name;
  DType dtype = DType::kF32;
  Integers shape;
  int64_t bytes = 0;
  size_t stored_index = 0;  // Among the program's weights, then its states.
};

// Fields of a GraphProto. The tensor's bytes must follow the first.
std::string EncodeInlineInitializer(const Initializer& tensor);
std::string EncodeExternalInitializer(const Initializer& tensor,
                                      std::string_view file, int64_t offset);

// A ModelProto, up to the graph, which must follow.
std::string EncodeModel(const std::vector<std::string>& functions,
                        uint64_t graph_bytes);

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_ENCODING_H_
