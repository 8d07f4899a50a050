// Numeric and symbolic bounds of sizes.

#include <algorithm>
#include <array>

#include "compiler/ir/size.h"

namespace ingot::ir {
namespace {

constexpr int64_t kInfinity = Interval::kInfinity;

int64_t Saturate(__int128 value) {
  return static_cast<int64_t>(
      std::clamp<__int128>(value, -kInfinity, kInfinity));
}

Interval Add(Interval a, Interval b) {
  const bool no_floor = a.low <= -kInfinity || b.low <= -kInfinity;
  const bool no_ceiling = a.high == kInfinity || b.high == kInfinity;
  return {no_floor ? -kInfinity : Saturate(__int128{a.low} + b.low),
          no_ceiling ? kInfinity : Saturate(__int128{a.high} + b.high)};
}

Interval Multiply(Interval a, Interval b) {
  const std::array corners = {__int128{a.low} * b.low, __int128{a.low} * b.high,
                              __int128{a.high} * b.low,
                              __int128{a.high} * b.high};
  return {Saturate(std::ranges::min(corners)),
          Saturate(std::ranges::max(corners))};
}

bool IsIndex(const Atom& atom) { return atom.kind == AtomKind::kIndex; }

// Empty where only an unusably wide bound is known.
std::optional<Size> Bound(const Size& size, bool upper);

std::optional<Size> NumericBound(Interval range, bool upper) {
  constexpr int64_t kWidest = int64_t{1} << 48;
  const int64_t bound = upper ? range.high : range.low;
  if (bound > kWidest || bound < -kWidest) return std::nullopt;
  return Size(bound);
}

std::optional<Size> AtomBound(const AtomPtr& atom, bool upper) {
  const Size whole(atom);
  if (!Contains(whole, IsIndex)) return whole;
  std::optional<Size> left;
  std::optional<Size> right;
  switch (atom->kind) {
    case AtomKind::kIndex:
      return upper ? Bound(atom->left - 1, true) : Size(0);
    case AtomKind::kMod:
      if (RangeOf(atom->right).low < 0) break;
      return upper ? Bound(atom->right - 1, true) : Size(0);
    case AtomKind::kFloorDiv:
      if (RangeOf(atom->right).low < 0 || Contains(atom->right, IsIndex)) break;
      left = Bound(atom->left, upper);
      right = atom->right;
      break;
    case AtomKind::kMin:
    case AtomKind::kMax:
      left = Bound(atom->left, upper);
      right = Bound(atom->right, upper);
      break;
    default:
      break;
  }
  if (left && right) return Apply(atom->kind, *left, *right);
  return NumericBound(atom->range, upper);
}

std::optional<Size> TermBound(const Term& term, bool upper) {
  const Size whole(0, {term});
  if (!Contains(whole, IsIndex)) return whole;
  // A product grows with each factor only while none is negative.
  const bool monotonic =
      term.factors.size() == 1 ||
      std::ranges::all_of(term.factors,
                          [](const AtomPtr& a) { return a->range.low >= 0; });
  if (!monotonic) return NumericBound(RangeOf(whole), upper);
  Size product = term.coefficient;
  for (const AtomPtr& atom : term.factors) {
    const bool high = upper == (term.coefficient > 0);
    std::optional<Size> bound = AtomBound(atom, high);
    if (!bound) return std::nullopt;
    if (!high && term.factors.size() > 1) bound = Max(*bound, 0);
    product = product * *bound;
  }
  return product;
}

std::optional<Size> Bound(const Size& size, bool upper) {
  Size sum = size.constant();
  for (const Term& term : size.terms()) {
    const std::optional<Size> bound = TermBound(term, upper);
    if (!bound) return std::nullopt;
    sum = sum + *bound;
  }
  return sum;
}

}  // namespace

Interval RangeOf(const Size& size) {
  Interval sum{size.constant(), size.constant()};
  for (const Term& term : size.terms()) {
    Interval product{term.coefficient, term.coefficient};
    for (const AtomPtr& atom : term.factors) {
      product = Multiply(product, atom->range);
    }
    sum = Add(sum, product);
  }
  return sum;
}

Size UpperBound(const Size& size) {
  return Bound(size, true).value_or(Size(RangeOf(size).high));
}

bool ProvablyAtMost(const Size& a, const Size& b) {
  // Subtracting could overflow where Python wrote sys.maxsize for "no limit".
  const Interval left = RangeOf(a);
  const Interval right = RangeOf(b);
  if (left.high <= right.low && left.high != kInfinity) return true;
  if (left.low > right.high) return false;
  if (b.is_constant() && b.constant() == kInfinity) return true;
  const Size gap = b - a;
  if (RangeOf(gap).low >= 0) return true;
  if (!Contains(gap, IsIndex)) return false;
  const std::optional<Size> least = Bound(gap, false);
  return least && RangeOf(*least).low >= 0;
}

}  // namespace ingot::ir
