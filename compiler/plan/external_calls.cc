#include "compiler/plan/external_calls.h"

#include <algorithm>
#include <vector>

#include "compiler/base/text.h"
#include "compiler/plan/late_sizes.h"
#include "runtime/format/operator_text.h"

namespace ingot::plan {
namespace {

using format::Opcode;

void AppendSizes(const std::vector<ir::Size>& sizes, Assembler& assembler,
                 std::vector<Register>& list) {
  for (const ir::Size& size : sizes) list.push_back(assembler.Evaluate(size));
}

}  // namespace

void CallOperator(const lower::External& call, const BufferAddress& address_of,
                  Assembler& assembler) {
  std::vector list = {assembler.Constant(std::ssize(call.operands))};
  for (const auto& [buffer, type] : call.operands) {
    list.push_back(address_of(buffer));
    AppendSizes({static_cast<int64_t>(type.dtype), type.rank()}, assembler,
                list);
    AppendSizes(type.shape, assembler, list);
  }
  AppendSizes(call.sizes, assembler, list);
  assembler.Append({Opcode::kCallOperator, assembler.Message(call.text), 0,
                    assembler.List(list)});
}

void BindResultSize(const lower::External& call, const ir::Size& symbol,
                    Assembler& assembler) {
  for (int32_t i = 0; i < std::ssize(call.results); ++i) {
    const ir::Shape& shape = call.results[i].type.shape;
    const auto found = std::ranges::find(shape, symbol);
    if (found == shape.end()) continue;
    const Register size = assembler.NewVariable();
    assembler.Append({Opcode::kResultSize, size, i,
                      static_cast<int32_t>(found - shape.begin())});
    assembler.Bind(symbol, size);
    return CheckRange(
        symbol, size,
        Cat(Verbatim(format::OperatorName(call.text)), " gave the size"),
        assembler);
  }
}

void TakeResults(const lower::External& call, const BufferAddress& address_of,
                 Assembler& assembler) {
  for (int32_t i = 0; i < std::ssize(call.results); ++i) {
    const auto& [buffer, type] = call.results[i];
    std::vector list = {assembler.Constant(static_cast<int64_t>(type.dtype))};
    AppendSizes(type.shape, assembler, list);
    assembler.Append(
        {Opcode::kTakeResult, address_of(buffer), i, assembler.List(list)});
  }
}

}  // namespace ingot::plan
