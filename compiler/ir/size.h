// Symbolic integers: tensor sizes, loop indices and offsets.

#ifndef COMPILER_IR_SIZE_H_
#define COMPILER_IR_SIZE_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ingot::ir {

// Inclusive. The extremes stand for "unbounded".
struct Interval {
  static constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();
  int64_t low = -kInfinity;
  int64_t high = kInfinity;
};

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
  int64_t coefficient = 1;
  std::vector<AtomPtr> factors;  // Sorted, and never empty.
};

// An immutable polynomial over atoms, in a normal form: equal spellings mean
// equal values, though equal values may be spelled differently.
class Size {
 public:
  Size(int64_t constant = 0)  // NOLINT(google-explicit-constructor)
      : constant_(constant) {}
  explicit Size(AtomPtr atom);
  Size(int64_t constant, std::vector<Term> terms);

  // A value within `range`, which simplification relies on.
  static Size Symbol(int id, Interval range);
  // A value in 0..extent-1.
  static Size Index(int id, const Size& extent);

  bool is_constant() const { return terms_ == nullptr; }
  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const;
  // The atom, if the size is exactly one atom.
  const Atom* AsAtom() const;

  friend std::strong_ordering operator<=>(const Size& a, const Size& b);
  friend bool operator==(const Size& a, const Size& b) {
    return (a <=> b) == 0;
  }

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

enum class AtomKind : uint8_t {
  kSymbol,
  kIndex,  // `left` is its extent.
  kFloorDiv,
  kMod,
  kMin,
  kMax,
  kEq,
  kLt,
  kLe,
};

struct Atom {
  AtomKind kind = AtomKind::kSymbol;
  int id = 0;
  Size left;
  Size right;
  Interval range;

  bool is_variable() const { return kind <= AtomKind::kIndex; }
};

std::strong_ordering CompareAtoms(const AtomPtr& a, const AtomPtr& b);

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
Size Product(const std::vector<Size>& factors);

// Builds a binary atom, simplified as far as the variables' ranges allow.
Size Apply(AtomKind kind, const Size& a, const Size& b);
inline Size FloorDiv(const Size& a, const Size& b) {
  return Apply(AtomKind::kFloorDiv, a, b);
}
inline Size Mod(const Size& a, const Size& b) {
  return Apply(AtomKind::kMod, a, b);
}
inline Size Min(const Size& a, const Size& b) {
  return Apply(AtomKind::kMin, a, b);
}
inline Size Max(const Size& a, const Size& b) {
  return Apply(AtomKind::kMax, a, b);
}
inline Size CeilDiv(const Size& a, int64_t b) {
  return FloorDiv(a + (b - 1), b);
}

// The threads of a call. Only lowering uses it, to give each its own scratch.
inline constexpr int kThreadCountId = (1 << 28) - 1;
inline Size ThreadCount() {
  return Size::Symbol(kThreadCountId, {.low = 1, .high = 1 << 16});
}

Interval RangeOf(const Size& size);
// A bound over all values of the indices, in which no index remains.
Size UpperBound(const Size& size);
// False means "not known".
bool ProvablyAtMost(const Size& a, const Size& b);

using AtomTest = std::function<bool(const Atom&)>;
// Looks inside atoms too, but not into an index's extent.
bool Contains(const Size& size, const AtomTest& test);
bool ContainsVariable(const Size& size, int id);

// Rebuilds `size` bottom-up. `replace` sees each atom with its operands already
// rebuilt, and may give a replacement.
using AtomRewrite = std::function<std::optional<Size>(const Atom&)>;
Size Rewrite(const Size& size, const AtomRewrite& replace);

const char* AtomName(AtomKind kind);
// `name` spells variables; by default they are s0, s1, ...
std::string ToString(const Size& size,
                     const std::function<std::string(int)>& name = {});

}  // namespace ingot::ir

#endif  // COMPILER_IR_SIZE_H_
