// The polynomial normal form, and walks over it.

#include "compiler/ir/size.h"

#include <algorithm>
#include <array>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot::ir {
namespace {

constexpr size_t kMaxTerms = 4096;

[[noreturn]] void TooLarge() {
  throw UserError("a size is too large to compute; reduce the declared sizes");
}

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) TooLarge();
  return sum;
}

int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) TooLarge();
  return product;
}

std::strong_ordering CompareFactors(const Term& a, const Term& b) {
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
      CompareAtoms);
}

void AppendScaled(const Size& size, int64_t scale, std::vector<Term>& terms) {
  for (const Term& term : size.terms()) {
    terms.push_back({CheckedMul(term.coefficient, scale), term.factors});
  }
}

}  // namespace

std::strong_ordering CompareAtoms(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->is_variable() && b->is_variable()) return a->id <=> b->id;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  const std::strong_ordering left = a->left <=> b->left;
  return left != 0 ? left : a->right <=> b->right;
}

Size::Size(AtomPtr atom) : Size(0, {Term{1, {std::move(atom)}}}) {}

Size::Size(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) {
    return CompareFactors(a, b) < 0;
  });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (merged.empty() || CompareFactors(merged.back(), term) != 0) {
      merged.push_back(std::move(term));
    } else {
      merged.back().coefficient =
          CheckedAdd(merged.back().coefficient, term.coefficient);
    }
  }
  std::erase_if(merged, [](const Term& t) { return t.coefficient == 0; });
  if (merged.empty()) return;
  terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
}

Size Size::Symbol(int id, Interval range) {
  return Size(std::make_shared<const Atom>(
      Atom{.kind = AtomKind::kSymbol, .id = id, .range = range}));
}

Size Size::Index(int id, const Size& extent) {
  const int64_t count = RangeOf(extent).high;
  const int64_t last =
      count == Interval::kInfinity ? count : std::max<int64_t>(count, 1) - 1;
  return Size(std::make_shared<const Atom>(Atom{
      .kind = AtomKind::kIndex, .id = id, .left = extent, .range = {0, last}}));
}

const std::vector<Term>& Size::terms() const {
  static const std::vector<Term> kNone;
  return terms_ == nullptr ? kNone : *terms_;
}

const Atom* Size::AsAtom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  if (term.coefficient != 1 || term.factors.size() != 1) return nullptr;
  return term.factors.front().get();
}

std::strong_ordering operator<=>(const Size& a, const Size& b) {
  if (a.constant_ != b.constant_) return a.constant_ <=> b.constant_;
  if (a.terms_ == b.terms_) return std::strong_ordering::equal;
  return std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
      [](const Term& x, const Term& y) {
        const std::strong_ordering factors = CompareFactors(x, y);
        return factors != 0 ? factors : x.coefficient <=> y.coefficient;
      });
}

Size operator+(const Size& a, const Size& b) {
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> terms = a.terms();
  AppendScaled(b, 1, terms);
  return {CheckedAdd(a.constant(), b.constant()), std::move(terms)};
}

Size operator-(const Size& a, const Size& b) { return a + b * -1; }

Size operator*(const Size& a, const Size& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  if (a.terms().size() * b.terms().size() > kMaxTerms) TooLarge();
  std::vector<Term> terms;
  AppendScaled(a, b.constant(), terms);
  AppendScaled(b, a.constant(), terms);
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) {
      Term product{CheckedMul(x.coefficient, y.coefficient), {}};
      std::ranges::merge(x.factors, y.factors,
                         std::back_inserter(product.factors),
                         [](const AtomPtr& p, const AtomPtr& q) {
                           return CompareAtoms(p, q) < 0;
                         });
      terms.push_back(std::move(product));
    }
  }
  return {CheckedMul(a.constant(), b.constant()), std::move(terms)};
}

Size Product(const std::vector<Size>& factors) {
  Size product = 1;
  for (const Size& factor : factors) product = product * factor;
  return product;
}

bool Contains(const Size& size, const AtomTest& test) {
  for (const Term& term : size.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (test(*atom)) return true;
      if (atom->is_variable()) continue;
      if (Contains(atom->left, test) || Contains(atom->right, test)) {
        return true;
      }
    }
  }
  return false;
}

bool ContainsVariable(const Size& size, int id) {
  return Contains(size, [id](const Atom& atom) {
    return atom.is_variable() && atom.id == id;
  });
}

Size Rewrite(const Size& size, const AtomRewrite& replace) {
  Size sum = size.constant();
  for (const Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      if (atom->is_variable()) {
        product = product * replace(*atom).value_or(Size(atom));
        continue;
      }
      const Atom rebuilt{.kind = atom->kind,
                         .left = Rewrite(atom->left, replace),
                         .right = Rewrite(atom->right, replace)};
      if (const std::optional<Size> replacement = replace(rebuilt)) {
        product = product * *replacement;
      } else {
        product = product * Apply(rebuilt.kind, rebuilt.left, rebuilt.right);
      }
    }
    sum = sum + product;
  }
  return sum;
}

const char* AtomName(AtomKind kind) {
  constexpr std::array kNames = {"",    "",   "floordiv", "mod", "min",
                                 "max", "eq", "lt",       "le"};
  return kNames[static_cast<size_t>(kind)];
}

std::string ToString(const Size& size,
                     const std::function<std::string(int)>& name) {
  std::string text;
  const auto append = [&](int64_t coefficient, std::vector<std::string> parts) {
    std::string magnitude = std::to_string(coefficient);
    if (coefficient < 0) magnitude.erase(0, 1);
    if (parts.empty() || magnitude != "1") {
      parts.insert(parts.begin(), magnitude);
    }
    if (!text.empty()) {
      text += coefficient < 0 ? " - " : " + ";
    } else if (coefficient < 0) {
      text += "-";
    }
    text += Join(parts, " * ");
  };
  for (const Term& term : size.terms()) {
    std::vector<std::string> parts;
    for (const AtomPtr& atom : term.factors) {
      if (atom->is_variable()) {
        parts.push_back(name ? name(atom->id) : Cat("s", atom->id));
      } else {
        parts.push_back(Cat(AtomName(atom->kind), "(",
                            ToString(atom->left, name), ", ",
                            ToString(atom->right, name), ")"));
      }
    }
    append(term.coefficient, std::move(parts));
  }
  if (size.constant() != 0 || text.empty()) append(size.constant(), {});
  return text;
}

}  // namespace ingot::ir
