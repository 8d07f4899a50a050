#include "compiler/onnx/guards.h"

#include "compiler/plan/guards.h"

namespace ingot::onnx {

Id WriteGuards(const graph::Variant& variant, const ir::Function& function,
               const Ids& arguments, bool with_fixed_sizes, Builder& builder) {
  const auto read = [&](const plan::Fact& fact) {
    const Id input = arguments[fact.input];
    if (fact.axis != plan::kValue) return builder.SizeOfAxis(input, fact.axis);
    return builder.Reshape(builder.Cast(input, DType::kI64), {}, {1});
  };
  Ids actual;
  std::vector<ir::Size> lows;
  std::vector<ir::Size> highs;
  const auto require = [&](Id value, const ir::Size& low,
                           const ir::Size& high) {
    actual.push_back(value);
    lows.push_back(low);
    highs.push_back(high);
  };

  const std::vector<plan::Fact> facts = plan::ListFacts(variant, function);
  std::set<const plan::Fact*> plain_sources;
  for (const ir::Size& symbol : function.symbols) {
    const plan::Fact& source = plan::FindSource(facts, symbol, variant);
    Id value = read(source);
    if (source.expected == symbol) {
      plain_sources.insert(&source);
    } else {
      const Id offset = builder.Ints({source.expected.constant()});
      value = builder.Op(
          "Div", {builder.Op("Sub", {value, offset}),
                  builder.Ints({source.expected.terms()[0].coefficient})});
    }
    builder.Bind(symbol, value);
    require(value, ir::RangeOf(symbol).low, ir::RangeOf(symbol).high);
  }
  for (const plan::Fact& fact : facts) {
    const bool is_declared = fact.axis != plan::kValue &&
                             fact.expected.is_constant() && !with_fixed_sizes;
    if (is_declared || plain_sources.contains(&fact)) continue;
    require(read(fact), fact.expected, fact.expected);
  }
  for (const graph::Guard& guard : variant.guards) {
    require(builder.Op("Abs", {builder.Evaluate(guard.holds)}), 1,
            ir::Interval::kInfinity);
  }
  if (actual.empty()) return kOmitted;

  const Id all = builder.Op("Concat", actual, {IntAttribute("axis", 0)});
  const Id faults =
      builder.Op("Or", {builder.Op("Less", {all, builder.EvaluateAll(lows)}),
                        builder.Op("Less", {builder.EvaluateAll(highs), all})});
  const Id count = builder.Op("ReduceSum", {builder.Cast(faults, DType::kI64)},
                              {IntAttribute("keepdims", 0)});
  return builder.Op("Equal", {count, builder.EvaluateScalar(0)});
}

}  // namespace ingot::onnx
