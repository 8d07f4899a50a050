#include "compiler/inspect/work.h"

#include <algorithm>
#include <map>

#include "compiler/ir/type_rules.h"

namespace ingot::inspect {
namespace {

using ir::Node;
using ir::Op;
using ir::Shape;
using ir::Value;

Shape Times(Shape factors, const Shape& others) {
  factors.insert(factors.end(), others.begin(), others.end());
  return factors;
}

void AddOperations(const ir::Function& function, const Node& node,
                   Terms& terms) {
  const auto operand = [&](int i) {
    return function.types[node.operands[i]].shape;
  };
  const Shape result = function.types[node.results[0]].shape;
  if (node.op == Op::kMatmul || node.op == Op::kMatmulPanels) {
    terms.push_back(Times(result, {2, operand(0).back()}));
  } else if (node.op == Op::kConvolution) {
    const Shape filters = operand(1);
    // Winograd's method has 16 products for each 4 results.
    const ir::Size taps =
        node.text == ir::kWinograd ? ir::Size(4) : filters[2] * filters[3];
    terms.push_back(Times(result, {2, filters[1], taps}));
  } else if (node.op == Op::kAttention) {
    const ir::Size per_key = node.sizes[0] == 1 ? 1 : 2;
    terms.push_back({result[0], result[1], result[2], operand(1)[1], per_key,
                     operand(0)[3] + result[3]});
  }
}

}  // namespace

Work WorkOf(const ir::Function& function, const std::set<const Node*>& nodes,
            const std::vector<Value>& written) {
  Work work;
  std::set<Value> computed;
  for (const Node* node : nodes) {
    if (!node->regions.empty()) return {};
    if (node->results.empty()) continue;
    AddOperations(function, *node, work.operations);
    if (!node->operands.empty() || node->op == Op::kFill ||
        node->op == Op::kIota)
      computed.insert(node->results[0]);
  }
  // For each value in memory, one that is as large as the part that is used.
  std::map<Value, Value> touched;
  for (const Node* node : nodes) {
    for (size_t i = 0; i < node->operands.size(); ++i) {
      const Value operand = node->operands[i];
      const bool takes_part =
          i == 0 && (node->op == Op::kSlice || node->op == Op::kGather);
      // Filters are there for their shape, and what is overwritten is not read.
      const bool is_unread = (i == 1 && node->op == Op::kConvolution) ||
                             (i == 0 && node->Has(ir::kOverwrites));
      if (!computed.contains(operand) && !is_unread)
        touched[operand] = takes_part ? node->result() : operand;
    }
  }
  for (const Node* node : nodes) {
    for (const Value result : node->results) {
      if (std::ranges::count(written, result) > 0)
        touched[result] =
            node->Has(ir::kOverwrites) ? node->operands.back() : result;
    }
  }
  for (const auto& [value, part] : touched) {
    const auto width =
        static_cast<int64_t>(DTypeBytes(function.types[value].dtype));
    work.bytes.push_back(Times(function.types[part].shape, {width}));
  }
  return work;
}

}  // namespace ingot::inspect
