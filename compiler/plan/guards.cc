#include "compiler/plan/guards.h"

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::plan {
namespace {

using format::Opcode;
using ir::Size;

Register Read(const Fact& fact, Assembler& assembler) {
  return fact.axis == kValue
             ? assembler.Fetch(Opcode::kInputValue, fact.input)
             : assembler.Fetch(Opcode::kInputSize, fact.input, fact.axis);
}

std::string Describe(const Fact& fact, const graph::Variant& variant) {
  const std::string name = Verbatim(variant.inputs[fact.input].name);
  return fact.axis == kValue ? name : Cat(name, ".shape[", fact.axis, "]");
}

}  // namespace

std::vector<Fact> ListFacts(const graph::Variant& variant,
                            const ir::Function& function) {
  std::vector<Fact> facts;
  for (int i = 0; i < std::ssize(variant.inputs); ++i) {
    const graph::Input& input = variant.inputs[i];
    if (input.dim) facts.push_back({i, kValue, function.symbols[*input.dim]});
    if (input.equals) facts.push_back({i, kValue, *input.equals});
    const ir::Type& type = function.types[function.body.parameters[i]];
    for (int axis = 0; axis < type.rank(); ++axis) {
      facts.push_back({i, axis, type.shape[axis]});
    }
  }
  return facts;
}

const Fact& FindSource(const std::vector<Fact>& facts, const Size& symbol,
                       const graph::Variant& variant) {
  for (const Fact& fact : facts) {
    if (fact.expected == symbol) return fact;
  }
  for (const Fact& fact : facts) {
    const std::vector<ir::Term>& terms = fact.expected.terms();
    if (terms.size() == 1 &&
        Size(0, {ir::Term{1, terms[0].factors}}) == symbol) {
      return fact;
    }
  }
  throw UserError(Cat("no input of `", variant.signature, "` gives the size ",
                      DescribeSize(variant, symbol),
                      "; use it alone as the size of some axis"));
}

void BindSymbols(const graph::Variant& variant, const ir::Function& function,
                 Assembler& assembler) {
  const std::vector<Fact> facts = ListFacts(variant, function);
  for (const Size& symbol : function.symbols) {
    const Fact& source = FindSource(facts, symbol, variant);
    Register value = Read(source, assembler);
    if (source.expected != symbol) {
      value = assembler.Compute(
          Opcode::kFloorDiv,
          assembler.Compute(Opcode::kSub, value,
                            assembler.Constant(source.expected.constant())),
          assembler.Constant(source.expected.terms()[0].coefficient));
    }
    assembler.Bind(symbol, value);
  }
}

format::Plan MakeGuardPlan(const graph::Variant& variant,
                           const ir::Function& function) {
  Assembler assembler;
  const auto require = [&](Register holds, const std::string& message,
                           const std::vector<Register>& values) {
    assembler.AppendToPrologue({Opcode::kGuard, holds,
                                assembler.Message(message),
                                assembler.List(values)});
  };
  BindSymbols(variant, function, assembler);
  const std::vector<Fact> facts = ListFacts(variant, function);
  for (const Size& symbol : function.symbols) {
    const Fact& source = FindSource(facts, symbol, variant);
    const ir::Interval range = ir::RangeOf(source.expected);
    const Register value = Read(source, assembler);
    require(assembler.Compute(
                Opcode::kMul,
                assembler.Compute(Opcode::kLe, assembler.Constant(range.low),
                                  value),
                assembler.Compute(Opcode::kLe, value,
                                  assembler.Constant(range.high))),
            Cat(Describe(source, variant), " = {} is outside ", range.low, "..",
                range.high),
            {value});
  }
  for (const Fact& fact : facts) {
    const Register actual = Read(fact, assembler);
    const Register expected = assembler.Evaluate(fact.expected);
    if (actual == expected) continue;
    const std::string formula =
        fact.expected.is_constant()
            ? ""
            : Verbatim(DescribeSize(variant, fact.expected)) + " = ";
    require(assembler.Compute(Opcode::kEq, actual, expected),
            Cat(Describe(fact, variant), " = {}, but must be ", formula, "{}"),
            {actual, expected});
  }
  for (const graph::Guard& guard : variant.guards) {
    std::vector<std::string> names;
    std::vector<Register> values;
    for (const Size& symbol : function.symbols) {
      if (!ir::ContainsVariable(guard.holds, symbol.AsAtom()->id)) continue;
      names.push_back(Verbatim(DescribeSize(variant, symbol)) + " = {}");
      values.push_back(assembler.Evaluate(symbol));
    }
    require(assembler.Evaluate(guard.holds),
            Cat(Verbatim(guard.text), " does not hold",
                names.empty() ? "" : " for ", Join(names)),
            values);
  }
  const auto name = [&](int32_t input) {
    return Verbatim(variant.inputs[input].name);
  };
  for (const int32_t input : variant.contiguous_inputs) {
    require(assembler.Fetch(Opcode::kInputIsRowMajor, input),
            Cat("the model depends on the strides of ", name(input),
                ", which is not contiguous; pass a contiguous copy"),
            {});
  }
  for (const auto& [a, b] : variant.distinct_inputs) {
    require(assembler.Compute(Opcode::kEq,
                              assembler.Fetch(Opcode::kInputsAreOne, a, b),
                              assembler.Constant(0)),
            Cat("the model asks whether ", name(a), " is ", name(b),
                ", and was built for two tensors; clone one of them"),
            {});
  }
  return assembler.Finish();
}

std::vector<std::string> DescribeGuards(const graph::Variant& variant,
                                        const ir::Function& function) {
  std::vector<std::string> texts;
  for (const Size& symbol : function.symbols) {
    const ir::Interval range = ir::RangeOf(symbol);
    texts.push_back(Cat(DescribeSize(variant, symbol), " in ", range.low, "..",
                        range.high));
  }
  for (const graph::Input& input : variant.inputs) {
    if (input.equals) texts.push_back(Cat(input.name, " == ", *input.equals));
  }
  for (const graph::Guard& guard : variant.guards) texts.push_back(guard.text);
  for (const int32_t input : variant.contiguous_inputs) {
    texts.push_back(Cat(variant.inputs[input].name, " is contiguous"));
  }
  for (const auto& [a, b] : variant.distinct_inputs) {
    texts.push_back(
        Cat(variant.inputs[a].name, " is not ", variant.inputs[b].name));
  }
  return texts;
}

std::string DescribeSize(const graph::Variant& variant, const Size& size) {
  return ir::ToString(size, [&](int id) {
    return id < std::ssize(variant.dims) ? variant.dims[id] : "?";
  });
}

}  // namespace ingot::plan
