// Simplification of divisions, extremes and comparisons.

#include <algorithm>

#include "compiler/ir/size.h"

namespace ingot::ir {
namespace {

constexpr int64_t kInfinity = Interval::kInfinity;

int64_t Floored(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Size MakeAtom(AtomKind kind, const Size& a, const Size& b, Interval range) {
  return Size(std::make_shared<const Atom>(Atom{kind, 0, a, b, range}));
}

// Plans and kernels treat a divisor of 0 as 1 where it cannot be negative: only
// empty tensors have one, and nothing reads their elements.
Interval QuotientRange(Interval a, Interval b) {
  if (b.low < 0) return {};
  const int64_t least = std::max<int64_t>(b.low, 1);
  const int64_t most = std::max<int64_t>(b.high, 1);
  return {
      a.low == -kInfinity ? a.low : Floored(a.low, a.low < 0 ? least : most),
      a.high == kInfinity ? a.high
                          : Floored(a.high, a.high < 0 ? most : least)};
}

std::optional<Term> DivideTerm(const Term& term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  Term quotient{term.coefficient / divisor.coefficient, term.factors};
  for (const AtomPtr& factor : divisor.factors) {
    const auto found = std::ranges::find_if(
        quotient.factors,
        [&](const AtomPtr& atom) { return CompareAtoms(atom, factor) == 0; });
    if (found == quotient.factors.end()) return std::nullopt;
    quotient.factors.erase(found);
  }
  return quotient;
}

// Some q that makes `a - q * b` simpler than `a`.
Size ExactPart(const Size& a, const Size& b) {
  const Term leading =
      b.is_constant()
          ? Term{b.constant(), {}}
          : *std::ranges::max_element(
                b.terms(), {}, [](const Term& t) { return t.factors.size(); });
  Size quotient = b.is_constant() ? Floored(a.constant(), b.constant()) : 0;
  for (const Term& term : a.terms()) {
    const std::optional<Term> part = DivideTerm(term, leading);
    if (!part) continue;
    quotient = quotient + (part->factors.empty() ? Size(part->coefficient)
                                                 : Size(0, {*part}));
  }
  const bool simpler = (a - quotient * b).terms().size() <= a.terms().size();
  return simpler ? quotient : 0;
}

Size Divide(AtomKind kind, const Size& a, const Size& b) {
  const bool is_mod = kind == AtomKind::kMod;
  if (b == 0) return is_mod ? 0 : a;
  if (b == -1) return is_mod ? 0 : a * -1;
  const Interval divisor = RangeOf(b);
  if (divisor.low < 0 && !b.is_constant()) return MakeAtom(kind, a, b, {});
  if (divisor.low < 0) {
    const Size mirrored = Divide(kind, a * -1, b * -1);
    return is_mod ? mirrored * -1 : mirrored;
  }
  const Size quotient = ExactPart(a, b);
  const Size rest = a - quotient * b;
  if (rest == 0 || (ProvablyAtMost(0, rest) && ProvablyAtMost(rest, b - 1))) {
    return is_mod ? rest : quotient;
  }
  if (is_mod) {
    const int64_t last = divisor.high == kInfinity
                             ? kInfinity
                             : std::max<int64_t>(divisor.high, 1) - 1;
    return MakeAtom(kind, rest, b, {0, last});
  }
  const Interval range = QuotientRange(RangeOf(rest), divisor);
  if (range.low == range.high) return quotient + range.low;
  return quotient + MakeAtom(kind, rest, b, range);
}

Size Extreme(AtomKind kind, const Size& a, const Size& b) {
  const bool is_min = kind == AtomKind::kMin;
  if (ProvablyAtMost(a, b)) return is_min ? a : b;
  if (ProvablyAtMost(b, a)) return is_min ? b : a;
  const Interval x = RangeOf(a);
  const Interval y = RangeOf(b);
  const Interval range =
      is_min ? Interval{std::min(x.low, y.low), std::min(x.high, y.high)}
             : Interval{std::max(x.low, y.low), std::max(x.high, y.high)};
  return a < b ? MakeAtom(kind, a, b, range) : MakeAtom(kind, b, a, range);
}

Size Compare(AtomKind kind, const Size& a, const Size& b) {
  const bool at_most = ProvablyAtMost(a, b);
  const bool at_least = ProvablyAtMost(b, a);
  if (at_most && at_least) return kind == AtomKind::kLt ? 0 : 1;
  if (at_most && kind == AtomKind::kLe) return 1;
  if (at_least && kind == AtomKind::kLt) return 0;
  if (at_most && ProvablyAtMost(a + 1, b)) return kind == AtomKind::kLt ? 1 : 0;
  if (at_least && ProvablyAtMost(b + 1, a)) return 0;
  if (kind == AtomKind::kEq && b < a) return MakeAtom(kind, b, a, {0, 1});
  return MakeAtom(kind, a, b, {0, 1});
}

}  // namespace

Size Apply(AtomKind kind, const Size& a, const Size& b) {
  switch (kind) {
    case AtomKind::kFloorDiv:
    case AtomKind::kMod:
      return Divide(kind, a, b);
    case AtomKind::kMin:
    case AtomKind::kMax:
      return Extreme(kind, a, b);
    default:
      return Compare(kind, a, b);
  }
}

}  // namespace ingot::ir
