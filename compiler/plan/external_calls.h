// The instructions of a call to LibTorch.

#ifndef COMPILER_PLAN_EXTERNAL_CALLS_H_
#define COMPILER_PLAN_EXTERNAL_CALLS_H_

#include <functional>

#include "compiler/lower/steps.h"
#include "compiler/plan/assembler.h"

namespace ingot::plan {

using BufferAddress = std::function<Register(int buffer)>;

void CallOperator(const lower::External& call, const BufferAddress& address_of,
                  Assembler& assembler);

// For a late symbol that is a size of one of the results.
void BindResultSize(const lower::External& call, const ir::Size& symbol,
                    Assembler& assembler);

void TakeResults(const lower::External& call, const BufferAddress& address_of,
                 Assembler& assembler);

}  // namespace ingot::plan

#endif  // COMPILER_PLAN_EXTERNAL_CALLS_H_
