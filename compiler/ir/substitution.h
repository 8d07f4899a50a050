// Replaces variables in sizes and types.

#ifndef COMPILER_IR_SUBSTITUTION_H_
#define COMPILER_IR_SUBSTITUTION_H_

#include <map>

#include "compiler/ir/ir.h"

namespace ingot::ir {

class Substitution {
 public:
  void Bind(const Size& variable, const Size& replacement) {
    replacements_[variable.AsAtom()->id] = replacement;
  }

  Size operator()(const Size& size) const {
    if (size.is_constant()) return size;
    return Rewrite(size, [&](const Atom& atom) -> std::optional<Size> {
      if (!atom.is_variable()) return std::nullopt;
      const auto found = replacements_.find(atom.id);
      if (found == replacements_.end()) return std::nullopt;
      return found->second;
    });
  }

  Type operator()(Type type) const {
    for (Size& size : type.shape) size = (*this)(size);
    return type;
  }

 private:
  std::map<int, Size> replacements_;
};

}  // namespace ingot::ir

#endif  // COMPILER_IR_SUBSTITUTION_H_
