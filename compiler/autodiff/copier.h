// Copies nodes within one function.

#ifndef COMPILER_AUTODIFF_COPIER_H_
#define COMPILER_AUTODIFF_COPIER_H_

#include <unordered_map>
#include <vector>

#include "compiler/ir/ir.h"
#include "compiler/ir/substitution.h"

namespace ingot::autodiff {

// Copies define fresh values and indices. What they read from outside stays,
// unless it was given a replacement.
class Copier {
 public:
  explicit Copier(ir::Function& function) : function_(function) {}

  void Replace(ir::Value value, ir::Value by) { copies_[value] = by; }
  void Bind(const ir::Size& index, const ir::Size& by) {
    bind_.Bind(index, by);
  }

  ir::Value operator[](ir::Value value) const;
  void Append(const std::vector<ir::Node>& nodes, std::vector<ir::Node>& to);
  // One of the regions of a node that has these sizes.
  ir::Region Copy(const ir::Region& region, const std::vector<ir::Size>& sizes);

 private:
  void Translate(std::vector<ir::Value>& values) const;
  void Define(std::vector<ir::Value>& values);

  ir::Function& function_;
  std::unordered_map<ir::Value, ir::Value> copies_;
  ir::Substitution bind_;
};

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_COPIER_H_
