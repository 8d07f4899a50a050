#include "compiler/lower/late_sizes.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/ir/late_symbols.h"
#include "compiler/lower/host_values.h"

namespace ingot::lower {

void SetFromValue(Writer& writer, const ir::Size& variable, ir::Value value) {
  if (const std::optional<ir::Size> size = HostValue(writer.graph(), value))
    return writer.Append({SetSizes{{variable}, {*size}}});
  writer.Append({LoadSize{variable, writer.Materialize(value),
                          writer.graph().TypeOf(value).dtype}});
}

void SetFromShapes(Writer& writer, const ir::Node& node,
                   std::span<const ir::Value> values, SetSizes with) {
  std::ranges::copy(node.binds, std::back_inserter(with.variables));
  std::ranges::copy(ir::BoundSizes(writer.graph().function, node, values),
                    std::back_inserter(with.values));
  if (!with.variables.empty()) writer.Append({std::move(with)});
}

void StartStageOf(Writer& writer, const ir::Node& node) {
  if (!node.binds.empty())
    writer.Append({StartStage{writer.NewStage(node.binds)}});
}

void LowerExtent(Writer& writer, const ir::Node& node) {
  SetFromValue(writer, node.binds[0], node.operands[0]);
  StartStageOf(writer, node);
  writer.Place(node.result(),
               writer.NewBuffer(writer.graph().TypeOf(node.result())));
}

void LowerExternal(Writer& writer, const ir::Node& node) {
  const codegen::Graph& graph = writer.graph();
  External call{.text = node.text, .sizes = node.sizes};
  for (const ir::Value operand : node.operands) {
    call.operands.push_back(
        {writer.Materialize(operand), graph.TypeOf(operand)});
  }
  for (const ir::Size& symbol : node.binds)
    call.binds.emplace_back(symbol, writer.NewStage({symbol}));
  for (const ir::Value result : node.results) {
    const ir::Type& type = graph.TypeOf(result);
    call.results.push_back({writer.NewBuffer(type), type});
    writer.Place(result, call.results.back().buffer);
  }
  writer.Append({std::move(call)});
}

bool ChangesSize(const ir::Function& function, const ir::Node& node,
                 ir::Value result) {
  return !node.binds.empty() &&
         ir::NamesAny(function.types[result].Elements(), node.binds);
}

}  // namespace ingot::lower
