// Appends ONNX nodes, and computes symbolic sizes with them.

#ifndef COMPILER_ONNX_BUILDER_H_
#define COMPILER_ONNX_BUILDER_H_

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/ir/ir.h"
#include "compiler/onnx/encoding.h"
#include "compiler/onnx/graph.h"

namespace ingot::onnx {

// A port with what is known of the type: a symbolic size is left unknown.
Port PortOf(Id id, const ir::Type& type);

// Builds one function, or the main graph, and the graphs inside it.
class Builder {
 public:
  Id NewId() { return next_id_++; }

  // `fill` appends the graph's nodes, and returns its outputs.
  Graph Build(std::string name, std::vector<Port> inputs,
              const std::function<std::vector<Port>()>& fill);

  // Reuses an equal node that is in sight.
  Id Op(std::string op, Ids inputs, std::vector<std::string> attributes = {});
  Ids Append(Node node, size_t outputs);

  Id Ints(const Integers& values);
  Id Scalar(DType dtype, double value);
  Id Integer(DType dtype, int64_t value);  // Exact in all 64 bits.
  Id Cast(Id value, DType to);
  Id Cast(Id value, DType from, DType to) {
    return from == to ? value : Cast(value, to);
  }
  // Two in a row become one, or none.
  Id Transpose(Id value, Integers axes);
  Id Reshape(Id value, const ir::Shape& from, const ir::Shape& to);

  // Sizes are i64[1] tensors.
  void Bind(const ir::Size& variable, Id size);
  Id SizeOfAxis(Id tensor, int64_t axis);
  Id Evaluate(const ir::Size& size);
  Id EvaluateAll(const std::vector<ir::Size>& sizes);  // As one vector.
  Id EvaluateScalar(const ir::Size& size);
  // `count` numbers from `start`.
  Id Positions(const ir::Size& start, const ir::Size& count,
               const ir::Size& step);

  // Makes the run fail unless the bool `ok` holds.
  void Check(Id ok, const std::string& message);

 private:
  using Expression = std::tuple<std::string, Ids, std::vector<std::string>>;

  Id Constant(DType dtype, const Integers& shape, std::string_view bytes);
  Id EvaluateAtom(const ir::Atom& atom);

  Id next_id_ = 0;
  std::vector<Node>* nodes_ = nullptr;
  std::map<Expression, Id> known_;
  std::set<Id> constants_;  // With what is computed from them alone.
  std::map<int, Id> variables_;
  std::map<Id, std::pair<Id, Integers>> transposes_;
};

}  // namespace ingot::onnx

#endif  // COMPILER_ONNX_BUILDER_H_
