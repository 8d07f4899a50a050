#include "compiler/cuda/attention.h"

#include "compiler/base/text.h"
#include "compiler/codegen/scalar_ops.h"
#include "compiler/cuda/lambda.h"
#include "compiler/cuda/operands.h"

namespace ingot::cuda {
namespace {

using codegen::Graph;
using ir::Shape;
using ir::Value;

// Of a block, as in the two sources.
constexpr int64_t kQueries = 32;
constexpr int64_t kHalfQueries = 128;

constexpr std::string_view kAttention =
#include "compiler/cuda/attention.quoted.inc"
    ;
constexpr std::string_view kHalfAttention =
#include "compiler/cuda/half_attention.quoted.inc"
    ;

Index Same(const Index& index) { return index; }

// The type from which the elements of `value` were cast, or else its own.
DType SourceType(const Graph& graph, Value value) {
  const ir::Node* node = graph.schedule.definition[value];
  while (node != nullptr && node->kind() == ir::OpKind::kMovement) {
    node = graph.schedule.definition[node->operands[0]];
  }
  const bool is_cast = node != nullptr && node->op == ir::Op::kCast;
  return graph.TypeOf(is_cast ? node->operands[0] : value).dtype;
}

// The narrowest type that is known to hold query, key and value exactly.
DType OperandType(const Graph& graph, const ir::Node& attention) {
  const DType dtype = SourceType(graph, attention.operands[0]);
  const bool suits = (dtype == DType::kF16 || dtype == DType::kBF16) &&
                     SourceType(graph, attention.operands[1]) == dtype &&
                     SourceType(graph, attention.operands[2]) == dtype;
  return suits ? dtype : DType::kF32;
}

int64_t Padded(const ir::Size& width) {
  return (ir::RangeOf(width).high + 31) / 32 * 32;
}

}  // namespace

Kernel AttentionKernel(const Graph& graph, const ir::Node& attention,
                       int target) {
  const std::vector<Value>& operands = attention.operands;
  const Shape& query = graph.TypeOf(operands[0]).shape;
  const Shape& value = graph.TypeOf(operands[2]).shape;
  Nest nest(graph);
  for (int i = 0; const char* name : {"query", "key", "value"}) {
    WriteReader(nest, name, graph, operands[i], graph.TypeOf(operands[i]).shape,
                3, Same);
    ++i;
  }
  const Lambda bias(nest, "bias", {query[0], query[2], query[1], value[1]});
  bias.Close(codegen::Return{
      operands.size() == 4 ? nest.Evaluate(operands[3], bias.coordinates()).text
                           : "0.0F"});
  WriteFinisher(nest, graph, attention.result(), attention.result(), target,
                graph.TypeOf(attention.result()).shape, Same);

  const DType dtype = OperandType(graph, attention);
  const bool is_half = dtype != DType::kF32;
  const int64_t per_block = is_half ? kHalfQueries : kQueries;
  const std::string place =
      Cat("place_of_block<", per_block, ">(", nest.Spell(query[2]), ", ",
          nest.Spell(query[1]), ")");
  const std::string function =
      Cat(is_half ? Cat("attend_halves<", FormatOf(dtype), ", ") : "attend<",
          Padded(query[3]), ", ", Padded(value[3]), ", ",
          attention.sizes[0] == 1 ? "true" : "false", ">");
  nest.tree.Add(
      nest.tree.root(),
      codegen::Call{function,
                    {place, nest.Spell(query[1]), nest.Spell(value[1]),
                     nest.Spell(query[3]), nest.Spell(value[3]),
                     codegen::Literal(DType::kF32, attention.text), "query",
                     "key", "value", "bias", "finish"}});
  Part part = nest.Finish();
  part.name = is_half ? "half_attention" : "attention";
  return KernelOf(
      part, query[0] * query[2] * ir::CeilDiv(query[1], per_block),
      is_half ? Cat(Formats(), kAttention, kHalfAttention) : Cat(kAttention));
}

}  // namespace ingot::cuda
