#include "compiler/autodiff/gradients.h"

#include <algorithm>
#include <utility>

namespace ingot::autodiff {

using ir::Value;
using Kind = Term::Kind;

Gradients::Gradients(ir::Function& function, const Activity& active,
                     const ir::Region& region, std::vector<ir::Node>& nodes)
    : function_(function),
      active_(active),
      nodes_(nodes),
      builder_(function, nodes) {
  for (const Value value : region.parameters) is_permuted_[value] = false;
  for (const ir::Node& node : region.nodes) {
    for (const Value value : node.results) {
      is_permuted_[value] = node.op == ir::Op::kPermute;
    }
  }
}

void Gradients::Add(Value value, Term term) {
  if (!active_(value)) return;
  Terms& terms = terms_[value];
  const auto own = is_permuted_.find(value);
  const bool can_form =
      term.kind == Kind::kWhole || term.kind == Kind::kProduct;
  // Summing at once lets the factors' memory go. But a transposition can swap
  // a product's factors, which is cheaper than transposing their product.
  if (own == is_permuted_.end() || !can_form ||
      (own->second && term.kind == Kind::kProduct)) {
    terms.push_back(std::move(term));
    return;
  }
  const Array formed = Formed(term);
  const auto whole = std::ranges::find(terms, Kind::kWhole, &Term::kind);
  if (whole == terms.end()) {
    terms.push_back({.value = formed.value()});
  } else {
    whole->value = Plus((*this)[whole->value], formed).value();
  }
}

Terms Gradients::TakeTerms(Value value) {
  auto found = terms_.extract(value);
  return found ? std::move(found.mapped()) : Terms{};
}

std::optional<Array> Gradients::Take(Value value) {
  if (!terms_.contains(value)) return std::nullopt;
  return TakeOrZeros(value);
}

Array Gradients::TakeOrZeros(Value value) {
  return Sum(builder_.TypeOf(value), TakeTerms(value));
}

Array Gradients::Plus(const Array& a, const Array& b) {
  const Array left = a.Widen();
  return (left + b.Widen()).Cast(builder_.TypeOf(a.value()).dtype);
}

Array Gradients::Formed(const Term& term) {
  const Array value = (*this)[term.value];
  if (term.kind == Kind::kWhole) return value;
  const Array left = (*this)[term.other].AsMatrix().Transpose();
  return left.Matmul(value.AsMatrix());
}

// Slices that tile an axis, as those of `split` do, need no zeros.
std::optional<Array> Gradients::Joined(const ir::Type& type, Terms slices) {
  const int axis = slices.front().axis;
  std::vector<Value> parts;
  for (ir::Size start = 0; !slices.empty();) {
    const auto next = std::ranges::find_if(slices, [&](const Term& slice) {
      return slice.axis == axis && slice.start == start && slice.step == 1;
    });
    if (next == slices.end()) return std::nullopt;
    parts.push_back(next->value);
    start = start + builder_.TypeOf(next->value).shape[axis];
    slices.erase(next);
    if (slices.empty() && start != type.shape[axis]) return std::nullopt;
  }
  return (*this)[builder_.Add(ir::Op::kConcat, parts, type, {axis})];
}

Array Gradients::Sum(const ir::Type& type, const Terms& terms) {
  std::optional<Array> sum;
  const auto include = [&](const Array& part) {
    sum = sum ? Plus(*sum, part) : part;
  };
  Terms slices;
  for (const Term& term : terms) {
    if (term.kind == Kind::kSlice) {
      slices.push_back(term);
    } else if (term.kind != Kind::kScatter) {
      include(Formed(term));
    }
  }
  if (const auto joined =
          slices.empty() ? std::nullopt : Joined(type, slices)) {
    include(*joined);
    slices.clear();
  }
  Array total = sum ? *sum : Array::Zeros(builder_, type);
  for (const Term& slice : slices) {
    Array part = (*this)[slice.value];
    if (sum || &slice != slices.data()) {
      const ir::Size count = part.shape()[slice.axis];
      part =
          Plus(total.Slice(slice.axis, slice.start, count, slice.step), part);
    }
    total = total.Update(slice.axis, slice.start, part, slice.step);
  }
  for (const Term& term : terms) {
    if (term.kind != Kind::kScatter) continue;
    const Array part = (*this)[term.value].Widen();
    total = total.Widen().Scatter(term.axis, (*this)[term.other], part, "add");
  }
  return total.Cast(type.dtype);
}

}  // namespace ingot::autodiff
