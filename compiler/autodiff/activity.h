// Which values a gradient flows through.

#ifndef COMPILER_AUTODIFF_ACTIVITY_H_
#define COMPILER_AUTODIFF_ACTIVITY_H_

#include <vector>

#include "compiler/ir/ir.h"

namespace ingot::autodiff {

// Links each floating-point value to those that its gradient passes to.
class Dependencies {
 public:
  explicit Dependencies(const ir::Function& function);

  // Sets of values, which include those given.
  std::vector<bool> Above(const std::vector<ir::Value>& values) const;
  std::vector<bool> Below(const std::vector<ir::Value>& values) const;

 private:
  void Visit(const ir::Node& node);
  void Link(ir::Value result, ir::Value operand);

  const ir::Function& function_;
  std::vector<std::vector<ir::Value>> operands_;
  std::vector<std::vector<ir::Value>> users_;
};

// The values that depend on a source, and that a result depends on.
class Activity {
 public:
  Activity(const Dependencies& dependencies,
           const std::vector<ir::Value>& sources,
           const std::vector<ir::Value>& results)
      : varied_(dependencies.Below(sources)),
        useful_(dependencies.Above(results)) {}

  bool operator()(ir::Value value) const {
    return value < std::ssize(varied_) && varied_[value] && useful_[value];
  }

 private:
  std::vector<bool> varied_;
  std::vector<bool> useful_;
};

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_ACTIVITY_H_
