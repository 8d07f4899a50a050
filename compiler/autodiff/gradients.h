// The gradients of one region's values, while they are being summed.

#ifndef COMPILER_AUTODIFF_GRADIENTS_H_
#define COMPILER_AUTODIFF_GRADIENTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/autodiff/activity.h"
#include "compiler/ir/array.h"
#include "compiler/ir/ir.h"

namespace ingot::autodiff {

using ir::Array;

inline constexpr ir::Value kNoValue = -1;

// One part of a gradient. All kinds but the first are kept as their factors,
// since a loop can form them once for all of its iterations.
struct Term {
  enum class Kind : uint8_t {
    kWhole,
    kSlice,    // `value` in that slice, and zeros around it.
    kScatter,  // `value` added at the positions `other`.
    kProduct,  // The transpose of `other` by `value`, each as a matrix.
  };

  Kind kind = Kind::kWhole;
  ir::Value value = kNoValue;
  ir::Value other = kNoValue;
  int axis = 0;
  ir::Size start;
  ir::Size step = 1;
};

using Terms = std::vector<Term>;

class Gradients {
 public:
  // For the values of `region`. What it computes goes to the end of `nodes`.
  Gradients(ir::Function& function, const Activity& active,
            const ir::Region& region, std::vector<ir::Node>& nodes);

  ir::Function& function() { return function_; }
  const Activity& active() const { return active_; }
  std::vector<ir::Node>& nodes() { return nodes_; }
  ir::Builder& builder() { return builder_; }
  Array operator[](ir::Value value) { return {builder_, value}; }

  // These ignore a value that is not active.
  void Add(ir::Value value, Term term);
  void Add(ir::Value value, const Array& gradient) {
    Add(value, {.value = gradient.value()});
  }

  // These remove what was added to the value.
  Terms TakeTerms(ir::Value value);
  std::optional<Array> Take(ir::Value value);
  Array TakeOrZeros(ir::Value value);
  // Once the region's own are taken, these are for the values around it.
  std::map<ir::Value, Terms> TakeRest() { return std::move(terms_); }

  Array Sum(const ir::Type& type, const Terms& terms);

 private:
  Array Plus(const Array& a, const Array& b);
  Array Formed(const Term& term);
  std::optional<Array> Joined(const ir::Type& type, Terms slices);

  ir::Function& function_;
  const Activity& active_;
  std::vector<ir::Node>& nodes_;
  ir::Builder builder_;
  // The region's own values, and whether each is a permutation of another.
  std::unordered_map<ir::Value, bool> is_permuted_;
  std::map<ir::Value, Terms> terms_;
};

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_GRADIENTS_H_
