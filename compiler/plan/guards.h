// How a call's inputs give the symbols their values, and what they must
// satisfy.

#ifndef COMPILER_PLAN_GUARDS_H_
#define COMPILER_PLAN_GUARDS_H_

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/plan/assembler.h"

namespace ingot::plan {

inline constexpr int kValue = -1;

// A number that a call supplies, and the size that it must equal.
struct Fact {
  int input = 0;
  int axis = kValue;
  ir::Size expected;
};

std::vector<Fact> ListFacts(const graph::Variant& variant,
                            const ir::Function& function);

// The first fact that is the symbol itself, else the first that is a * s + b.
const Fact& FindSource(const std::vector<Fact>& facts, const ir::Size& symbol,
                       const graph::Variant& variant);

// Reads each symbol from the inputs, and checks nothing.
void BindSymbols(const graph::Variant& variant, const ir::Function& function,
                 Assembler& assembler);

// Checks ranges first, since all other sizes were simplified on their strength.
format::Plan MakeGuardPlan(const graph::Variant& variant,
                           const ir::Function& function);

// The guards that the signature does not show, for people.
std::vector<std::string> DescribeGuards(const graph::Variant& variant,
                                        const ir::Function& function);

// With the user's names for the symbols.
std::string DescribeSize(const graph::Variant& variant, const ir::Size& size);

}  // namespace ingot::plan

#endif  // COMPILER_PLAN_GUARDS_H_
